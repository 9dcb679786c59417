"""Weighted means and spreads of model columns on each training set, without building the columns.

A training set's figures are combined from those of its own folds and never by subtraction, so no value in a
validation row can change even their last bit. A column is constant when its least and greatest values are equal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from enetcli.arrays import Bools, Floats
from enetcli.recipe.encodings import Linear, Spline
from enetcli.recipe.frame import Coded
from enetcli.recipe.tally import Rows, distinct_rows
from enetcli.recipe.terms import Term

CACHED_CELLS = 1 << 16


@dataclass(frozen=True)
class Moments:
    """Of the values that are not missing. Each array is [..., columns]."""

    weight: Floats
    mean: Floats
    squares: Floats
    """The weighted sum of squared distances from the mean."""
    low: Floats
    high: Floats

    @classmethod
    def of(cls, x: Floats, weight: Floats) -> "Moments":
        """x is [columns, rows]."""
        low, high = x.min(axis=1, initial=np.inf), x.max(axis=1, initial=-np.inf)
        total, gaps = np.full(len(x), weight.sum()), np.flatnonzero(np.isnan(low))
        if len(gaps):
            is_known, x = ~np.isnan(x[gaps]), x.copy()
            low[gaps], high[gaps] = (
                np.fmin.reduce(x[gaps], 1, initial=np.inf),
                np.fmax.reduce(x[gaps], 1, initial=-np.inf),
            )
            total[gaps], x[gaps] = (is_known * weight).sum(axis=1), np.where(is_known, x[gaps], 0)
        mean = np.einsum("ji,i->j", x, weight) / np.where(total > 0, total, 1)
        distance = x - mean[:, None]
        if len(gaps):
            distance[gaps] *= is_known
        return cls(total, mean, np.einsum("ji,ji,i->j", distance, distance, weight), low, high)

    @classmethod
    def point(cls, value: Floats, weight: Floats) -> "Moments":
        return cls(weight, value, 0 * value, np.where(weight > 0, value, np.inf), np.where(weight > 0, value, -np.inf))

    @classmethod
    def stack(cls, items: Sequence["Moments"]) -> "Moments":
        return cls(*map(np.stack, zip(*(vars(item).values() for item in items), strict=True)))

    @classmethod
    def beside(cls, items: Sequence["Moments"]) -> "Moments":
        return cls(
            *(np.concatenate(arrays, -1) for arrays in zip(*(vars(item).values() for item in items), strict=True))
        )

    def __getitem__(self, index: Any) -> "Moments":
        return Moments(*(array[index] for array in vars(self).values()))

    def merged(self) -> "Moments":
        """Over the first axis."""
        weight = self.weight.sum(axis=0)
        mean = (self.weight * self.mean).sum(axis=0) / np.where(weight > 0, weight, 1)
        squares = (self.squares + self.weight * (self.mean - mean) ** 2).sum(axis=0)
        return Moments(weight, mean, squares, self.low.min(axis=0), self.high.max(axis=0))

    @property
    def spread(self) -> Floats:
        """The standard deviation: exactly 0 for a constant column."""
        return np.where(self.low < self.high, np.sqrt(self.squares / np.where(self.weight > 0, self.weight, 1)), 0.0)


def by_group(x: Floats, rows: Rows, groups: int, prepare: Callable[[Floats], Floats] = lambda x: x) -> Moments:
    """[groups, columns] for the columns of x, once prepared."""
    group = np.where(rows.weight > 0, rows.group, groups).astype(np.min_scalar_type(groups))
    order = np.argsort(group, kind="stable")
    ends = np.concatenate([[0], np.cumsum(np.bincount(group, minlength=groups))]).tolist()
    weight, step = rows.weight.take(order), max(1, CACHED_CELLS * groups // max(1, len(order)))
    batches = []
    for first in range(0, max(1, len(x)), step):
        batch = x[first : first + step]
        spans = [slice(ends[k], ends[k + 1]) for k in range(groups)]
        batches.append(Moments.stack([Moments.of(prepare(batch.take(order[span], 1)), weight[span]) for span in spans]))
    return Moments.beside(batches)


def _column_moments(term: Term, columns: Sequence[Coded], weight: Floats) -> Moments:
    """Of all the term's columns, from the few that are nonzero in each row."""
    index, value = term.basis(columns)
    value = np.ones(index.shape) if value is None else value
    padded, place = [size + 1 for size in term.shape], index.ravel()
    weights, size = np.broadcast_to(weight[:, None], index.shape).ravel(), int(np.prod(padded))
    # Sums about a typical value keep their digits when the values are large and close together.
    pivot = float(value[0, 0]) if index.shape[1] == 1 and len(index) else 0.0
    distance = value.ravel() - pivot
    sums: list[Any] = [
        np.bincount(place, part, size) for part in (None, weights, weights * distance, weights * distance**2)
    ]
    low, high = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(low, place, value.ravel())
    np.maximum.at(high, place, value.ravel())

    def per_column(cells: Floats, combine: np.ufunc) -> Floats:
        table = cells.reshape(padded)[tuple(map(slice, term.shape))]
        for axis in term.step_axes:
            table = np.flip(combine.accumulate(np.flip(table, axis), axis), axis)
        return table.ravel()

    count, mass, first, second = (per_column(cells, np.add) for cells in sums)
    shift = first / np.where(mass > 0, mass, 1)
    squares = np.maximum(second - first * shift, 0)
    nonzero = Moments(mass, pivot + shift, squares, per_column(low, np.minimum), per_column(high, np.maximum))
    zero = Moments.point(0 * mass, np.where(count < len(index), np.maximum(weight.sum() - mass, 1e-300), 0))
    return Moments.stack([nonzero, zero]).merged()


def term_moments(rows: Rows, terms: Sequence[Term], included: Bools) -> list[Moments]:
    """One declared term, as each training set has learned it, over that set's rows in this piece."""
    columns = [rows.frame.column(encoding.column) for encoding in terms[0].encodings]
    codes = [np.arange(len(rows.weight)) if column.codes is None else column.codes for column in columns]
    if any(column.codes is None for column in columns):
        weight, group = rows.weight, rows.group
    else:
        weight, (group, *codes) = distinct_rows(rows.group, rows.weight, codes, [len(c.values) for c in columns])
    found = []
    for term, groups in zip(terms, included, strict=True):
        chosen = np.flatnonzero(groups[group] & (weight > 0))
        training = [Coded(code[chosen], column.values) for code, column in zip(codes, columns, strict=True)]
        found.append(_column_moments(term, training, weight[chosen]))
    return found


def cell_weights(rows: Rows, term: Term) -> Floats | None:
    """The weight in each cell of a term of indicators, indexed like its basis."""
    if any(isinstance(encoding, Linear | Spline) for encoding in term.encodings):
        return None
    index, _ = term.basis([rows.frame.column(encoding.column) for encoding in term.encodings])
    padded = [size + 1 for size in term.shape]
    return np.bincount(index[:, 0], rows.weight, int(np.prod(padded))).reshape(padded).astype(float)
