"""The Gini index: 1 less twice the area under the Lorenz curve. It is not normalised."""

import numpy as np

from enetcli.arrays import Floats
from enetcli.glm.family import TargetTotals
from enetcli.glm.loss import Ranking, RankLoss


def gini_index(ranking: Ranking, y: Floats, weight: Floats) -> float:
    """Where some targets are negative, the total that the curve is measured in can be negative too, or all but 0.

    Its size is then used, and never less than half the sum of the targets' own sizes, so that higher is still better.
    """
    amounts = weight * y
    if y.min() >= 0:
        return 1 - 2 * ranking.area(across=weight, up=amounts)
    # A constant added to every target leaves the area between the curve and the diagonal, in amounts, as it was.
    lifted = weight * (y - y.min())
    if not lifted.any():
        return 0.0
    gap = (1 - 2 * ranking.area(across=weight, up=lifted)) * lifted.sum()
    return float(gap / max(abs(amounts.sum()), np.abs(amounts).sum() / 2))


def why_undefined(totals: TargetTotals) -> str | None:
    return "a total target of 0" if totals.events == 0 else None


LOSS = RankLoss(name="gini", title="Gini", of_ranked=gini_index, why_undefined=why_undefined)
