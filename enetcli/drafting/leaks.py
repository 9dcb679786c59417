"""Finds the columns that look derived from the target, by their values and by their names."""

from collections.abc import Sequence

import numpy as np

from enetcli.arrays import Bools, Floats
from enetcli.drafting.columns import Column

OUTCOME_NAMES = r"n?claims?|claim\w+|clm\w*|loss(es)?|paid|incurred|severity|frequency|sinistres?|schaden\w*|schaeden"
HISTORY_NAMES = (
    r"prior\w*|prev\w*|past\w*|hist\w*|last|lag\w*|since|free|no claims?|bonus|discount|old\w*|earlier|before|vor\w*"
    r"|\d+ (y|yrs?|years?)"
)
"""What was known before the period began is a fair predictor."""
EVIDENCE_ROWS = 200_000
NEAR_PERFECT = 0.99
STRONG, MODERATE = 0.6, 0.3
SURE = 3
"""Standard errors."""
ENOUGH_ROWS = 30
"""Of each kind, before agreement between a column and the event is more than chance."""
ROWS_PER_LEVEL = 5
MOSTLY_ZERO = 0.7
STEM = 5
CENT_ROUNDING = 1e-4


def _ranks(x: Floats) -> Floats:
    """Return ranks in which ties share their mean rank, and a missing value ranks last."""
    _, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - (counts - 1) / 2)[codes]
    return ranks


def _correlation(x: Floats, y: Floats) -> float:
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / (np.sqrt((x @ x) * (y @ y)) or np.inf))


def _marks_events(x: Floats, is_event: Bools) -> bool:
    """Whether the column leaves its usual value (0, missing, "none") only with an event, or with every event."""
    values, counts = np.unique(x[~is_event], return_counts=True)
    usual = values[counts.argmax()]
    is_active = ~np.isnan(x) if np.isnan(usual) else x != usual
    both = (is_active & is_event).sum()
    if both < ENOUGH_ROWS:
        return False
    if both >= NEAR_PERFECT * is_active.sum() and is_event.mean() < 0.5:
        return True
    is_close = _correlation(is_active.astype(float), is_event.astype(float)) >= STRONG
    return is_close and bool(both >= NEAR_PERFECT * min(is_active.sum(), is_event.sum()))


def _evidence(column: Column, x: Floats, orders: Sequence[Floats], is_event: Bools) -> str | None:
    """Say how a column gives the target away, if it does. `orders` are the ranks of the target and of its rate."""
    has_both = min(is_event.sum(), (~is_event).sum()) >= ENOUGH_ROWS
    if has_both and _marks_events(x, is_event):
        return "its values show which rows have a target other than 0"
    ranks = _ranks(x)
    if column.is_text:
        codes = np.unique(x, return_inverse=True)[1]
        means = np.bincount(codes, orders[0]) / np.bincount(codes)
        is_telling = len(x) >= ROWS_PER_LEVEL * len(means) and _correlation(means[codes], orders[0]) >= NEAR_PERFECT
        return "its levels all but give the target" if is_telling else None
    if (closest := max(abs(_correlation(ranks, order)) for order in orders)) >= NEAR_PERFECT:
        return f"its rank correlation with the target is {closest:.3f}"
    # Twice the area under the ROC curve, less 1.
    if has_both and 2 * abs(ranks[is_event].mean() - ranks[~is_event].mean()) >= NEAR_PERFECT * len(x):
        return "it all but separates the rows whose target is 0 from the rest"
    return None


def _often_equal(x: Floats, y: Floats) -> bool:
    """Return whether x equals y in most rows, and at too many different values for chance."""
    is_equal = np.abs(x - y) <= CENT_ROUNDING * np.abs(y)
    return bool(is_equal.mean() >= STRONG) and len(np.unique(y[is_equal])) >= ENOUGH_ROWS


def _arithmetic(numbers: dict[str, Floats], y: Floats) -> dict[str, str]:
    """Find columns that mostly equal the target, as a total beside an average does, and counts that give the rest."""
    copies = [name for name, x in numbers.items() if _often_equal(x, y)]
    reasons = dict.fromkeys(copies, "it equals the target in most rows")
    for copy in copies:
        differs = np.abs(numbers[copy] - y) > CENT_ROUNDING * np.abs(y)
        total, target = numbers[copy][differs], y[differs]
        for name, x in numbers.items() if differs.any() else ():
            if _often_equal(x[differs] * target, total) or _often_equal(x[differs] * total, target):
                reasons.setdefault(name, f"with {copy}, it gives the target")
    return reasons


def _may_be_history(x: Floats, is_event: Bools, exposure: Floats | None) -> bool:
    """Return whether a count or an amount behaves as one from before the period would.

    An outcome of the same period comes mostly with the target's events, or grows with the time on cover.
    """
    is_active = np.nan_to_num(x) != 0
    if min(is_active.sum(), (~is_active).sum(), is_event.sum(), (~is_event).sum()) < ENOUGH_ROWS:
        return False
    if exposure is not None and _correlation(is_active.astype(float), exposure) * np.sqrt(len(x)) > SURE:
        return False
    return abs(_correlation(is_active.astype(float), is_event.astype(float))) < MODERATE


def _name_reason(column: Column, target: Column, leaks: Sequence[str], has_zeros: bool) -> str | None:
    if column.is_named(HISTORY_NAMES):
        return None
    if column.is_named(OUTCOME_NAMES) and target.is_named(OUTCOME_NAMES):
        return "its name says that it is an outcome too"
    if len(target.name) >= STEM and target.words and column.is_named(" ".join(target.words)):
        return "its name holds the target's"
    if has_zeros and not column.is_text and np.mean(~column.present | (column.x == 0)) >= MOSTLY_ZERO:
        for name in (target.name, *leaks):
            if len(name) >= STEM and name[:STEM].casefold() == column.name[:STEM].casefold():
                return f"it is named like {name} and is mostly 0, so it may be another outcome"
    return None


def find_leaks(
    columns: Sequence[Column], target: Column, y: Floats, exposure: Column | None, development: Bools
) -> tuple[dict[str, str], list[str]]:
    """Return the columns that look derived from the target, with reasons; and those accused only by their names."""
    rows = np.flatnonzero(development)
    if len(rows) > EVIDENCE_ROWS:
        rows = np.random.default_rng(0).choice(rows, EVIDENCE_ROWS, replace=False)
    if not len(rows):
        return {}, []
    y = y[rows]
    orders, is_event = [_ranks(y), *([_ranks(y / exposure.x[rows])] if exposure else [])], y != 0
    if len(np.unique(y)) == 2:
        is_event = y == y.max()
    reasons = {column.name: why for column in columns if (why := _evidence(column, column.x[rows], orders, is_event))}
    reasons |= _arithmetic({column.name: column.x[rows] for column in columns if not column.is_text}, y)
    shown, has_zeros = list(reasons), bool(np.mean(y == 0) >= MOSTLY_ZERO)
    named = {column.name: why for column in columns if (why := _name_reason(column, target, shown, has_zeros))}
    cover = exposure.x[rows] if exposure else None
    suspects = (column for column in columns if column.name in named.keys() - reasons.keys() and not column.is_text)
    doubts = [column.name for column in suspects if _may_be_history(column.x[rows], is_event, cover)]
    leaks = {name: why for name, why in (named | reasons).items() if name not in doubts}
    return {name: f"looks derived from the target: {why}" for name, why in leaks.items()}, doubts
