"""Two runs side by side: their folds, their losses and their predictions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.api_types import Result
from enetcli.arrays import Bools, Floats, Keys
from enetcli.fitting.selection import paired_summary
from enetcli.rows.shuffle import reduce_by_key
from enetcli.rows.tables import id_name
from enetcli.runs.artifacts import FOLD_LOSSES, FOLDS, OUT_OF_FOLD
from enetcli.runs.drift import change_sums, ratio
from enetcli.runs.matching import keyed_lines, pair_lines
from enetcli.runs.run import Run
from enetcli.workers import Workers


def _identity(run: Run) -> list[str]:
    return [id_name(name) for name in run.spec.data.id] or ["row"]


def fold_design(run: Run) -> tuple[int, bool]:
    """Return a hash of every row's folds, in any order, and whether they run forward."""
    labels = [*_identity(run), "repeat", "fold"]
    total = sum(int(keyed_lines(table, labels, [], False)[0].sum()) for table in run.row_groups(FOLDS))
    return total % 2**64, run.spec.folds.runs_forward


def selected_losses(run: Run) -> pa.Table:
    """Return the lines of the fold losses that belong to the selected pair."""
    alpha, lambda_ = run.pair
    return run.table(FOLD_LOSSES).filter((pc.field("alpha") == alpha) & (pc.field("lambda") == lambda_))


def paired_difference(first: Run, second: Run) -> Result:
    """Return the second's loss less the first's, each at its selected pair."""
    tables = selected_losses(first), selected_losses(second)
    repeats = len(pc.unique(tables[0]["repeat"]))
    gaps = (tables[1]["loss"].to_numpy() - tables[0]["loss"].to_numpy()).reshape(repeats, -1)
    mean, se = paired_summary(gaps, tables[0]["weight"].to_numpy().reshape(repeats, -1))
    return {"loss": first.spec.tuning.loss, "difference": mean, "se": se, "by_fold": gaps.ravel().tolist()}


def describe_change(sums: Floats) -> Result:
    """Return the mean change and the ratio of the totals, from the result of `change_sums`."""
    weight, change, old, new = sums.tolist()
    return {"prediction_change": ratio(change, weight), "ratio_of_totals": ratio(new, old)}


def _joined(bucket: int, key: Keys, is_second: Bools, rows: Floats, prediction: Floats) -> Floats:
    old, new = (prediction[places] for places in pair_lines(key, is_second))
    return change_sums(old, new, np.isfinite(old + new).astype(float))


def out_of_fold_change(workers: Workers, first: Run, second: Run) -> Result:
    """Describe the change in out-of-fold predictions, unweighted, over the rows that both runs predicted."""
    keyed = []
    for run, side in ((first, False), (second, True)):
        labels = [*_identity(run), "repeat"]
        tables = run.row_groups(OUT_OF_FOLD)
        keyed += workers.hold(keyed_lines, ((table, labels, ["prediction"], side) for table in tables))
    lines = sum(run.data_record["rows"] * run.spec.folds.repeats for run in (first, second))
    return describe_change(np.sum(reduce_by_key(workers, keyed, lines, _joined), axis=0))
