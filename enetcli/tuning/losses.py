"""How well predictions fit. Every loss is weighted, and ranking losses treat equal predictions as ties."""

from dataclasses import dataclass

import numpy as np

from enetcli.arrays import Floats, Ints

RANKED = ("auc", "gini")
"""Higher is better, and they need a fold's rows all together."""


def row_losses(loss: str, y: Floats, mu: Floats) -> Floats:
    """For the losses that are weighted means, other than the deviance, which is the family's."""
    if loss == "mse":
        return (y - mu) ** 2
    if loss == "mae":
        return np.abs(y - mu)
    return np.where(np.isnan(mu), np.nan, np.where(mu > 0.5, 1 - y, y))


@dataclass(frozen=True)
class Ranking:
    """Rows by rising prediction, and where each run of equal predictions ends."""

    order: Ints
    ends: Ints

    @classmethod
    def of(cls, prediction: Floats) -> "Ranking":
        order = np.argsort(prediction)
        ranked = prediction[order]
        return cls(order, np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True)))

    def shares(self, ranked_amounts: Floats) -> Floats:
        """The running share of an amount, from 0, at the end of each tie."""
        running = np.cumsum(ranked_amounts)
        return np.concatenate([[0], running[self.ends] / running[-1]])

    @np.errstate(all="ignore")
    def score(self, loss: str, ranked_y: Floats, ranked_weight: Floats) -> float:
        """Both are areas under a curve that is straight across ties: Lorenz's, and the ROC curve turned over."""
        actual = ranked_weight * ranked_y
        across, up = self.shares(ranked_weight if loss == "gini" else ranked_weight - actual), self.shares(actual)
        area = float(np.einsum("i,i", np.diff(across), up[1:] + up[:-1])) / 2
        return 1 - 2 * area if loss == "gini" else 1 - area


def ranked_loss(loss: str, y: Floats, weight: Floats, prediction: Floats) -> float:
    if not np.isfinite(prediction).all():
        return float("nan")
    ranking = Ranking.of(prediction)
    return ranking.score(loss, y[ranking.order], weight[ranking.order])
