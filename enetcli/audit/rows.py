"""Compares a table that has a line for each row of the data with its recomputation, whatever the rows' order."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from enetcli.arrays import Bools, Floats, Keys
from enetcli.audit.findings import Findings, distance
from enetcli.dataset.load import Dataset
from enetcli.dataset.shuffle import reduce_by_key
from enetcli.model.predictions import id_name
from enetcli.rundir.lines import keyed_lines, pair_lines
from enetcli.rundir.run import Run

NEGLIGIBLE = 1e-3
"""A prediction below this share of the mean size is compared on that scale, since it may be a rounded zero."""


def _matched(
    rtol: float, bucket: int, key: Keys, is_stored: Bools, rows: Floats, *columns: Floats
) -> tuple[Floats, list[tuple[float, int, int, float, float]]]:
    """The rows of lines that only one side has; and for each column its worst distance, the count beyond `rtol`,
    and the worst line's row, stored value and recomputed value.
    """
    found, stored = pair_lines(key, is_stored)
    worst = []
    for column in columns if len(found) else ():
        floor = NEGLIGIBLE * float(np.abs(np.nan_to_num(column[found], posinf=0, neginf=0)).mean())
        apart = distance(column[stored], column[found], floor)
        k = apart.argmax()
        worst.append((apart[k], int((apart > rtol).sum()), rows[stored[k]], column[stored[k]], column[found[k]]))
    return np.unique(np.delete(rows, np.concatenate([found, stored]))), worst


def _are_identical(stored: Iterator[pa.Table], found: Iterable[pa.Table]) -> bool:
    """The usual case, which needs no matching."""
    held = None
    for table in found:
        while held is None or len(held) < len(table):
            if (more := next(stored, None)) is None:
                return False
            held = more if held is None else pa.concat_tables([held, more])
        if not held.slice(0, len(table)).equals(table):
            return False
        held = held.slice(len(table))
    return not (held is not None and len(held)) and not any(map(len, stored))


def compare_rows(
    findings: Findings,
    run: Run,
    name: str,
    recompute: Callable[[], Iterable[pa.Table]],
    dataset: Dataset,
    is_same_order: bool,
    rtol: float,
) -> None:
    """Lines are matched by their ids, repeat and fold, and by `row` unless the data is in another order."""
    if is_same_order and _are_identical(run.pieces(name), recompute()):
        return
    workers, schema = dataset.workers, next(iter(recompute())).schema
    if (names := next(run.pieces(name)).column_names) != schema.names:
        findings.fail(name, f"its columns are {names}, and should be {schema.names}")
        return
    labels = ["row"] * is_same_order + [id_name(own) for own in dataset.spec.data.id]
    labels += [own for own in ("repeat", "fold") if own in names]
    numbers = [own for own in names if own != "row" and own not in labels]
    pieces = [
        *workers.hold(keyed_lines, ((table, labels, numbers, False) for table in recompute())),
        *workers.hold(keyed_lines, ((table, labels, numbers, True) for table in run.pieces(name))),
    ]
    lines = 2 * sum(dataset.sizes) * dataset.spec.folds.repeats
    buckets = reduce_by_key(workers, pieces, lines, partial(_matched, rtol))
    if len(odd := np.unique(np.concatenate([rows for rows, _ in buckets]))):
        findings.fail(name, f"{len(odd):,} rows differ in {' or '.join(labels)}, or are absent; the first is {odd[0]}")
    for column, by_bucket in zip(numbers, zip(*(worst for _, worst in buckets if worst), strict=True), strict=False):
        size, _, row, stored, found = max(by_bucket)
        what = f"{sum(own[1] for own in by_bucket):,} differ; in row {row}: stored {stored}, recomputed {found}"
        findings.judge(f"{name} {column}", what, float(size), rtol)
