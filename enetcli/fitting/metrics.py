"""How a fixed model did on some rows, with a bootstrap interval for each figure."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from enetcli.arrays import Floats, Keys
from enetcli.fitting.rows import Batch
from enetcli.glm.loss import Loss, MeanLoss, Outcomes, Ranking, RankLoss
from enetcli.glm.losses import deviance
from enetcli.glm.metric_titles import METRIC_TITLES
from enetcli.mixing import mix
from enetcli.terms.model import Model
from enetcli.workers import Workers

LEVEL = 0.95
SEED = 0
MOST_DRAWS, FEWEST_DRAWS, DRAWN_ROWS = 1000, 200, 10**7
"""Small test sets get the most draws; larger ones as many as keep rows x draws near the last figure."""
POISSON_COUNTS = np.searchsorted(
    np.cumsum([math.exp(-1) / math.factorial(k) for k in range(9)]), (np.arange(1 << 16) + 0.5) / (1 << 16)
).astype(np.uint8)
"""The Poisson(1) count for each 16-bit draw."""


@dataclass(frozen=True)
class ScoredRows:
    """Rows with weight, and a model's linear predictor for each."""

    y: Floats
    weight: Floats
    eta: Floats
    offset: Floats
    unit: Keys
    """Rows with the same unit are resampled together."""

    @classmethod
    def of(cls, batch: Batch, eta: Floats, unit: Keys) -> "ScoredRows":
        used = batch.weight > 0
        return cls(batch.y[used], batch.weight[used], eta[used], batch.offset[used], unit[used])

    @classmethod
    def joined(cls, parts: list["ScoredRows"]) -> "ScoredRows":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Assessment:
    """A figure or an interval that is not defined, such as the Gini of rows with no claims, is None."""

    figures: dict[str, float | None]
    intervals: dict[str, list[float] | None]
    draws: int


class _Assessor:
    """Holds the rows in rank order, so that a bootstrap draw is only a new set of weights."""

    @np.errstate(all="ignore")
    def __init__(self, model: Model, null_intercept: float, rows: ScoredRows, every_loss: Iterable[Loss]) -> None:
        self.ranking = Ranking.of(rows.eta)
        y, self.weight, eta, offset, self.unit = (array[self.ranking.order] for array in vars(rows).values())
        self.actual = y if model.target_transform is None else model.output_link.mean_of(y)
        outcomes = Outcomes(model.likelihood, y, eta, self.actual, model.rate_at(eta))
        losses = [loss for loss in every_loss if loss.suits(model.likelihood.family)]
        self.rank_losses = [loss for loss in losses if isinstance(loss, RankLoss)]
        averaged = {loss.name: loss.of_rows(outcomes) for loss in losses if isinstance(loss, MeanLoss)} | {
            "null_deviance": deviance.unit_deviances(replace(outcomes, eta=offset + null_intercept)),
            "actual": outcomes.actual,
            "expected": outcomes.expected,
        }
        self.averaged_names, self.averaged = list(averaged), np.array(list(averaged.values()))

    @np.errstate(all="ignore")
    def figures(self, weight: Floats) -> dict[str, float]:
        figures = dict(
            zip(self.averaged_names, np.einsum("mi,i->m", self.averaged, weight) / weight.sum(), strict=True)
        )
        figures["rmse"] = np.sqrt(figures["mse"])
        figures["actual_to_expected"] = figures["actual"] / figures["expected"]
        figures["deviance_explained"] = 1 - figures["deviance"] / figures["null_deviance"]
        figures |= {loss.name: loss.of_ranked(self.ranking, self.actual, weight) for loss in self.rank_losses}
        return {name: figures[name] for name in METRIC_TITLES if name in figures}

    def four_draws(self, number: int) -> list[list[float]]:
        """Return the figures of four Poisson bootstrap draws. Each unit's count is read from 16 bits of its hash."""
        bits = mix(self.unit, SEED + number).astype("<u8", copy=False).view("<u2").reshape(-1, 4)
        return [list(self.figures(self.weight * POISSON_COUNTS.take(bits[:, k])).values()) for k in range(4)]


def assess(
    workers: Workers, model: Model, null_intercept: float, rows: ScoredRows, losses: Iterable[Loss]
) -> Assessment:
    assessor = _Assessor(model, null_intercept, rows, losses)
    figures = assessor.figures(assessor.weight)
    calls = min(MOST_DRAWS, max(FEWEST_DRAWS, DRAWN_ROWS // len(rows.y))) // 4
    draws = np.concatenate(workers.here(assessor.four_draws, [(number,) for number in range(calls)]))
    intervals = {}
    for name, values in zip(figures, draws.T, strict=True):
        values = values[np.isfinite(values)]
        intervals[name] = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist() if len(values) else None
    defined = {name: float(value) if math.isfinite(value) else None for name, value in figures.items()}
    return Assessment(defined, intervals, len(draws))
