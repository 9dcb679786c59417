"""The weight of each distinct value of a column in each fold. Any training set's statistics are sums over these."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from enetcli.arrays import Bools, Floats, Ints
from enetcli.recipe.encodings import Values
from enetcli.recipe.frame import Coded, Frame, code_numbers
from enetcli.workers import Workers

MANY_VALUES = 1 << 16
"""Beyond this many in a piece of a large file, values are lumped, so that no one process holds them all."""
WEIGHT_ROUNDING = 1e-11
"""Sums of weights that differ by less than this share of the total are equal."""


@dataclass(frozen=True)
class Rows:
    """A piece of the development rows, as learning sees it."""

    frame: Frame
    y: Floats
    weight: Floats
    offset: Floats
    group: Ints
    """The row's fold."""


def distinct_rows(
    group: Ints, weight: Floats, codes: Sequence[Ints], sizes: Sequence[int]
) -> tuple[Floats, list[Ints]]:
    """The total weight of each (group, codes...) that has any, in sorted order, and those groups and codes."""
    key = group.astype(np.int64)
    for column, size in zip(codes, sizes, strict=True):
        key *= size
        key += column
    if key.max(initial=0) > 4 * len(key):
        keys, key = np.unique(key, return_inverse=True)
        totals = np.bincount(key, weight)
    else:
        totals = np.bincount(key, weight)
        keys = np.arange(len(totals))
    found, rest = [], keys[totals > 0]
    for size in reversed(sizes):
        rest, column = np.divmod(rest, max(size, 1))
        found.append(column)
    return totals[totals > 0].astype(float, copy=False), [rest, *reversed(found)]


@dataclass(frozen=True)
class Tally:
    values: Values
    """Sorted. Some may occur only in rows of no weight."""
    group: Ints
    code: Ints
    weight: Floats

    @classmethod
    def of(cls, column: Coded, group: Ints, weight: Floats) -> "Tally":
        if column.codes is None:
            column = code_numbers(np.asarray(column.values))
        assert column.codes is not None
        totals, (group, code) = distinct_rows(group, weight, [column.codes], [len(column.values)])
        return cls(column.values, group, code, totals)

    def __add__(self, other: "Tally") -> "Tally":
        values: Values
        if isinstance(self.values, list):
            place = {label: k for k, label in enumerate(sorted({*self.values, *map(str, other.values)}))}
            values, places = list(place), np.array([place[label] for label in (*self.values, *other.values)], np.int64)
        else:
            values, places = np.unique(np.concatenate([self.values, other.values]), return_inverse=True)
        codes = places[np.concatenate([self.code, len(self.values) + other.code])]
        return Tally.of(
            Coded(codes, values), np.concatenate([self.group, other.group]), np.concatenate([self.weight, other.weight])
        )

    def within(self, included: Bools) -> tuple[Values, Floats]:
        """The values that occur in these groups, and their weights."""
        weights = np.bincount(self.code, self.weight * included[self.group], len(self.values))
        present = np.flatnonzero(weights)
        values = [self.values[k] for k in present.tolist()] if isinstance(self.values, list) else self.values[present]
        return values, weights[present].astype(float, copy=False)


def quantiles(values: Floats, weights: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The inverted CDF of sorted values; and the same but for the next value where a share is met exactly."""
    running = np.cumsum(weights)
    low, high = (
        np.searchsorted(running, (shares + nudge) * running[-1]) for nudge in (-WEIGHT_ROUNDING, WEIGHT_ROUNDING)
    )
    return values[low], values[np.minimum(high, len(values) - 1)]


def _tally(rows: Rows, name: str, limit: float) -> Tally | None:
    tally = Tally.of(rows.frame.column(name), rows.group, rows.weight)
    return tally if len(tally.values) <= limit or isinstance(tally.values, list) else None


def _sample(rows: Rows, name: str, count: int) -> Floats:
    values = np.unique(rows.frame.column(name).values)
    return values[:: len(values) // count + 1]


def _lumped_tally(rows: Rows, name: str, edges: Floats, is_open: Bools) -> Tally:
    """Values in a cell that is not open count as its lower edge."""
    column = rows.frame.column(name)
    x = np.asarray(column.values)
    cell = np.searchsorted(edges, x, side="right") - 1
    lumped = np.where(is_open[cell] | np.isnan(x), x, edges[cell])
    return Tally.of(Coded(None, column.per_row(lumped)), rows.group, rows.weight)


def _total(tallies: Iterable[Tally | None]) -> Tally | None:
    total = None
    for tally in tallies:
        if tally is None:
            return None
        total = tally if total is None else total + tally
    return total


def tally_columns(
    workers: Workers, pieces: list[Rows], names: Sequence[str], landmarks: Callable[[str, Tally], Floats]
) -> dict[str, Tally]:
    """A tally for each column that is exact around the `landmarks`: the values that learning picks from it."""
    limit = MANY_VALUES if len(pieces) > 1 else np.inf
    found = workers.stream(_tally, ((piece, name, limit) for name in names for piece in pieces))
    tallies = {}
    for name in names:
        own = islice(found, len(pieces))
        tally = _total(own)
        deque(own, maxlen=0)
        if tally is None:
            samples = workers.map(_sample, [(piece, name, MANY_VALUES // len(pieces) + 1) for piece in pieces])
            edges = np.unique(np.concatenate([[-np.inf], *samples]))
            is_open, needed = np.zeros(len(edges), bool), np.zeros(0, np.int64)
            while tally is None or not is_open[needed].all():
                is_open[needed] = True
                tally = _total(
                    workers.stream(_lumped_tally, [(piece, name, edges, is_open.copy()) for piece in pieces])
                )
                assert tally is not None
                needed = np.searchsorted(edges, landmarks(name, tally), side="right") - 1
        tallies[name] = tally
    return tallies
