"""Checks that need all rows at once: repeated ids, and ids, groups or whole rows on both sides of a split."""

from dataclasses import dataclass

import numpy as np

from enetcli.arrays import Bools, Ints, Keys
from enetcli.errors import InputError
from enetcli.rows.fingerprints import content_keys
from enetcli.rows.shard import Shard
from enetcli.rows.shuffle import Keyed, reduce_by_key
from enetcli.spec import Spec
from enetcli.workers import Workers

SUSPECTS = 20
"""Keys followed up. Two different ids share a key about once in 2^64 pairs, so the ids themselves decide."""
LEAST_COPIED, FEWEST_COPIES = 0.05, 5


@dataclass(frozen=True)
class Reserved:
    """All that fitting may know of some test rows."""

    key: Keys | None
    group_key: Keys | None
    raw_key: Keys | None
    """Of the untyped ids, as `Splitter.inherited` takes them."""
    content: Keyed | None = None
    """From `contents`, if the rows could be copies of development rows."""


def _repeated(bucket: int, keys: Keys) -> Keys:
    keys.sort()
    return np.unique(keys[1:][keys[1:] == keys[:-1]])


def straddling(bucket: int, keys: Keys, sides: Ints) -> Keys:
    """Return the keys that occur on more than one side."""
    order = np.argsort(keys)
    keys, sides = keys[order], sides[order]
    return np.unique(keys[1:][(keys[1:] == keys[:-1]) & (sides[1:] != sides[:-1])])


def _keys(side_rows: Shard | Reserved, field: str, side: int | None) -> Keyed:
    keys = getattr(side_rows, field)
    return (keys,) if side is None else (keys, np.full(len(keys), side, np.int8))


def _find(shard: Shard, field: str, suspects: Keys) -> list[tuple[str, int]]:
    """Return the id or the group, and the row number, of some rows whose `field` is among the suspects."""
    rows = np.flatnonzero(np.isin(getattr(shard, field), suspects))[: 100 * SUSPECTS]
    columns = [
        column.take(rows).to_pylist()
        for column in (shard.ids.values() if field == "key" else [shard.group])
        if column is not None
    ]
    return [
        (", ".join(map(str, values)), int(row)) for *values, row in zip(*columns, shard.row_numbers[rows], strict=True)
    ]


def examples(workers: Workers, shards: list[Shard], field: str, suspects_by_bucket: list[Keys]) -> dict[str, list[int]]:
    """Return some of the ids or groups behind these keys, with their rows, in file order."""
    rows: dict[str, list[int]] = {}
    if len(suspects := np.concatenate(suspects_by_bucket)[:SUSPECTS]):
        for pairs in workers.map(_find, [(shard, field, suspects) for shard in shards]):
            for label, row in pairs:
                rows.setdefault(label, []).append(row)
    return rows


def refuse_repeated_ids(workers: Workers, spec: Spec, shards: list[Shard], rows: int, data_name: str) -> None:
    if not spec.data.id:
        return
    suspects_by_bucket = reduce_by_key(
        workers, workers.hold(_keys, [(shard, "key", None) for shard in shards]), rows, _repeated
    )
    for label, places in examples(workers, shards, "key", suspects_by_bucket).items():
        if len(places) > 1:
            raise InputError(
                f"{data_name}: the id {label} ({', '.join(spec.data.id)}) is repeated, in rows {places[0]} and "
                f"{places[1]}; {sum(map(len, suspects_by_bucket)):,} ids are repeated in all.\n"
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
        sides = [(shard, field, 0) for shard in shards] + [(side_rows, field, 1) for side_rows in reserved]
        suspects_by_bucket = reduce_by_key(workers, workers.hold(_keys, sides), rows, straddling)
        for label, places in examples(workers, shards, field, suspects_by_bucket).items():
            raise InputError(
                f"{spec.where('test')}: the {what} {label}, in row {places[0]}, is among both the development and the "
                f"test rows; {sum(map(len, suspects_by_bucket)):,} are shared in all.\n{remedy}"
            )


def may_have_copies(spec: Spec) -> bool:
    """Return whether a row could be on both sides of the split with no id to give it away."""
    return spec.test is not None and spec.test.fraction is None and (spec.test.path is not None or not spec.data.id)


def contents(shard: Shard, is_test: bool) -> Keyed:
    """Return a hash of each row's values, its side, and whether its target is other than 0 and other than 1."""
    return (
        content_keys(shard, with_identity=False),
        np.full(len(shard.y), is_test),
        shard.target != 0,
        shard.target != 1,
    )


def _count_twins(bucket: int, keys: Keys, is_test: Bools, *subsets: Bools) -> list[list[int]]:
    counts = []
    for subset in subsets:
        known, times = np.unique(keys[subset & ~is_test], return_counts=True)
        is_copy = np.isin(keys[subset & is_test], known)
        counts.append([int(is_copy.sum()), len(is_copy), int(times[times > 1].sum()), int(times.sum())])
    return counts


def copied_share(workers: Workers, shards: list[Shard], reserved: list[Reserved], rows: int) -> float:
    """Return the share of the test rows that repeat a development row in every value, or 0 if chance explains it.

    A renewed policy may well repeat with the usual outcome, be that 0 or 1, so the other outcomes must repeat too.
    """
    keyed = workers.hold(contents, [(shard, False) for shard in shards])
    keyed += workers.hold(getattr, [(side_rows, "content") for side_rows in reserved])
    shares = []
    for copies, tested, twins, known in np.sum(reduce_by_key(workers, keyed, rows, _count_twins), axis=0).tolist():
        is_clear = copies >= max(FEWEST_COPIES, tested * (LEAST_COPIED + 2 * twins / max(1, known)))
        shares.append(copies / tested if is_clear else 0.0)
    return min(shares)
