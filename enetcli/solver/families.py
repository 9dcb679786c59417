"""The families. Each formula is written once, and serves NumPy arrays and the kernels' packs alike."""

from dataclasses import dataclass

import numpy as np

from enetcli.arrays import Floats
from enetcli.solver.native.packs import exp, if_above, inlined, log1p

NAMES = ("gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial")
GAUSSIAN, BINOMIAL, POISSON, GAMMA, TWEEDIE, NEGATIVE_BINOMIAL = range(len(NAMES))


@inlined
def derivatives(family: int, parameter: float, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
    """Half the unit deviance, less a term in y alone, and its first two derivatives in the linear predictor."""
    if family == GAUSSIAN:
        residual = eta - y
        return 0.5 * residual * residual, residual, 0.0 * y + 1.0
    if family == BINOMIAL:
        odds = exp(if_above(eta, 0.0, -eta, eta))  # of the rarer class, so that it cannot overflow
        share = 1.0 / (1.0 + odds)
        loss = if_above(eta, 0.0, eta, 0.0) + log1p(odds) - y * eta
        return loss, if_above(eta, 0.0, share, odds * share) - y, odds * share * share
    if family == GAMMA:
        ratio = y * exp(-eta)
        return ratio + eta, 1.0 - ratio, ratio
    if family == TWEEDIE:
        low, high = parameter - 1.0, 2.0 - parameter
        actual, expected = y * exp(-low * eta), exp(high * eta)
        return actual * (1.0 / low) + expected * (1.0 / high), expected - actual, low * actual + high * expected
    mu = exp(eta)
    if family == POISSON:
        return mu - y * eta, mu - y, mu
    damping = parameter / (parameter + mu)
    loss = (y + parameter) * log1p(mu * (1.0 / parameter)) - y * eta
    return loss, (mu - y) * damping, (y + parameter) * (1.0 - damping) * damping


@dataclass(frozen=True)
class Family:
    name: str
    parameter: float = 0.0
    """Tweedie's power, or the negative binomial's theta."""

    @property
    def code(self) -> int:
        return NAMES.index(self.name)

    @property
    def link_name(self) -> str:
        return {GAUSSIAN: "identity", BINOMIAL: "logit"}.get(self.code, "log")

    @np.errstate(all="ignore")
    def link(self, mu: Floats) -> Floats:
        if self.code == GAUSSIAN:
            return mu
        return np.log(mu / (1 - mu) if self.code == BINOMIAL else mu)

    @np.errstate(all="ignore")
    def mean(self, eta: Floats) -> Floats:
        if self.code == GAUSSIAN:
            return eta
        return 1 / (1 + np.exp(-eta)) if self.code == BINOMIAL else np.exp(eta)

    @np.errstate(all="ignore")
    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        return derivatives(self.code, self.parameter, y, eta)

    def saturated(self, y: Floats) -> Floats:
        """The loss of a perfect prediction. It tends to 0 where that needs an infinite predictor."""
        eta = self.link(y)
        finite = np.isfinite(eta)
        loss = np.zeros_like(y)
        loss[finite] = self.derivatives(y[finite], eta[finite])[0]
        return loss

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (self.derivatives(y, eta)[0] - self.saturated(y))
