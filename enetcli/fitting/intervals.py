"""Intervals for the test metrics that keep their coverage among large claims, or else the reason for giving none.

Each metric but those of rank is a ratio of two sums. Its interval comes from the spread and the skew of each unit's
influence on it, by the cubic transformation of Hall (1992), "On the removal of skewness by transformation", JRSS B 54.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from enetcli.arrays import Floats
from enetcli.fitting.bootstrap import Intervals, percentile_intervals
from enetcli.fitting.metrics import Assessor
from enetcli.glm.metric_titles import METRIC_TITLES
from enetcli.workers import Workers

RATIOS = {"actual_to_expected": ("actual", "expected"), "deviance_explained": ("deviance", "null_deviance")}
FEWEST_UNITS = 20
MOST_TAIL = 0.15
"""An interval needs the squared third absolute moment, in standard units, to be below this share of the count."""
NORMAL_POINT, STUDENT_TERM = 1.96, 2.4
"""With n units, the 97.5% point of Student's t is close to the first plus the second over n."""

TailSums = dict[str, list[float]]
"""For each metric: the number of rows, and the sums of the squares and of the absolute cubes of their parts in it."""


@dataclass(frozen=True)
class Uncertainty:
    intervals: Intervals
    no_interval: dict[str, str]
    """The reason, for each metric that has none."""
    standard_errors: dict[str, float]
    """Those of the RATIOS. Where there is no interval, they are likely to be too small."""


@np.errstate(all="ignore")
def _moments(parts: Floats) -> list[float]:
    squares = parts * parts
    return [float(len(parts)), float(squares.sum()), float((squares * np.abs(parts)).sum())]


@np.errstate(all="ignore")
def tail_sums(by_row: Mapping[str, Floats], weight: Floats) -> TailSums:
    parts = {name: values for name, values in by_row.items() if name in METRIC_TITLES}
    parts |= {name: by_row[above] - by_row[below] for name, (above, below) in RATIOS.items()}
    return {name: _moments(weight * values) for name, values in parts.items()}


@np.errstate(all="ignore")
def _rows_needed(*moments: list[float]) -> float:
    count, squares, cubes = np.sum(moments, axis=0)
    return float(count * (cubes / squares) ** 2 / squares / MOST_TAIL)


def _skewed_interval(value: float, influence: Floats) -> list[float]:
    """Each end is the further of Student's and Hall's."""
    count, spread = len(influence), math.sqrt(float((influence**2).sum()))
    skew, point = float(((influence / spread) ** 3).sum()), NORMAL_POINT + STUDENT_TERM / count
    # The inverse of t + skew t^2 / 3 + skew^2 t^3 / 27 + skew / 6, in a form that holds at a skew of 0.
    shifted = np.array([point, -point]) - skew / 6
    root = np.cbrt(1 + skew * shifted)
    low, high = 3 * shifted / (root**2 + root + 1)
    error = spread * math.sqrt(count / (count - 1))
    return [value - error * max(float(low), point), value - error * min(float(high), -point)]


@np.errstate(all="ignore")
def uncertainty(workers: Workers, assessor: Assessor, development: TailSums) -> Uncertainty:
    """The `development` rows show the large claims that the test rows may happen to lack."""
    rows, intervals, reasons, errors = assessor.rows, Intervals(), dict[str, str](), dict[str, float]()
    units = np.unique(rows.unit, return_inverse=True)[1]
    count, are_groups = int(units.max()) + 1, units.max() + 1 < len(units)
    too_few = f"there are only {count} {'groups' if are_groups else 'rows'}, and an interval needs {FEWEST_UNITS}"
    for name, own_sums in tail_sums(assessor.by_row, rows.weight).items():
        sides = RATIOS.get(name, (name, ""))
        above, below = (np.bincount(units, rows.weight * assessor.by_row.get(side, 1.0)) for side in sides)
        ratio = float(above.sum() / below.sum())
        influence = (above - ratio * below) / below.sum()
        if name in RATIOS and math.isfinite(error := math.sqrt(float((influence**2).sum()))):
            errors[name] = error
        needed = _rows_needed(own_sums, development.get(name, [0.0] * 3))
        if are_groups:
            needed = max(needed, _rows_needed(_moments(influence)) * len(units) / count)
        if count < FEWEST_UNITS:
            reasons[name] = too_few
        elif not (np.isfinite(influence).all() and influence.any() and math.isfinite(needed)):
            reasons[name] = "it is not defined, or is the same in every row"
        elif needed > len(units):
            reasons[name] = "a few large or rare outcomes decide it, so it needs more test rows"
        else:
            low, high = _skewed_interval(ratio, influence)
            low = max(low, 0.0) if (above >= 0).all() and (below >= 0).all() else low
            intervals[name] = [1 - high, 1 - low] if name == "deviance_explained" else [low, high]
    if "actual_to_expected" in reasons:
        reasons |= {loss.name: reasons["actual_to_expected"] for loss in assessor.rank_losses}
    else:
        intervals |= percentile_intervals(workers, rows, assessor.rank_figures)
    if squared := intervals.get("mse"):
        intervals["rmse"] = list(map(math.sqrt, squared))
    else:
        reasons["rmse"] = reasons["mse"]
    names = [name for name in METRIC_TITLES if name in intervals or name in reasons]
    no_interval = {name: reasons.get(name, "it is not defined") for name in names if not intervals.get(name)}
    return Uncertainty({name: intervals.get(name) for name in names}, no_interval, errors)
