"""Proposes the family and the exposure, from the target's values."""

from collections.abc import Container, Sequence

import numpy as np

from enetcli.arrays import Bools, Floats
from enetcli.drafting.columns import Column, skewness
from enetcli.drafting.draft import Draft
from enetcli.errors import InputError

EXPOSURE_NAMES = r"expo(s\w*)?|exp\w*days|^(policy|car|vehicle|earned) years$|time at risk|jahreseinheiten"
DURATION_NAMES = r"^(years|duration)$"
"""These can name a rating factor too, so they count only for a column of fractions."""
WEIGHT_NAMES = r"\w*weights?|\w*wg?h?t|^w$|gewicht\w*|poids|ipw"
SAMPLING_WEIGHT_NAMES = (
    r"(sampl\w*|survey|case|obs\w*|row|design|prob\w*|freq\w*|[pf]) ?(weights?|wg?t)|ipw|expansion factor"
)
COUNT_NAMES = r"counts?|cnt|n|nb\w*|num\w*|n?claims|freq\w*"
EVENT_LABELS = ("1", "true", "yes", "y", "ja", "oui")
TYPICAL_COUNT = 5
"""Whole numbers whose median, zeros aside, is above this are amounts, unless their name says otherwise."""
MANY_ZEROS = 0.2
SKEWED = 1.0
TWEEDIE_POWER = 1.5


def _could_be_exposure(column: Column) -> bool:
    values = column.values
    return column.reading.kind == "number" and len(values) > 0 and values[0] >= 0 and 0 < values[-1] < np.inf


def find_exposure(columns: Sequence[Column]) -> Column | None:
    for column in filter(_could_be_exposure, columns):
        if column.is_named(EXPOSURE_NAMES) or (column.is_named(DURATION_NAMES) and not column.is_whole):
            return column
    return None


def find_weight(columns: Sequence[Column], leaks: Container[str]) -> Column | None:
    """Return a sampling weight. A bare "weight" is one only if it follows the target, since it may be a vehicle's."""
    for column in filter(_could_be_exposure, columns):
        is_named = column.is_named(SAMPLING_WEIGHT_NAMES) or (column.name in leaks and column.is_named(WEIGHT_NAMES))
        if is_named and not column.gaps:
            return column
    return None


def _event(draft: Draft, target: Column) -> Floats:
    """Return the target as numbers, with the event as 1 if it has two labels."""
    values, counts = target.value_counts
    labels = [target.label(value) for value in values[:5]]
    if len(values) < 2 or target.reading.kind == "date" or (target.is_text and len(values) > 2):
        held = "dates" if target.reading.kind == "date" else ", ".join(map(repr, labels)) or "no values"
        raise InputError(f"The target {target.name!r} holds {held}.\nGive --target numbers that vary, or two labels.")
    if not target.is_text:
        return target.x
    named = [place for place, label in enumerate(labels) if label.casefold() in EVENT_LABELS]
    place = named[0] if named else int(counts.argmin())
    draft.set("data", "positive", labels[place], "the event" + ("" if named else ", taken to be the rarer label"))
    return np.where(target.present, target.x == values[place], np.nan)


def _family(target: Column, y: Floats) -> tuple[str, str]:
    positive, zeros = y[y > 0], float(np.mean(y == 0))
    if y.min() < 0 or not len(positive):
        return "gaussian", "the target is not confined to positive numbers"
    if ((y == 0) | (y == 1)).all():
        return "binomial", "the target has two values"
    if target.is_whole and zeros and (np.median(positive) <= TYPICAL_COUNT or target.is_named(COUNT_NAMES)):
        return "poisson", "the target is a count"
    if zeros >= MANY_ZEROS:
        return "tweedie", f"the target is 0 in {zeros:.0%} of rows, and an amount in the rest"
    if not zeros and skewness(y) > SKEWED:
        return "gamma", "the target is positive, with a long right tail"
    return "gaussian", "the target is neither a count nor a skewed amount"


def propose_response(
    draft: Draft, target: Column, exposure: Column | None, is_given: bool
) -> tuple[Floats, Bools, Column | None]:
    """Return the target as numbers, the rows that the draft's filter keeps, and any exposure that the model takes."""
    draft.set("data", "target", target.name)
    y, kept = _event(draft, target), target.present
    if target.gaps:
        draft.filters.append(({"column": target.name, "missing": False}, f"{target.gaps:,} rows have no target"))
    if exposure and is_given:
        if not _could_be_exposure(exposure):
            raise InputError(f"--exposure is {exposure.name!r}, which must hold finite numbers, 0 or more.")
        kept = kept & (exposure.x > 0)
    if not kept.any() or not np.isfinite(y[kept]).all():
        raise InputError(f"The target {target.name!r} has an infinite value, or no value to fit.\nCorrect the data.")
    family, reason = _family(target, y[kept])
    if exposure and family == "binomial" and not target.is_text and (is_given or target.is_named(COUNT_NAMES)):
        family, reason = "poisson", "the target counts events over an exposure"
    draft.set("model", "family", family, reason)
    if family == "tweedie":
        draft.set("model", "power", TWEEDIE_POWER, "between Poisson (1) and gamma (2)")
    if exposure is None or not (is_given or family in ("poisson", "tweedie")):
        return y, kept, None
    draft.set("data", "exposure", exposure.name, f"fits {target.name} / {exposure.name}, weighted by {exposure.name}")
    if (is_empty := ~(exposure.x > 0) & target.present).any():
        lost = int(np.count_nonzero(y[is_empty]))
        reason = f"{is_empty.sum():,} rows have no exposure" + (
            f"; {lost:,} of them have a target above 0" if lost else ""
        )
        draft.filters.append(({"column": exposure.name, "above": 0}, reason))
    return y, kept & ~is_empty, exposure
