"""The level `numbers`: every fit and every metric, computed again.

With the same arithmetic everything is held to `rtol`. With other bytes, software or processors the solver may stop at
another point within its tolerance, so what depends on that point most is given more room.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from enetcli.audit.design import NEAR_ZERO
from enetcli.audit.findings import Findings, distance, rounded
from enetcli.audit.rows import compare_rows
from enetcli.audit.subject import Subject
from enetcli.dataset.shard import Shard
from enetcli.model.model import Model
from enetcli.rundir.acceptance import FAILED_GATES
from enetcli.rundir.run import MODEL, Run
from enetcli.tuning.crossval import candidates, cross_validate
from enetcli.tuning.cv_tables import cv_files
from enetcli.tuning.final import fit_final
from enetcli.tuning.folds import Folding
from enetcli.tuning.records import INTERCEPT

USUAL_TOLERANCE = 1e-6
"""The `model.tolerance` that `rtol` is meant for. A looser one widens it in step."""
ROOM = 1000
"""Times `rtol`, for a fold's predictions, and for losses that jump when two predictions change places."""
SMOOTH_ROOM = 10
"""The same for the other losses."""
SMOOTH_LOSSES = ("deviance", "mse", "mae")


def _standardized(table: pa.Table) -> dict[tuple[Any, ...], float]:
    """By fold or by place along the path, and by column. Intercepts are left to the predictions."""
    if "lambda" in table.column_names:
        table = table.append_column("place", [np.unique(table["lambda"], return_inverse=True)[1]])
        table = table.filter(table["lambda"].to_numpy() > 0)  # with no penalty there may be many optima
    labels = [
        table[name].to_pylist() for name in ("term", "level", "repeat", "fold", "place") if name in table.schema.names
    ]
    values = zip(zip(*labels, strict=True), table["standardized"].to_pylist(), strict=True)
    return {tuple(map(rounded, key)): value for key, value in values if key[0] != INTERCEPT}


def _check_fold_coefficients(found: Findings, run: Run, files: dict[str, Any], rtol: float) -> None:
    """Against the largest of them, since one that is all but 0 may come and go."""
    alpha, strength = run.pair
    for name in ("coefficients.parquet", "paths.parquet"):
        stored, fresh = _standardized(run.table(f"cv/{name}")), _standardized(files[name])
        keys = [key for key in stored | fresh if name != "paths.parquet" or (key in stored and key in fresh)]
        old, new = (np.array([own.get(key, 0.0) for key in keys]) for own in (stored, fresh))
        size = float(distance(old, new, np.abs(new).max(initial=0)).max(initial=0))
        if size <= rtol or (alpha < 1 and strength > 0):
            found.judge(f"cv/{name}", "its standardised coefficients are not those of a fresh fit", size, rtol)
        else:
            found.notes.append(f"cv/{name} differs by {size:.1e}, as it may: with no ridge part it is not unique.")


def check_cv(found: Findings, subject: Subject, foldings: list[Folding], rtol: float) -> None:
    run, spec, is_same = subject.run, subject.run.spec, subject.is_same_arithmetic
    result = cross_validate(subject.development, foldings)
    # The design level tied the stored pair to the stored losses. In a near tie, rounding could pick its neighbour here.
    alpha, strength = candidates(result.grid)
    place = np.where(alpha == run.pair[0], np.abs(strength - run.pair[1]), np.inf).argmin()
    result = replace(result, selection=result.selection | {"alpha": alpha[place], "lambda": strength[place]})
    files = cv_files(result)
    if not is_same:
        rtol *= max(1.0, spec.model.tolerance / USUAL_TOLERANCE)
    wide = rtol if is_same else ROOM * rtol
    losses: pa.Table = files["losses.parquet"].select(["loss", "nonzero", "kkt"] if is_same else ["loss"])
    floor = {"loss": NEAR_ZERO * np.fmax.reduce(np.abs(result.mean))}
    own = SMOOTH_ROOM * rtol if spec.tuning.loss in SMOOTH_LOSSES and not is_same else wide
    found.table("cv/losses.parquet", run.table("cv/losses.parquet"), losses, own, floor)

    def predictions() -> Any:
        return cv_files(result)["predictions.parquet"]

    compare_rows(found, run, "cv/predictions.parquet", predictions, subject.development, subject.is_same_order, wide)
    if not is_same:
        _check_fold_coefficients(found, run, files, wide)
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
    final = fit_final(dataset, *run.pair)
    stored, fresh = run.json(MODEL), final.model.to_json()
    if subject.is_same_arithmetic:
        fit = run.json("refit/fit.json")
        found.values("refit/fit.json", {key: fit[key] for key in final.summary}, final.summary, rtol)
    else:
        gap, size = np.max(dataset.workers.map(_gap, [(s, subject.model, final.model) for s in dataset.shards]), axis=0)
        what = f"its predictions for the development rows are up to {gap:g} from those of a fresh fit"
        found.judge(MODEL, what, float(gap / (size or 1.0)), rtol)
        for own in (stored, fresh):
            own |= {"intercept": None, "null_intercept": None, "terms": [term.get("weights") for term in own["terms"]]}
    stored.pop(FAILED_GATES, None)
    found.values(MODEL, stored, fresh, rtol)


def check_test(found: Findings, subject: Subject, files: dict[str, Any], rtol: float) -> None:
    """`files` are the test stage's, made afresh from the stored model."""
    run, dataset = subject.run, subject.test
    assert dataset is not None
    stored, fresh = run.json("test/metrics.json"), files["metrics.json"]
    found.values("test/metrics.json", {key: stored.get(key) for key in fresh}, fresh, rtol, NEAR_ZERO * rtol)
    is_same_order = dataset.facts["order"] == run.manifest("test")["inputs"]["test"]["order"]
    tables = [files["predictions.parquet"]]
    compare_rows(found, run, "test/predictions.parquet", lambda: tables, dataset, is_same_order, rtol)
