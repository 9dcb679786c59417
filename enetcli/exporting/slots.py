"""A column's values, parted into slots within which every encoding of it is a constant or a polynomial.

Filling, clipping, pooling and B-splines all vanish here: a slot is a plain test on the value as the data holds it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from enetcli.arrays import Floats, Ints
from enetcli.recipe.encodings import (
    MISSING,
    OTHER,
    Encoding,
    Flag,
    Levels,
    Linear,
    Preparation,
    Spline,
    Steps,
    Values,
    in_order,
    number_label,
)

UNSEEN = "(unseen)"
Nature = Literal["labels", "values", "bands"]


class Floor(NamedTuple):
    """Where a transform's domain begins."""

    edge: float
    is_excluded: bool


NO_FLOOR = Floor(-math.inf, False)
FLOORS = {"log": Floor(0.0, True), "log1p": Floor(-1.0, True), "sqrt": Floor(0.0, False)}


@dataclass(frozen=True)
class Slot:
    match: Literal["level", "value", "band", "missing", "other"]
    """A label; the number `low`; low <= x < high; no value; or any value that no other slot takes."""
    name: str = ""
    low: float = -math.inf
    high: float = math.inf

    @property
    def label(self) -> str:
        if self.match != "band":
            return self.name
        return f"{'(' if self.low == -math.inf else '['}{number_label(self.low)}, {number_label(self.high)})"

    @property
    def member(self) -> float:
        """A number that lies in the slot. Any unlisted number would stand for `other`, and infinity is never listed."""
        if self.match in ("missing", "other"):
            return math.nan if self.match == "missing" else math.inf
        return self.low if self.low > -math.inf else math.nextafter(self.high, -math.inf)


class Shape(NamedTuple):
    """(transform(x) - origin) ^ power"""

    power: int = 0
    transform: str | None = None
    origin: float = 0.0


CONSTANT = Shape()
Expansion = list[tuple[Shape, Ints, Floats]]
"""An encoding within one slot: for each shape, the places of the cells that it draws on, and their multipliers."""


def nature(encoding: Encoding) -> Nature:
    if not isinstance(encoding, Levels) or encoding.breaks is not None:
        return "bands"
    return "labels" if encoding.preparation is None else "values"


def _preparation(encoding: Encoding) -> Preparation:
    return (None if isinstance(encoding, Flag) else encoding.preparation) or Preparation()


def _clip(encoding: Encoding) -> tuple[float, float]:
    low, high = _preparation(encoding).clip or (None, None)
    return -math.inf if low is None else low, math.inf if high is None else high


def floor_of(encodings: Sequence[Encoding]) -> Floor:
    """Values below this have no price: a transform cannot take them, and no clip lifts them."""
    floors = [NO_FLOOR]
    for encoding in encodings:
        floor = FLOORS.get(_preparation(encoding).transform or "", NO_FLOOR)
        if (_clip(encoding)[0], False) < floor:
            floors.append(floor)
    return max(floors)


def _cuts(encoding: Encoding) -> list[float]:
    low, high = _clip(encoding)
    if isinstance(encoding, Linear):
        return [low, high]
    own = () if isinstance(encoding, Flag) else encoding.knots if isinstance(encoding, Spline) else encoding.breaks
    return [cut for cut in own or () if low < cut <= high or (cut == low and isinstance(encoding, Spline))]


def _known(encodings: Sequence[Encoding]) -> list[str]:
    owners = [encoding for encoding in encodings if isinstance(encoding, Levels)]
    names = {name for own in owners for name in (*own.levels, own.reference, *own.pooled) if name is not None}
    return in_order(list(names - {MISSING, OTHER}))


