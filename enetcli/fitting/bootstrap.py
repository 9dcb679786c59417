"""The Poisson bootstrap of some figures, by row or by group."""

import math
from collections.abc import Callable

import numpy as np

from enetcli.arrays import Floats
from enetcli.fitting.metrics import ScoredRows
from enetcli.mixing import mix
from enetcli.workers import Workers

LEVEL = 0.95
SEED = 0
MOST_DRAWS, FEWEST_DRAWS, DRAWN_ROWS = 1000, 200, 10**7
"""Small test sets get the most draws; larger ones as many as keep rows x draws near the last figure."""
POISSON_COUNTS = np.searchsorted(
    np.cumsum([math.exp(-1) / math.factorial(k) for k in range(9)]), (np.arange(1 << 16) + 0.5) / (1 << 16)
).astype(np.uint8)
"""The Poisson(1) count for each 16-bit draw."""

Intervals = dict[str, list[float] | None]


def draw_count(rows: int) -> int:
    return min(MOST_DRAWS, max(FEWEST_DRAWS, DRAWN_ROWS // rows)) // 4 * 4


def percentile_intervals(
    workers: Workers, rows: ScoredRows, figures_of: Callable[[Floats], dict[str, float]]
) -> Intervals:
    """Return an interval for each figure that `figures_of` makes of the rows' weights."""

    def four_draws(number: int) -> list[dict[str, float]]:
        """Each unit's count is read from 16 bits of its hash."""
        bits = mix(rows.unit, SEED + number).astype("<u8", copy=False).view("<u2").reshape(-1, 4)
        return [figures_of(rows.weight * POISSON_COUNTS.take(bits[:, k])) for k in range(4)]

    calls = [(number,) for number in range(draw_count(len(rows.y)) // 4)]
    draws, intervals = [draw for four in workers.here(four_draws, calls) for draw in four], {}
    for name in draws[0]:
        values = [draw[name] for draw in draws if math.isfinite(draw[name])]
        intervals[name] = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist() if values else None
    return intervals
