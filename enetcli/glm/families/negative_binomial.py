"""The negative binomial family: counts whose variance is mean + mean^2 / theta."""

import numpy as np

from enetcli.arrays import Floats
from enetcli.glm.family import Family, Parameter
from enetcli.glm.link import Derivatives
from enetcli.packs import exp, inlined, log1p


@inlined
def with_log_link(y: Floats, eta: Floats, theta: float) -> Derivatives:
    mean = exp(eta)
    mean_to_variance = theta / (theta + mean)
    loss = (y + theta) * log1p(mean * (1.0 / theta)) - y * eta
    return loss, (mean - y) * mean_to_variance, (y + theta) * (1.0 - mean_to_variance) * mean_to_variance


def log_density(y: Floats, mean: Floats, units: Floats, theta: float, dispersion: float) -> Floats:
    """That of the total over the units, each of which is a negative binomial count of its own."""
    from scipy.special import gammaln, xlogy

    count, size = y * units, theta * units
    ways = gammaln(count + size) - gammaln(size) - gammaln(count + 1)
    return np.asarray(ways - size * np.log1p(mean / theta) + xlogy(count, mean / (mean + theta)))


THETAS = tuple(
    float(f"{digits}e{decade}") for decade in range(-2, 3) for digits in (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
)
FAMILY = Family(
    "negative_binomial",
    "negative binomial",
    {"log": with_log_link},
    Parameter("theta", 2, THETAS, log_density, has_dispersion=False, above=0),
    lowest=0,
    allows_lowest=True,
    measures="count",
    demand="a negative_binomial target cannot be negative",
    needs_balance=True,
)
