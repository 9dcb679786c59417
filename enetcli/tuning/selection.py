"""From fold losses to each candidate's mean and standard error, and to the one that is selected."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from enetcli.arrays import Floats
from enetcli.tuning.losses import RANKED

TIE = 1e-9
"""Means within this relative distance are equal."""
TIE_BREAK = "the larger lambda, then the larger alpha"


@np.errstate(all="ignore")
def summarise(repeats: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Means and standard errors from each repeat's ([folds, candidates] losses, fold weights).

    A candidate with any loss that is not finite gets NaN: no fold is ever dropped from a mean.
    """
    means, variances = [], []
    for losses, weights in repeats:
        share = (weights / weights.sum())[:, None]
        means.append((share * losses).sum(axis=0))
        variances.append((share * (losses - means[-1]) ** 2).sum(axis=0) / (len(weights) - 1))
    mean, se = np.mean(means, axis=0), np.sqrt(np.mean(variances, axis=0))
    is_sound = np.isfinite(mean) & np.isfinite(se)
    return np.where(is_sound, mean, np.nan), np.where(is_sound, se, np.nan)


def _best(alpha: Floats, strength: Floats, score: Floats) -> tuple[int, int]:
    """The winner, and how many tied for it."""
    least = np.nanmin(score)
    tied = np.flatnonzero(score <= least + TIE * abs(least))
    return int(tied[np.lexsort((alpha[tied], strength[tied]))[-1]]), len(tied)


def select(alpha: Floats, strength: Floats, mean: Floats, se: Floats, loss: str, rule: str) -> dict[str, Any]:
    """What cv/selection.json says of the choice. At least one mean must be finite."""
    score = -mean if loss in RANKED else mean
    best, tied = _best(alpha, strength, score)
    is_near, is_same_alpha = score <= score[best] + se[best], alpha == alpha[best]
    chosen = best if rule == "best" else int(np.where(is_near & is_same_alpha, strength, -1).argmax())

    def candidate(k: int) -> dict[str, float]:
        return {"alpha": float(alpha[k]), "lambda": float(strength[k]), "mean": float(mean[k]), "se": float(se[k])}

    by_alpha = []
    for value in dict.fromkeys(alpha.tolist()):
        if np.isfinite(own := np.where(alpha == value, score, np.nan)).any():
            by_alpha.append(candidate(_best(alpha, strength, own)[0]))
    own_lambdas = strength[is_same_alpha]
    return {
        **candidate(chosen),
        "loss": loss,
        "rule": rule,
        "tie_break": TIE_BREAK if tied > 1 else None,
        "tied": tied,
        "at_grid_edge": bool(len(own_lambdas) > 1 and 0 < strength[best] == own_lambdas.min()),
        "at_largest_lambda": bool(len(own_lambdas) > 1 and strength[best] == own_lambdas.max()),
        "best": candidate(best),
        "by_alpha": by_alpha,
        "candidates": len(mean),
        "failed_candidates": int(np.isnan(mean).sum()),
        "within_one_se": int(is_near.sum()),
    }