def slots_of(encodings: Sequence[Encoding]) -> list[Slot]:
    """For encodings of one column and one nature. There is no slot for a value that has no price."""
    kind, missing = nature(encodings[0]), [Slot("missing", MISSING)]
    other = Slot("other", OTHER if any(isinstance(own, Levels) and own.pooled for own in encodings) else UNSEEN)
    if kind == "labels":
        return [*(Slot("level", name) for name in _known(encodings)), *missing, other]
    if any(_preparation(own).fill is None for own in encodings if not isinstance(own, Flag)):
        missing = []
    edge = floor_of(encodings).edge
    if kind == "bands":
        cuts = {cut for encoding in encodings for cut in _cuts(encoding) if cut > edge}
        return [*(Slot("band", "", *ends) for ends in pairwise(sorted({edge, *cuts, math.inf}))), *missing]
    low, high = _clip(encodings[0])
    values = [Slot("value", name, float(name), float(name)) for name in _known(encodings) if float(name) < high]
    below, above = [Slot("band", "", edge, low)] * (low > edge), [Slot("band", "", high)] * (high < math.inf)
    return [*below, *values, *above, *missing, other]


def _members(encoding: Encoding, slots: Sequence[Slot]) -> tuple[Encoding, Values]:
    """A value from each slot, and the encoding to apply to them."""
    if nature(encoding) == "labels":
        return encoding, [OTHER if slot.match == "other" else slot.name for slot in slots]
    x = np.array([slot.member for slot in slots])
    if not isinstance(encoding, Levels) or encoding.breaks is not None:
        return encoding, x
    codes, names = encoding.names(x)
    as_labels = Levels(encoding.column, None, None, encoding.levels, encoding.reference, encoding.pooled)
    return as_labels, [OTHER if slot.match == "other" else names[code] for slot, code in zip(slots, codes, strict=True)]


def _cubic(spline: Spline, start: float) -> Expansion:
    """The Taylor expansion, about the slot's start, of the four B-splines that are not zero in it."""
    from scipy.interpolate import BSpline

    degree, preparation = spline.degree, spline.preparation
    knots = np.pad(preparation.transformed(np.array(spline.knots)), degree, mode="edge")
    first = int(np.searchsorted(spline.knots, start, side="right")) - 1
    origin = float(preparation.transformed(np.array([start]))[0])
    local = BSpline(knots[first : first + 2 * degree + 2], np.eye(degree + 1), degree)
    return [
        (
            Shape(power, preparation.transform, origin) if power else CONSTANT,
            np.arange(first, first + degree + 1),
            local(origin, nu=power) / math.factorial(power),
        )
        for power in range(degree + 1)
    ]


def expansions(encoding: Encoding, slots: Sequence[Slot]) -> list[Expansion]:
    own, members = _members(encoding, slots)
    places, values = own.basis(members)
    low, high = (encoding.knots[0], encoding.knots[-1]) if isinstance(encoding, Spline) else _clip(encoding)
    found = []
    for k, slot in enumerate(slots):
        varies = slot.match == "band" and low <= slot.low and slot.high <= high
        if varies and isinstance(encoding, Spline):
            found.append(_cubic(encoding, slot.low))
        elif varies and isinstance(encoding, Linear):
            found.append([(Shape(1, encoding.preparation.transform), places[k], np.ones(1))])
        else:
            found.append([(CONSTANT, places[k], np.ones(1) if values is None else values[k])])
    return found


def claimed_cells(encoding: Encoding, slots: Sequence[Slot]) -> list[int | None]:
    """The cell whose weight each slot's rows are in; None for a slot that only borrows another's coefficient."""
    own, members = _members(encoding, slots)
    cells: list[int | None] = own.basis(members)[0][:, 0].tolist()
    borrows = [slot.match == "missing" and nature(encoding) != "labels" for slot in slots]
    if isinstance(own, Levels):
        (codes, names), counted, low = own.names(members), {*own.levels, own.reference}, _clip(encoding)[0]
        borrows = [
            is_filled or names[code] not in counted or (nature(encoding) == "values" and slot.low < slot.high <= low)
            for is_filled, code, slot in zip(borrows, codes, slots, strict=True)
        ]
    return [None if is_borrowed else cell for cell, is_borrowed in zip(cells, borrows, strict=True)]


def has_steps(encodings: Sequence[Encoding]) -> bool:
    return any(isinstance(encoding, Steps) for encoding in encodings)
