"""Compares a table that has a line for each row of the data with its recomputation, whatever the rows' order."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from enetcli.arrays import Bools, Floats, Keys
from enetcli.audit.findings import Findings, distance
from enetcli.rows.load import Dataset
from enetcli.rows.shuffle import reduce_by_key
from enetcli.rows.tables import id_name
from enetcli.runs.artifacts import TableFile
from enetcli.runs.matching import keyed_lines, pair_lines
from enetcli.runs.run import Run

NEGLIGIBLE = 1e-3
"""A prediction below this share of the mean size is compared on that scale, since it may be a rounded zero."""


def _matched(
    rtol: float, bucket: int, key: Keys, is_stored: Bools, rows: Floats, *columns: Floats
) -> tuple[Floats, list[tuple[float, int, int, float, float]]]:
    """Return the row numbers of the lines that only one table has, and a verdict on each column.

    A verdict is the worst distance, the count beyond `rtol`, and the worst line's row, stored value and fresh value.
    """
    fresh, stored = pair_lines(key, is_stored)
    worst = []
    for column in columns if len(fresh) else ():
        floor = NEGLIGIBLE * float(np.abs(np.nan_to_num(column[fresh], posinf=0, neginf=0)).mean())
        apart = distance(column[stored], column[fresh], floor)
        k = apart.argmax()
        worst.append((apart[k], int((apart > rtol).sum()), rows[stored[k]], column[stored[k]], column[fresh[k]]))
    return np.unique(np.delete(rows, np.concatenate([fresh, stored]))), worst


def _are_identical(stored: Iterator[pa.Table], fresh: Iterable[pa.Table]) -> bool:
    """Return whether two tables are the same line by line, however they are parted. That is the usual case."""
    held = None
    for table in fresh:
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
    artifact: TableFile,
    recompute: Callable[[], Iterable[pa.Table]],
    dataset: Dataset,
    is_same_order: bool,
    rtol: float,
) -> None:
    """Lines are matched by their ids, repeat and fold, and by `row` unless the data is in another order."""
    if is_same_order and _are_identical(run.row_groups(artifact), recompute()):
        return
    workers, schema = dataset.workers, next(iter(recompute())).schema
    if (names := next(run.row_groups(artifact), pa.table({})).column_names) != schema.names:
        findings.fail(artifact, f"its columns are {names}, and should be {schema.names}")
        return
    labels = ["row"] * is_same_order + [id_name(name) for name in dataset.spec.data.id]
    labels += [name for name in ("repeat", "fold") if name in names]
    numbers = [name for name in names if name != "row" and name not in labels]
    keyed = [
        *workers.hold(keyed_lines, ((table, labels, numbers, False) for table in recompute())),
        *workers.hold(keyed_lines, ((table, labels, numbers, True) for table in run.row_groups(artifact))),
    ]
    lines = 2 * sum(dataset.sizes) * dataset.spec.folds.repeats
    buckets = reduce_by_key(workers, keyed, lines, partial(_matched, rtol))
    if len(odd := np.unique(np.concatenate([rows for rows, _ in buckets]))):
        findings.fail(
            artifact, f"{len(odd):,} rows differ in {' or '.join(labels)}, or are absent; the first is {odd[0]}"
        )
    for column, by_bucket in zip(numbers, zip(*(worst for _, worst in buckets if worst), strict=True), strict=False):
        size, _, row, stored, fresh = max(by_bucket)
        what = f"{sum(worst[1] for worst in by_bucket):,} differ; in row {row}: stored {stored}, recomputed {fresh}"
        findings.judge(f"{artifact} {column}", what, float(size), rtol)
