"""The Tweedie family: amounts that are often 0, whose variance goes with the mean to a power between 1 and 2."""

import numpy as np

from enetcli.arrays import Floats
from enetcli.glm.family import Family, Parameter
from enetcli.glm.link import Derivatives
from enetcli.packs import exp, inlined


@inlined
def with_log_link(y: Floats, eta: Floats, power: float) -> Derivatives:
    low, high = power - 1.0, 2.0 - power
    actual, expected = y * exp(-low * eta), exp(high * eta)
    return actual * (1.0 / low) + expected * (1.0 / high), expected - actual, low * actual + high * expected


def log_density(y: Floats, mean: Floats, units: Floats, power: float, dispersion: float) -> Floats:
    """A Poisson number of gamma amounts. Their series is Wright's function; see Dunn and Smyth (2005)."""
    from scipy.special import log_wright_bessel

    claims = units * mean ** (2 - power) / (dispersion * (2 - power))
    shape, scale = (2 - power) / (power - 1), dispersion / units * (power - 1) * mean ** (power - 1)
    density, paid = -claims - y / scale, y > 0
    density[paid] += log_wright_bessel(shape, 0, claims[paid] * (y / scale)[paid] ** shape) - np.log(y[paid])
    return density


POWERS = tuple(twentieths / 20 for twentieths in range(21, 40))
FAMILY = Family(
    "tweedie",
    "Tweedie",
    {"log": with_log_link},
    Parameter("power", 1.5, POWERS, log_density, has_dispersion=True, above=1, below=2),
    lowest=0,
    allows_lowest=True,
    measures="total",
    demand="a tweedie target cannot be negative",
    needs_balance=True,
)
