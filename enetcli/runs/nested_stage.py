"""The files that `tuning.nested` adds to the `cv` stage."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.errors import UnfinishedError
from enetcli.fitting.grid import Grid, Search
from enetcli.fitting.nested import Summary, inner_folds
from enetcli.fitting.selection import select, summarise
from enetcli.rows.folds import Folding
from enetcli.rows.tables import nullable
from enetcli.runs.fold_models import with_fold
from enetcli.runs.records import NestedFold, NestedRecord


def inner_table(foldings: list[Folding], grid: Grid, summaries: list[dict[int, Summary]]) -> pa.Table:
    """Return each candidate's cross-validated loss within each outer fold's training rows."""
    return pa.concat_tables(
        with_fold(
            pa.table({"alpha": grid.alphas, "lambda": grid.lambdas, "mean": nullable(mean), "se": nullable(se)}),
            {"repeat": folding.repeat, "fold": folding.label_of(outer)},
        )
        for folding, by_outer in zip(foldings, summaries, strict=True)
        for outer, (mean, se) in by_outer.items()
    )


def _outer_fold(repeat: int, fold: int | str, inner: pa.Table, losses: pa.Table, search: Search) -> NestedFold:
    is_own = (pc.field("repeat") == repeat) & (pc.field("fold") == fold)
    summary = inner.filter(is_own)
    alphas, lambdas, mean, se = (summary[name].to_numpy() for name in ("alpha", "lambda", "mean", "se"))
    if np.isnan(mean).all():
        raise UnfinishedError(f"Within fold {fold}, no candidate could be scored.\nLeave out tuning.nested.")
    chosen = select(alphas, lambdas, mean, se, search.loss, search.rule)
    is_chosen = (pc.field("alpha") == chosen["alpha"]) & (pc.field("lambda") == chosen["lambda"])
    (line,) = losses.filter(is_own & is_chosen).to_pylist()
    return {
        "repeat": repeat,
        "fold": fold,
        "alpha": chosen["alpha"],
        "lambda": chosen["lambda"],
        "loss": line["loss"] if line["loss"] is not None and math.isfinite(line["loss"]) else None,
        "weight": line["weight"],
    }


def nested_record(foldings: list[Folding], inner: pa.Table, losses: pa.Table, search: Search) -> NestedRecord:
    """Select within each outer fold, and take that candidate's loss on the fold from the run's own `losses`."""
    by_repeat = [
        [_outer_fold(folding.repeat, folding.label_of(k), inner, losses, search) for k in inner_folds(folding.sets)]
        for folding in foldings
    ]
    (mean,), (se,) = summarise(
        [
            (np.array([[fold["loss"]] for fold in folds], float), np.array([fold["weight"] for fold in folds]))
            for folds in by_repeat
        ]
    )
    return NestedRecord(
        loss=search.loss.name,
        mean=None if math.isnan(mean) else float(mean),
        se=None if math.isnan(se) else float(se),
        folds=[fold for folds in by_repeat for fold in folds],
    )
