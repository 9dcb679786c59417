"""Refusals that need all rows at once: repeated ids, and ids or groups on both sides of a split."""

from dataclasses import dataclass

import numpy as np

from enetcli.arrays import Ints, Keys
from enetcli.dataset.shard import Shard
from enetcli.dataset.shuffle import Keyed, reduce_by_key
from enetcli.errors import InputError
from enetcli.spec import Spec
from enetcli.workers import Workers

SUSPECTS = 20
"""Keys followed up. Two different ids share a key about once in 2^64 pairs, so the ids themselves decide."""


@dataclass(frozen=True)
class Reserved:
    """All that fitting may know of some test rows."""

    key: Keys | None
    group_key: Keys | None
    raw_key: Keys | None
    """Of the untyped ids, as `Splitter.inherited` takes them."""


def _repeated(bucket: int, keys: Keys) -> Keys:
    keys.sort()
    return np.unique(keys[1:][keys[1:] == keys[:-1]])


def straddling(bucket: int, keys: Keys, sides: Ints) -> Keys:
    """The keys that occur on more than one side."""
    order = np.argsort(keys)
    keys, sides = keys[order], sides[order]
    return np.unique(keys[1:][(keys[1:] == keys[:-1]) & (sides[1:] != sides[:-1])])


def _keys(piece: Shard | Reserved, field: str, side: int | None) -> Keyed:
    keys = getattr(piece, field)
    return (keys,) if side is None else (keys, np.full(len(keys), side, np.int8))


def _find(shard: Shard, field: str, suspects: Keys) -> list[tuple[str, int]]:
    rows = np.flatnonzero(np.isin(getattr(shard, field), suspects))[: 100 * SUSPECTS]
    columns = [
        column.take(rows).to_pylist()
        for column in (shard.ids.values() if field == "key" else [shard.group])
        if column is not None
    ]
    return [(", ".join(map(str, values)), int(row)) for *values, row in zip(*columns, shard.rows[rows], strict=True)]


def examples(workers: Workers, shards: list[Shard], field: str, found: list[Keys]) -> dict[str, list[int]]:
    """Some of the ids or groups behind these keys, with their rows, in file order."""
    rows: dict[str, list[int]] = {}
    if len(suspects := np.concatenate(found)[:SUSPECTS]):
        for pairs in workers.map(_find, [(shard, field, suspects) for shard in shards]):
            for label, row in pairs:
                rows.setdefault(label, []).append(row)
    return rows


def refuse_repeated_ids(workers: Workers, spec: Spec, shards: list[Shard], rows: int, origin: str) -> None:
    if not spec.data.id:
        return
    found = reduce_by_key(workers, workers.hold(_keys, [(shard, "key", None) for shard in shards]), rows, _repeated)
    for label, places in examples(workers, shards, "key", found).items():
        if len(places) > 1:
            raise InputError(
                f"{origin}: the id {label} ({', '.join(spec.data.id)}) is repeated, in rows {places[0]} and "
                f"{places[1]}; {sum(map(len, found)):,} ids are repeated in all.\n"
                "Remove the copies, or list more columns under data.id. Rows that belong together go under data.group."
            )


def refuse_shared(workers: Workers, spec: Spec, shards: list[Shard], reserved: list[Reserved], rows: int) -> None:
    checks = []
    if spec.data.id:
        checks.append(("key", "id", "A row can be on one side only: remove it from one, or correct data.id."))
    if spec.data.group and not (spec.test and spec.test.shared_groups):
        remedy = "Reserve whole groups, as test.fraction does; or, for a split in time, set test.shared_groups: true."
        checks.append(("group_key", f"group ({spec.data.group})", remedy))
    for field, what, remedy in checks:
        sides = [(shard, field, 0) for shard in shards] + [(piece, field, 1) for piece in reserved]
        found = reduce_by_key(workers, workers.hold(_keys, sides), rows, straddling)
        for label, places in examples(workers, shards, field, found).items():
            raise InputError(
                f"{spec.where('test')}: the {what} {label}, in row {places[0]}, is among both the development and the "
                f"test rows; {sum(map(len, found)):,} are shared in all.\n{remedy}"
            )
