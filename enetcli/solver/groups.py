"""The group lasso's part of a lane's objective: l1 times the sum, over groups, of the norm of (weight_j * b_j).

See Yuan and Lin (2006), "Model selection and estimation in regression with grouped variables". A norm is smooth except
at zero. So a group that is in the model only adds slope and curvature, and one at zero enters or stays out whole.
"""

import math

from enetcli.arrays import Floats
from enetcli.solver.lane import LaneProblem

LINE_STEPS, LINE_TOLERANCE = 60, 1e-6


def weighted_product(problem: LaneProblem, group: int, x: Floats, y: Floats) -> float:
    """Return the inner product whose root is the group's norm."""
    groups, product = problem.groups, 0.0
    for j in range(groups.first[group], groups.last[group]):
        product += groups.weight[j] * groups.weight[j] * x[j] * y[j]
    return product


def group_penalty(problem: LaneProblem, x: Floats) -> float:
    norms = 0.0
    for group in range(problem.groups.count):
        norms += math.sqrt(weighted_product(problem, group, x, x))
    return problem.l1 * norms


def allowed_descent(problem: LaneProblem, j: int, slope: float) -> float:
    """Return minus the slope of a column at zero, or 0 if its bounds forbid that way."""
    return -slope if (problem.upper[j] > 0.0 if slope < 0.0 else problem.lower[j] < 0.0) else 0.0


def set_group_slopes(problem: LaneProblem, x: Floats, gradient: Floats, intercept_slope: float) -> None:
    """Set the groups' `slope` and `curvature` at x. At zero, that is the subgradient that best offsets the loss."""
    groups = problem.groups
    for group in range(groups.count):
        first, last = groups.first[group], groups.last[group]
        norm, pull = math.sqrt(weighted_product(problem, group, x, x)), 0.0
        for j in range(first, last):
            weight = groups.weight[j]
            groups.curvature[j] = problem.l1 * weight * weight / norm if norm > 0.0 else 0.0
            groups.slope[j] = groups.curvature[j] * x[j]
            if norm == 0.0 and weight > 0.0:
                descent = allowed_descent(problem, j, gradient[j] - intercept_slope * problem.uncentred_mean[j])
                groups.slope[j] = descent
                pull += (descent / weight) * (descent / weight)
        if pull > problem.l1 * problem.l1:
            for j in range(first, last):
                groups.slope[j] *= problem.l1 / math.sqrt(pull)


def rise_above_tangent(problem: LaneProblem, x: Floats, direction: Floats, length: float) -> float:
    """Return how much more the penalty is, after a step along the direction, than its slope at x foretells."""
    rise = 0.0
    for group in range(problem.groups.count):
        square = weighted_product(problem, group, x, x)
        if square > 0.0:
            along = length * weighted_product(problem, group, x, direction) / math.sqrt(square)
            aside = max(0.0, length * length * weighted_product(problem, group, direction, direction) - along * along)
            tangent = math.sqrt(square) + along
            norm = math.sqrt(tangent * tangent + aside)
            rise += aside / (norm + tangent) if tangent > 0.0 else norm - tangent
    return problem.l1 * rise


def line_minimum(problem: LaneProblem, x: Floats, direction: Floats, slope: float, curvature: float) -> float:
    """Return the best step along a direction, given the downward slope and the curvature of all but the norms."""
    groups = problem.groups
    low, high = 0.0, slope / curvature if curvature > 0.0 else math.inf
    if groups.count == 0 or problem.l1 == 0.0:
        return high
    for group in range(groups.count):
        norm = math.sqrt(weighted_product(problem, group, x, x))
        groups.norm[group] = norm
        groups.along[group] = weighted_product(problem, group, x, direction) / norm if norm > 0.0 else 0.0
        groups.speed[group] = weighted_product(problem, group, direction, direction)
    length = 0.0
    for _ in range(LINE_STEPS):  # Newton's method, kept within a bracket
        first, second = curvature * length - slope, curvature
        for group in range(groups.count):
            along, speed = groups.along[group], groups.speed[group]
            aside, tangent = max(0.0, speed - along * along), groups.norm[group] + length * along
            norm = math.sqrt(tangent * tangent + length * length * aside)
            if groups.norm[group] > 0.0 and norm > 0.0:
                first += problem.l1 * ((tangent * along + length * aside) / norm - along)
                second += problem.l1 * aside * (groups.norm[group] / norm) ** 2 / norm
        if abs(first) <= LINE_TOLERANCE * slope:
            return length
        low, high = (length, high) if first < 0.0 else (low, length)
        length = length - first / second if second > 0.0 else math.inf
        if not low < length < high:
            length = 0.5 * (low + high) if length != high or low > 0.0 else high
        if length == math.inf:
            return length
    return length
