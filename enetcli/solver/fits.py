"""Fits at given (alpha, lambda) pairs: the one way in for cross-validation and the refit alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from enetcli.arrays import Floats, Ints
from enetcli.packs import LANES
from enetcli.solver.design import Design
from enetcli.solver.null import NullFit, Scales
from enetcli.solver.path import PathTask, Solutions, solve_paths
from enetcli.solver.problem import Problem
from enetcli.solver.separation import runaway_column

MIN_RATIO = 0.4
"""The smallest ratio of a lambda to the one before. Wider gaps get warm starts, which keep the working set small."""
WARM_START_TOLERANCE = 0.05
"""A lambda that is there only as a warm start is solved to this share of its own lasso penalty."""
ZERO_TOLERANCES = (1e-6, 1e-10)
"""Lambda 0 is solved to both of these, and the two solutions show whether the fit runs away."""
LONG_ROWS, SHORTEST_STRETCH = 20_000, 10


@dataclass(frozen=True)
class LambdaPath:
    """One problem's fits for one alpha, by falling lambda."""

    problem: Problem
    solutions: Solutions
    places: Ints
    """Each lambda's place among the solutions, which also hold the warm starts between them."""
    runaway: list[int | None]
    """For each lambda, a column whose coefficient has no finite optimum, or None."""

    @property
    def kkt(self) -> Floats:
        """Each lambda's largest violation of the optimality conditions, as a share of `Scales.reference`."""
        return self.solutions.kkt[self.places]

    @property
    def nonzero(self) -> Ints:
        """Each lambda's number of nonzero coefficients, not counting the intercept."""
        counts = np.concatenate([[0], np.cumsum(self.solutions.column > 0)])
        return np.diff(counts[self.solutions.start])[self.places]

    def point(self, k: int) -> Floats:
        """Return the [columns] coefficients at lambda number k."""
        return self.solutions.point(int(self.places[k]), self.problem.basis.columns)

    def on_features(self) -> Floats:
        """Return the fits as [lambdas, features] coefficients, which a sweep can use."""
        every = self.problem.on_features(self.solutions.start, self.solutions.column, self.solutions.value)
        return every if len(every) == len(self.places) else every[self.places]


def _with_warm_starts(
    alpha: float, lambdas: Sequence[float], scales: Scales, tolerance: float
) -> tuple[Floats, Floats, Ints]:
    """Return the lambdas to solve, their tolerances, and the places among them of those that were asked for."""
    path: list[tuple[float, float]] = []
    places, last = [], scales.gradient / alpha if alpha else 0.0
    for strength in lambdas:
        if strength == 0:
            path += [(0.0, ZERO_TOLERANCES[0]), (0.0, min(tolerance, ZERO_TOLERANCES[1]))]
        else:
            gaps = math.ceil(math.log(strength / last, MIN_RATIO)) if strength < last else 1
            for gap in range(1, gaps):
                between = last * (strength / last) ** (gap / gaps)
                path.append((between, max(tolerance, WARM_START_TOLERANCE * alpha * between / scales.reference)))
            path.append((strength, tolerance))
            last = min(last, strength)
        places.append(len(path) - 1)
    strengths, tolerances = np.array(path).T.copy()
    return strengths, tolerances, np.array(places)


def _spare_lanes(design: Design, nulls: list[NullFit]) -> int:
    """Return the lanes that a lone problem may fill, if passes over the rows are its cost: a pass serves all alike."""
    is_bound_by_passes = sum(design.sizes) >= LONG_ROWS and not design.likelihood.family.is_least_squares
    return LANES if len(nulls) == 1 and is_bound_by_passes else 0


def _stretches(lambdas: Sequence[float], most: int) -> list[Sequence[float]]:
    """Part a path into up to `most` stretches, each of which a lane of its own reaches through warm starts."""
    count = max(1, min(most, len(lambdas) // SHORTEST_STRETCH))
    return [lambdas[len(lambdas) * k // count : len(lambdas) * (k + 1) // count] for k in range(count)]


def fit_paths(
    design: Design,
    nulls: list[NullFit],
    grid: Sequence[tuple[float, Sequence[float]]],
    scales: Scales,
    tolerance: float,
    report: Callable[[float], object] = lambda share: None,
) -> list[list[LambdaPath]]:
    """Fit each null fit's problem at each (alpha, falling lambdas) of the grid, and return them by [problem][alpha]."""
    most = _spare_lanes(design, nulls) // len(grid)
    by_alpha = [
        [_with_warm_starts(alpha, stretch, scales, tolerance) for stretch in _stretches(lambdas, most)]
        for alpha, lambdas in grid
    ]
    tasks = []
    for null in nulls:
        shared = null.problem, null.point, null.hessian, null.loss_magnitude, *scales.for_problem(null.problem)
        for (alpha, _), stretches in zip(grid, by_alpha, strict=True):
            for strengths, tolerances, _ in stretches:
                tasks.append(PathTask(*shared, alpha * strengths, (1 - alpha) * strengths, tolerances))
    results = iter(solve_paths(design, tasks, report))
    fits: list[list[LambdaPath]] = []
    for null in nulls:
        fits.append([])
        for stretches in by_alpha:
            solutions = Solutions.joined([next(results).solutions for _ in stretches])
            firsts = accumulate((len(strengths) for strengths, _, _ in stretches), initial=0)
            places = np.concatenate([first + own for (_, _, own), first in zip(stretches, firsts, strict=False)])
            runaway = [null.runaway] * len(places)
            if stretches[-1][0][-1] == 0 and null.runaway is None:
                loose, tight = (solutions.point(len(solutions.kkt) - back, len(null.point)) for back in (2, 1))
                runaway[-1] = runaway_column(design, null.problem, loose, tight)
            fits[-1].append(LambdaPath(null.problem, solutions, places, runaway))
    return fits
