"""The level `numbers`: every fit and every metric, computed again.

With the same arithmetic everything is held to `rtol`. With other bytes, software or processors the solver may stop at
another point within its tolerance, so what depends on that point most is given more room.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from enetcli.audit.design import NEAR_ZERO
from enetcli.audit.findings import Findings
from enetcli.audit.rows import compare_rows
from enetcli.audit.subject import Subject
from enetcli.dataset.shard import Shard
from enetcli.model.model import Model
from enetcli.rundir.run import MODEL
from enetcli.tuning.crossval import candidates, cross_validate
from enetcli.tuning.cv_tables import cv_files
from enetcli.tuning.final import fit_final
from enetcli.tuning.folds import Folding

USUAL_TOLERANCE = 1e-6
"""The `model.tolerance` that `rtol` is meant for. A looser one widens it in step."""
ROOM = 1000
"""Times `rtol`, for a fold's predictions, and for losses that jump when two predictions change places."""
SMOOTH_LOSSES = ("deviance", "mse", "mae")


def check_cv(found: Findings, subject: Subject, foldings: list[Folding], rtol: float) -> None:
    run, spec, is_same = subject.run, subject.run.spec, subject.is_same_arithmetic
    result = cross_validate(subject.development, foldings)
    # The design level tied the stored pair to the stored losses. In a near tie, rounding could pick its neighbour here.
    alpha, strength = candidates(result.grid)
    place = np.where(alpha == subject.pair[0], np.abs(strength - subject.pair[1]), np.inf).argmin()
    result = replace(result, selection=result.selection | {"alpha": alpha[place], "lambda": strength[place]})
    files = cv_files(result)
    if not is_same:
        rtol *= max(1.0, spec.model.tolerance / USUAL_TOLERANCE)
    wide = rtol if is_same else ROOM * rtol
    losses: pa.Table = files["losses.parquet"].select(["loss", "nonzero", "kkt"] if is_same else ["loss"])
    floor = {"loss": NEAR_ZERO * np.fmax.reduce(np.abs(result.mean))}
    own = rtol if spec.tuning.loss in SMOOTH_LOSSES else wide
    found.table("cv/losses.parquet", run.table("cv/losses.parquet"), losses, own, floor)

    def predictions() -> Any:
        return cv_files(result)["predictions.parquet"]

    compare_rows(found, run, "cv/predictions.parquet", predictions, subject.development, subject.is_same_order, wide)
    if not is_same:
        found.notes.append("The folds' coefficients need not be unique, so they were judged by their predictions.")
        return
    for name in ("coefficients.parquet", "paths.parquet"):
        found.table(f"cv/{name}", run.table(f"cv/{name}"), files[name], rtol)
    for key in ("term_folds", "failures", "gradient_scale"):
        found.values(f"cv/selection.json {key}", run.json("cv/selection.json")[key], files["selection.json"][key], rtol)


def _gap(shard: Shard, stored: Model, fresh: Model) -> tuple[float, float]:
    """The largest difference between two models' means, and the largest mean."""
    frame, response = shard.frame, shard.response
    old, new = (own.rate(own.predictor(frame, response.offset))[response.weight > 0] for own in (stored, fresh))
    return float(np.abs(old - new).max(initial=0)), float(np.abs(new).max(initial=0))


def check_model(found: Findings, subject: Subject, rtol: float) -> None:
    run, dataset = subject.run, subject.development
    final = fit_final(dataset, *subject.pair)
    stored, fresh = run.json(MODEL), final.model.to_json()
    if subject.is_same_arithmetic:
        fit = run.json("refit/fit.json")
        found.values("refit/fit.json", {key: fit[key] for key in final.summary}, final.summary, rtol)
    else:
        gap, size = np.max(dataset.workers.map(_gap, [(s, subject.model, final.model) for s in dataset.shards]), axis=0)
        what = f"its predictions for the development rows are up to {gap:g} from those of a fresh fit"
        found.judge(MODEL, what, float(gap / (size or 1.0)), rtol)
        stored, fresh = ({key: own[key] for key in ("smearing", "read")} for own in (stored, fresh))
    found.values(MODEL, stored, fresh, rtol)


def check_test(found: Findings, subject: Subject, files: dict[str, Any], rtol: float) -> None:
    """`files` are the test stage's, made afresh from the stored model."""
    run, dataset = subject.run, subject.test
    assert dataset is not None
    stored, fresh = run.json("test/metrics.json"), files["metrics.json"]
    found.values("test/metrics.json", {key: stored.get(key) for key in fresh}, fresh, rtol, NEAR_ZERO * rtol)
    is_same_order = dataset.facts["order"] == (run.record["test_order"] or dataset.facts["order"])
    tables = [files["predictions.parquet"]]
    compare_rows(found, run, "test/predictions.parquet", lambda: tables, dataset, is_same_order, rtol)
