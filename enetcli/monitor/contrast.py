"""Two runs side by side: their folds, their losses and their predictions."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.arrays import Bools, Floats, Keys
from enetcli.dataset.shuffle import reduce_by_key
from enetcli.model.predictions import id_name
from enetcli.monitor.drift import change_sums, ratio
from enetcli.rundir.lines import keyed_lines, pair_lines
from enetcli.rundir.run import Run
from enetcli.tuning.selection import summarise
from enetcli.workers import Workers


def _identity(run: Run) -> list[str]:
    return [id_name(name) for name in run.spec.data.id] or ["row"]


def fold_design(run: Run) -> tuple[int, bool]:
    """A hash of every row's folds, in any order, and whether they run forward."""
    labels = [*_identity(run), "repeat", "fold"]
    total = sum(int(keyed_lines(table, labels, [], False)[0].sum()) for table in run.pieces("cv/folds.parquet"))
    return total % 2**64, run.spec.folds.forward or run.spec.folds.time is not None


def _selected_losses(run: Run) -> pa.Table:
    alpha, strength = run.pair
    return run.table("cv/losses.parquet").filter((pc.field("alpha") == alpha) & (pc.field("lambda") == strength))


def paired_difference(first: Run, second: Run) -> dict[str, Any]:
    """The second's loss less the first's, each at its selected pair, summarised over folds as a loss is."""
    tables = _selected_losses(first), _selected_losses(second)
    repeats = len(pc.unique(tables[0]["repeat"]))
    gaps = (tables[1]["loss"].to_numpy() - tables[0]["loss"].to_numpy()).reshape(repeats, -1, 1)
    (mean,), (se,) = summarise(list(zip(gaps, tables[0]["weight"].to_numpy().reshape(repeats, -1), strict=True)))
    return {
        "loss": first.spec.tuning.loss,
        "difference": float(mean),
        "se": float(se),
        "by_fold": gaps.ravel().tolist(),
    }


def describe_change(sums: Floats) -> dict[str, Any]:
    """From the result of `change_sums`."""
    weight, change, old, new = sums.tolist()
    return {"prediction_change": ratio(change, weight), "ratio_of_totals": ratio(new, old)}


def _joined(bucket: int, key: Keys, is_second: Bools, rows: Floats, prediction: Floats) -> Floats:
    old, new = (prediction[places] for places in pair_lines(key, is_second))
    return change_sums(old, new, np.isfinite(old + new).astype(float))


def out_of_fold_change(workers: Workers, first: Run, second: Run) -> dict[str, Any]:
    """Unweighted, over the rows that both predicted."""
    pieces = []
    for run, side in ((first, False), (second, True)):
        labels = [*_identity(run), "repeat"]
        tables = run.pieces("cv/predictions.parquet")
        pieces += workers.hold(keyed_lines, ((table, labels, ["prediction"], side) for table in tables))
    lines = sum(run.record["rows"] * run.spec.folds.repeats for run in (first, second))
    return describe_change(np.sum(reduce_by_key(workers, pieces, lines, _joined), axis=0))
