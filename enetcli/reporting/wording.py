"""Numbers and names as the page prints them."""

import math
from dataclasses import dataclass

from enetcli.spec import Spec

NOTHING = "\N{EN DASH}"
PLAIN_RANGE = (1e-6, 1e12)
"""Beyond it, numbers take an exponent."""
METRICS = {
    "deviance": "Deviance",
    "null_deviance": "Deviance with no factors",
    "deviance_explained": "Share of deviance explained",
    "actual_to_expected": "Actual / expected",
    "gini": "Gini",
    "auc": "AUC",
    "misclassification": "Misclassification rate",
    "mse": "Mean squared error",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
}


def number(value: float | None, digits: int = 3) -> str:
    """At least so many significant digits, and every digit before the point."""
    if value is None or not math.isfinite(value):
        return NOTHING
    if value == 0:
        return "0"
    if not PLAIN_RANGE[0] <= abs(value) < PLAIN_RANGE[1]:
        return f"{value:.{digits - 1}e}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def brief(value: float, digits: int = 3) -> str:
    """For an axis: no trailing zeros, and k or M for large numbers."""
    size, suffix = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k") if abs(value) >= 1e4 else (1, "")
    return f"{float(f'{value / size + 0.0:.{digits}g}'):.12g}{suffix}"


def signed(change: float) -> str:
    return "+" * (change > 0) + number(change, 2)


def percent(share: float | None) -> str:
    return NOTHING if share is None or not math.isfinite(share) else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def loss_name(loss: str) -> str:
    """As within a sentence."""
    return METRICS[loss] if loss in ("auc", "gini") else METRICS[loss].lower()


@dataclass(frozen=True)
class Words:
    """What a spec's quantities are called."""

    outcome: str
    weight: str
    effect: str
    multiplies: bool
    """Effects are shown as exp(coefficient)."""

    @classmethod
    def of(cls, spec: Spec) -> "Words":
        data, model = spec.data, spec.model
        target = data.target if data.positive is None else f"{data.target} = {data.positive}"
        multiplies = model.family != "gaussian" or model.target_transform is not None
        return cls(
            f"{target} per unit of {data.exposure}" if data.exposure else target,
            "weight" if data.weight else "exposure" if data.exposure else "rows",
            "Odds ratio" if model.family == "binomial" else "Relativity" if multiplies else "Effect",
            multiplies,
        )
