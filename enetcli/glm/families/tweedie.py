"""The Tweedie family: amounts that are often 0, whose variance goes with the mean to a power between 1 and 2."""

from enetcli.arrays import Floats
from enetcli.glm.family import Family, Parameter
from enetcli.glm.link import Derivatives
from enetcli.packs import exp, inlined


@inlined
def with_log_link(y: Floats, eta: Floats, power: float) -> Derivatives:
    low, high = power - 1.0, 2.0 - power
    actual, expected = y * exp(-low * eta), exp(high * eta)
    return actual * (1.0 / low) + expected * (1.0 / high), expected - actual, low * actual + high * expected


FAMILY = Family(
    "tweedie",
    "Tweedie",
    {"log": with_log_link},
    Parameter("power", example=1.5, above=1, below=2),
    lowest=0,
    allows_lowest=True,
    measures="total",
    demand="a tweedie target cannot be negative",
    needs_balance=True,
)
