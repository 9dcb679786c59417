"""The binomial family: an event, or the share of trials that had one. Each of its links holds its own formula."""

from enetcli.glm.family import Family
from enetcli.glm.links import LINKS

_DEFAULT_FIRST = sorted(LINKS.values(), key=lambda link: link.name != "logit")

FAMILY = Family(
    "binomial",
    "binomial",
    {link.name: link.binomial_formula for link in _DEFAULT_FIRST if link.binomial_formula},
    lowest=0,
    allows_lowest=True,
    highest=1,
    measures="chance",
    demand="a binomial target must be 0 or 1, or a number of events up to the exposure",
    remedy="Set data.positive to the event's label, or data.exposure to the number of trials.",
)
