"""The negative binomial family: counts whose variance is mean + mean^2 / theta."""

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


FAMILY = Family(
    "negative_binomial",
    "negative binomial",
    {"log": with_log_link},
    Parameter("theta", example=2, above=0),
    lowest=0,
    allows_lowest=True,
    measures="count",
    demand="a negative_binomial target cannot be negative",
    needs_balance=True,
)
