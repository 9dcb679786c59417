"""Relaxed fits: each solution's columns fitted again with no penalty, and blends of the two.

See Meinshausen (2007), "Relaxed lasso", and Hastie, Tibshirani and Tibshirani (2020), "Best subset, forward stepwise or
lasso?". Solutions with the same columns share one fit.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from enetcli.arrays import Bools, Floats
from enetcli.packs import LANES
from enetcli.solver.design import Design
from enetcli.solver.fits import ZERO_TOLERANCES, LambdaPath
from enetcli.solver.null import NullFit, Scales
from enetcli.solver.path import PathTask, Solutions, solve_paths
from enetcli.solver.separation import runaway_column

SUSPECT_MOVE = 3.0
"""A fit is tested for running away only if dropping the penalty moved a coefficient this far, scaled or not."""


class _Fit(NamedTuple):
    point: Floats
    kkt: float
    runaway: int | None


def _as_path(like: LambdaPath, fits: list[_Fit]) -> LambdaPath:
    points = np.array([fit.point for fit in fits])
    steps, columns = np.nonzero(points)
    start = np.searchsorted(steps, np.arange(len(fits) + 1)).astype(np.int32)
    solutions = Solutions(start, columns.astype(np.int32), points[steps, columns], np.array([fit.kkt for fit in fits]))
    return LambdaPath(like.problem, solutions, np.arange(len(fits)), [fit.runaway for fit in fits])


def _support(path: LambdaPath, step: int) -> Bools:
    return np.asarray((path.point(step) != 0) | (path.problem.lasso == 0))


def _task(null: NullFit, path: LambdaPath, step: int, scales: Scales, tolerance: float) -> PathTask:
    problem, support, none = null.problem, _support(path, step), np.zeros(1)
    lower, upper = (np.where(support, bound, 0) for bound in (problem.lower, problem.upper))
    held = replace(problem, lower=lower, upper=upper, groups=problem.groups[:0])
    shared = null.hessian, null.loss_magnitude, *scales.for_problem(problem)
    return PathTask(held, path.point(step), *shared, none, none, np.array([tolerance]))


def _solve(design: Design, tasks: list[PathTask]) -> list[_Fit]:
    fits, suspects = [], {}
    for place, (task, result) in enumerate(zip(tasks, solve_paths(design, tasks), strict=True)):
        fits.append(_Fit(result.solutions.point(0, len(task.warm_start)), float(result.solutions.kkt[0]), None))
        move = np.abs(fits[-1].point - task.warm_start) * np.maximum(1.0, task.problem.basis.inverse_scale)
        if design.likelihood.family.has_unreachable_targets and move.max() > SUSPECT_MOVE:
            tolerances = np.minimum(ZERO_TOLERANCES, [np.inf, task.tolerances[0]])
            suspects[place] = replace(task, l1=np.zeros(2), l2=np.zeros(2), tolerances=tolerances)
    results = solve_paths(design, list(suspects.values())) if suspects else []
    for (place, task), result in zip(suspects.items(), results, strict=True):
        loose, tight = (result.solutions.point(k, len(task.warm_start)) for k in range(2))
        fits[place] = fits[place]._replace(runaway=runaway_column(design, task.problem, loose, tight))
    return fits


def unpenalised_paths(
    design: Design, nulls: list[NullFit], solved: list[list[LambdaPath]], scales: Scales, tolerance: float
) -> list[list[LambdaPath]]:
    """Return, in the form of `solved`, the fit of each solution's own columns with no lasso or ridge penalty."""
    relaxed = []
    for null, by_alpha in zip(nulls, solved, strict=True):
        keys = [[np.packbits(_support(path, k)).tobytes() for k in range(len(path.places))] for path in by_alpha]
        # The weakest penalty that has a support gives it the nearest start.
        starts = {key: (path, k) for path, own in zip(by_alpha, keys, strict=True) for k, key in enumerate(own)}
        waiting, fits = list(starts), dict[bytes, _Fit]()
        at_once = max(2 * LANES, len(nulls) * len(by_alpha))
        for chosen in (waiting[first : first + at_once] for first in range(0, len(waiting), at_once)):
            tasks = [_task(null, *starts[key], scales, tolerance) for key in chosen]
            fits.update(zip(chosen, _solve(design, tasks), strict=True))
        relaxed.append([_as_path(path, [fits[key] for key in own]) for path, own in zip(by_alpha, keys, strict=True)])
    return relaxed


def blended(penalised: LambdaPath, unpenalised: LambdaPath, gamma: float) -> LambdaPath:
    """Return gamma times the first plus the rest times the second. A fit that failed in either has failed."""
    kkt, runaways = np.maximum(penalised.kkt, unpenalised.kkt), zip(penalised.runaway, unpenalised.runaway, strict=True)
    return _as_path(
        penalised,
        [
            _Fit(gamma * penalised.point(k) + (1 - gamma) * unpenalised.point(k), kkt[k], other if one is None else one)
            for k, (one, other) in enumerate(runaways)
        ],
    )
