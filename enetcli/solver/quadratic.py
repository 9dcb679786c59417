"""Minimises a lane's penalised quadratic model over its working set: the step of a proximal Newton method.

Between kinks and bounds the model is a plain quadratic in the *free* columns. Conjugate gradients run on that face,
and with a fresh factor one iteration is an exact Newton step. A column leaves the face on reaching zero or a bound.
Others enter once they violate optimality by more than the free ones do. Every iteration lowers the model, so
collinear columns, on which coordinate descent crawls, cost no more than any others.
"""

import math

from enetcli.arrays import Floats
from enetcli.solver.factor import precondition, refactor
from enetcli.solver.lane import Lane, multiply

HELD, INSIDE, ENTERING = range(3)
PROJECTIONS = 3
"""Ever shorter projected steps to try before settling for the first kink."""
ENTRY_SHARE = 0.01
"""Columns enter together if their violation is at least this share of the worst."""


def survey(lane: Lane) -> tuple[float, float]:
    """Set `descent` to the steepest way down. Return the worst violation among free columns, and among the others."""
    work, trial, gradient, descent, free = lane.work, lane.trial, lane.model_gradient, lane.descent, lane.free
    inside = outside = 0.0
    for k in range(lane.working):
        j = work[k]
        x, l1 = trial[j], lane.l1 * lane.lasso[j]
        slope = gradient[j] + lane.l2 * lane.ridge[j] * x
        if lane.lower[j] < x < lane.upper[j] and (x != 0.0 or l1 == 0.0):
            free[j], descent[j] = INSIDE, -slope - math.copysign(l1, x)
            inside = max(inside, abs(descent[j]) * lane.strictness[j])
        else:
            up = -slope - (l1 if x >= 0.0 else -l1) if x < lane.upper[j] else 0.0
            down = -slope - (l1 if x > 0.0 else -l1) if x > lane.lower[j] else 0.0
            free[j], descent[j] = HELD, max(up, 0.0) + min(down, 0.0)
            outside = max(outside, abs(descent[j]) * lane.strictness[j])
    return inside, outside


def _admit(lane: Lane, worst: float) -> None:
    """Free the violating columns: the worst few, if a lasso would get more free columns than rows."""
    work, free, threshold = lane.work, lane.free, ENTRY_SHARE * worst
    for _ in range(20):
        inside = entering = 0
        for k in range(lane.working):
            j = work[k]
            if free[j] == INSIDE:
                inside += 1
            else:
                free[j] = ENTERING if abs(lane.descent[j]) * lane.strictness[j] >= threshold else HELD
                entering += free[j] == ENTERING
        if not lane.by_rows or lane.l2 > 0.0 or entering <= max(2, (lane.span - inside) // 2):
            return
        threshold += 0.3 * (worst - threshold)


def _newton_direction(lane: Lane) -> bool:
    """Set `newton`, holding again the entering columns that it would move uphill. True if the face changed."""
    work, free = lane.work, lane.free
    changed, wrong = False, True
    while wrong:
        changed |= refactor(lane)
        precondition(lane, lane.descent, lane.newton)
        wrong = False
        for k in range(lane.working):
            j = work[k]
            if free[j] == ENTERING and not lane.newton[j] * lane.descent[j] > 0.0:
                free[j], wrong = HELD, True
    return changed


def _edge(lane: Lane, j: int) -> float:
    """Where column j leaves the face, going along the direction."""
    x, is_rising = lane.trial[j], lane.direction[j] > 0.0
    if lane.l1 * lane.lasso[j] > 0.0 and (x < 0.0 if is_rising else x > 0.0):
        return 0.0
    return float(lane.upper[j] if is_rising else lane.lower[j])


def _slope_and_curvature(lane: Lane, vector: Floats, image: Floats) -> tuple[float, float]:
    multiply(lane, vector, image)
    slope = curvature = 0.0
    for k in range(lane.working):
        j = lane.work[k]
        slope += lane.descent[j] * vector[j]
        curvature += vector[j] * (image[j] + lane.l2 * lane.ridge[j] * vector[j])
    return slope, curvature


def _reach(lane: Lane, j: int, length: float) -> float:
    """Column j's value after a step of this length, stopped at its edge."""
    if lane.direction[j] == 0.0:
        return float(lane.trial[j])
    edge = _edge(lane, j)
    return edge if length >= (edge - lane.trial[j]) / lane.direction[j] else lane.trial[j] + length * lane.direction[j]


def _move(lane: Lane, length: float, image: Floats, factor: float) -> None:
    for k in range(lane.working):
        j = lane.work[k]
        lane.trial[j] = _reach(lane, j, length)
        lane.model_gradient[j] += factor * image[j]


def _search(lane: Lane) -> bool:
    """Move along `direction`. False if the model cannot be lowered that way, or not within the radius."""
    work, direction, step = lane.work, lane.direction, lane.newton
    slope, curvature = _slope_and_curvature(lane, direction, lane.image)
    nearest = farthest = math.inf
    for k in range(lane.working):
        j = work[k]
        if direction[j] != 0.0:
            nearest = min(nearest, (_edge(lane, j) - lane.trial[j]) / direction[j])
            farthest = min(
                farthest, (lane.point[j] + math.copysign(lane.radius, direction[j]) - lane.trial[j]) / direction[j]
            )
    best = slope / curvature if curvature > 0.0 else math.inf
    if not (slope > 0.0 and min(best, nearest, farthest) < math.inf):
        return False
    if farthest < min(best, nearest):
        _move(lane, farthest, lane.image, farthest)
        return False
    length = min(best, farthest) if min(best, farthest) < math.inf else nearest
    for _ in range(PROJECTIONS):
        if length <= nearest:
            break
        for k in range(lane.working):
            step[work[k]] = _reach(lane, work[k], length) - lane.trial[work[k]]
        gain, bend = _slope_and_curvature(lane, step, lane.projected)
        if gain - 0.5 * bend > nearest * (slope - 0.5 * nearest * curvature):
            _move(lane, length, lane.projected, 1.0)
            return True
        length *= 0.3
    length = min(nearest, best)
    _move(lane, length, lane.image, length)
    return True


def minimise_model(lane: Lane, goal: float) -> None:
    """Move `trial`, and `model_gradient` with it, until no working column's violation is above `goal`."""
    work, direction, newton = lane.work, lane.direction, lane.newton
    previous = 0.0
    for _ in range(100 + 2 * min(lane.working, lane.span)):
        inside, outside = survey(lane)
        if not max(inside, outside) > goal:
            return
        if outside > inside:
            _admit(lane, outside)
        is_restart = _newton_direction(lane) or previous == 0.0
        product = 0.0
        for k in range(lane.working):
            product += lane.descent[work[k]] * newton[work[k]]
        memory = 0.0 if is_restart else product / previous
        for k in range(lane.working):
            j = work[k]
            direction[j] = newton[j] + (memory * direction[j] if lane.free[j] == INSIDE and not is_restart else 0.0)
        previous = product
        if not is_restart:
            lane.waste += 2.0 * lane.working * lane.span + float(lane.size) * lane.size
        if not _search(lane):
            lane.factored = 0
            return
