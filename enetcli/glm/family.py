"""What a family must declare."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from enetcli.arrays import Bools, Floats
from enetcli.glm.link import Formula


class TargetTotals(NamedTuple):
    """Weighted sums over some rows."""

    events: float
    """Of y."""
    non_events: float
    """Of 1 - y, which has a meaning only if y is a probability."""


@dataclass(frozen=True)
class Parameter:
    """A number that a family needs, which becomes a key under the spec's `model`. Its limits are exclusive."""

    key: str
    example: float
    candidates: tuple[float, ...]
    """The values that `auto` chooses among."""
    log_density: Callable[[Floats, Floats, Floats, float, float], Floats]
    """From y and the mean, both per unit; the number of units; the parameter; and the dispersion."""
    has_dispersion: bool
    above: float
    below: float | None = None


@dataclass(frozen=True)
class Family:
    """A distribution for the target: its loss under each link, and the targets that it allows."""

    name: str
    title: str
    """The name as it is written within a sentence."""
    formulas: Mapping[str, Formula]
    """By the name of the link. The first link is the default."""
    parameter: Parameter | None = None
    lowest: float = -math.inf
    allows_lowest: bool = False
    highest: float = math.inf
    demand: str = ""
    """What a target outside those limits is told."""
    remedy: str = "Correct the data, or choose another family."
    remedy_for_lowest: str | None = None
    """Better advice, where some target equals a `lowest` that is not allowed."""
    measures: Literal["size", "count", "total", "chance"] = "size"
    """What it usually models: a claim's size, the number of claims, their total cost, or the chance of an event."""
    is_least_squares: bool = False
    """Whether the loss is half the squared error, whose Hessian never changes."""
    needs_balance: bool = False
    """Whether a fit's predicted total can miss the actual one, as it does under a log link that is not canonical."""

    @property
    def default_link(self) -> str:
        return next(iter(self.formulas))

    @property
    def is_probability(self) -> bool:
        return self.measures == "chance"

    @property
    def has_unreachable_targets(self) -> bool:
        """Whether a target may lie where no finite linear predictor takes the mean, so that a fit can diverge."""
        return self.allows_lowest

    def why_unfittable(self, totals: TargetTotals) -> str | None:
        """Say why no finite intercept fits rows with these totals, to follow the words "the rows"; or return None."""
        if self.lowest == 0 and totals.events == 0:
            return "have no events: the target is 0 in all of them"
        if self.is_probability and totals.non_events == 0:
            return "all have the event, so there is nothing to tell apart"
        return None

    def forbids(self, y: Floats) -> Bools:
        """Return which targets lie outside the family's limits."""
        is_too_low: Bools = y < self.lowest if self.allows_lowest else y <= self.lowest
        return is_too_low | (y > self.highest)
