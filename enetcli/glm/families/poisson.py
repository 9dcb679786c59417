"""The Poisson family: counts whose variance is their mean."""

from enetcli.arrays import Floats
from enetcli.glm.family import Family
from enetcli.glm.link import Derivatives
from enetcli.packs import exp, inlined


@inlined
def with_log_link(y: Floats, eta: Floats, parameter: float) -> Derivatives:
    mean = exp(eta)
    return mean - y * eta, mean - y, mean


FAMILY = Family(
    "poisson",
    "Poisson",
    {"log": with_log_link},
    lowest=0,
    allows_lowest=True,
    measures="count",
    demand="a poisson target cannot be negative",
)
