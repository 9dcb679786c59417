"""The lambdas for each alpha, largest first."""

import math

import numpy as np

from enetcli.solver.design import Design
from enetcli.solver.null import NullFit, Scales, curvature_scale
from enetcli.spec import AutoGrid, Spec

Grid = list[tuple[float, list[float]]]
RIDGE_REACH = 1000
"""A ridge penalty this many times the curvature leaves the model all but null."""
TALL_RATIO, WIDE_RATIO = 1e-4, 1e-2


def automatic(grid: AutoGrid, alpha: float, gradient: float, curvature: float, is_wide: bool) -> list[float]:
    """`gradient` and `curvature` are G and h of the objective's documentation."""
    if gradient == 0:
        return [0.0]
    by_lasso = gradient / alpha if alpha > 0 else math.inf
    by_ridge = curvature / (1 - alpha) if alpha < 1 else math.inf
    ratio = grid.min_ratio or (WIDE_RATIO if is_wide else TALL_RATIO)
    largest, smallest = min(by_lasso, RIDGE_REACH * by_ridge), ratio * min(by_lasso, by_ridge)
    return list(map(float, np.geomspace(largest, smallest, grid.count)))


def make_grid(spec: Spec, design: Design, null: NullFit, scales: Scales, columns: int) -> Grid:
    """`null` is the null fit to all the development rows."""
    needs_curvature = any(isinstance(lambdas, AutoGrid) and alpha < 1 for alpha, lambdas in spec.tuning.grid)
    curvature = curvature_scale(design, null) if needs_curvature and scales.gradient else 0.0
    is_wide = columns > sum(design.sizes)
    return [
        (
            alpha,
            automatic(lambdas, alpha, scales.gradient, curvature, is_wide)
            if isinstance(lambdas, AutoGrid)
            else sorted(lambdas, reverse=True),
        )
        for alpha, lambdas in spec.tuning.grid
    ]
