"""What was learned about a column, and how it turns values into model columns.

An encoding has `width` columns. `basis(values)` gives each value's nonzero columns as two [values, k] arrays: their
numbers, where `width` stands for none, and their values, or None if all are 1. Steps answer with the band that a value
lies in, and are `cumulative`: column j is the sum of the bands from j on.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np

from enetcli.arrays import Bools, Floats, Ints

MISSING, OTHER = "(missing)", "(other)"
TRANSFORMS = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}
Values = Floats | list[str]
Sparse = tuple[Ints, Floats | None]


def number_label(value: float) -> str:
    return MISSING if math.isnan(value) else repr(float(value) + 0.0).removesuffix(".0")


def in_order(names: list[str]) -> list[str]:
    """By value if the levels are numbers, and else by code point."""
    try:
        return sorted(names, key=lambda name: (-np.inf if name in (MISSING, OTHER) else float(name), name))
    except ValueError:
        return sorted(names)


def bin_labels(breaks: tuple[float, ...]) -> list[str]:
    edges = ["-inf", *map(number_label, breaks), "inf"]
    return [f"{'(' if low == '-inf' else '['}{low}, {high})" for low, high in pairwise(edges)]


@dataclass(frozen=True)
class Preparation:
    """The steps before a number is encoded, in this order."""

    fill: float | None = None
    clip: tuple[float | None, float | None] | None = None
    transform: str | None = None

    def bounded(self, x: Floats) -> Floats:
        """Filled and clipped: still in the column's own units, which breaks are given in."""
        if self.fill is not None:
            x = np.where(np.isnan(x), self.fill, x)
        return x if self.clip is None or self.clip == (None, None) else np.clip(x, *self.clip)

    @np.errstate(all="ignore")
    def transformed(self, x: Floats) -> Floats:
        return x if self.transform is None else TRANSFORMS[self.transform](x)

    def apply(self, x: Floats) -> Floats:
        return self.transformed(self.bounded(x))


def _numbers(values: Values) -> Floats:
    return np.asarray(values, dtype=np.float64)


@dataclass(frozen=True)
class Linear:
    column: str
    preparation: Preparation
    kind: ClassVar[str] = "linear"
    labels: ClassVar[list[str | None]] = [None]

    def basis(self, values: Values) -> Sparse:
        return np.zeros((len(values), 1), np.int64), self.preparation.apply(_numbers(values))[:, None]


@dataclass(frozen=True)
class Flag:
    """1 where the number was missing."""

    column: str
    kind: ClassVar[str] = "flag"
    labels: ClassVar[list[str | None]] = [MISSING]

    def basis(self, values: Values) -> Sparse:
        return np.where(np.isnan(_numbers(values)), 0, 1)[:, None], None


@dataclass(frozen=True)
class Levels:
    """One indicator for each of `levels`. Values are labels, or numbers if there is a preparation, or bins of them."""

    column: str
    preparation: Preparation | None
    breaks: tuple[float, ...] | None
    levels: tuple[str, ...] = ()
    reference: str | None = None
    pooled: tuple[str, ...] = ()
    """The training levels that make up (other)."""
    kind: ClassVar[str] = "levels"

    @property
    def labels(self) -> list[str | None]:
        return list(self.levels)

    def names(self, values: Values) -> tuple[Ints, list[str]]:
        """Each value's level before pooling, as a code into a list of names."""
        if self.preparation is None:
            return np.arange(len(values)), list(map(str, values))
        x = self.preparation.bounded(_numbers(values))
        if self.breaks is not None:
            return np.searchsorted(self.breaks, x, side="right"), bin_labels(self.breaks)
        distinct, codes = np.unique(x, return_inverse=True)
        return codes, [number_label(value) for value in distinct.tolist()]

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {level: place for place, level in enumerate(self.levels)}
        return places if self.reference is None else places | {self.reference: len(self.levels)}

    def basis(self, values: Values) -> Sparse:
        codes, names = self.names(values)
        places = self._places
        fallback = places.get(OTHER, len(self.levels))
        return np.array([places.get(name, fallback) for name in names], np.int64)[codes][:, None], None

    def unseen(self, values: Values) -> Bools:
        codes, names = self.names(values)
        known = {*self._places, *self.pooled}
        return np.array([name not in known for name in names], bool)[codes]


@dataclass(frozen=True)
class Steps:
    column: str
    preparation: Preparation
    breaks: tuple[float, ...]
    kind: ClassVar[str] = "steps"

    @property
    def labels(self) -> list[str | None]:
        return [f">= {number_label(edge)}" for edge in self.breaks]

    def basis(self, values: Values) -> Sparse:
        passed = np.searchsorted(self.breaks, self.preparation.bounded(_numbers(values)), side="right")
        return ((passed - 1) % (len(self.breaks) + 1))[:, None], None


@dataclass(frozen=True)
class Spline:
    """The full basis of cubic B-splines, on the transformed scale."""

    column: str
    preparation: Preparation
    knots: tuple[float, ...]
    """In the column's own units. The first and last are the training range, beyond which the curve is flat."""
    kind: ClassVar[str] = "spline"
    degree: ClassVar[int] = 3

    @property
    def labels(self) -> list[str | None]:
        return [f"B{j + 1}" for j in range(len(self.knots) + self.degree - 1 if len(self.knots) > 1 else 0)]

    def basis(self, values: Values) -> Sparse:
        return self.basis_of_transformed(self.preparation.apply(_numbers(values)))

    def basis_of_transformed(self, x: Floats) -> Sparse:
        if len(self.knots) < 2 or not len(x):
            return np.zeros((len(x), 1), np.int64), np.zeros((len(x), 1))
        from scipy.interpolate import BSpline

        knots = np.pad(self.preparation.transformed(np.array(self.knots)), self.degree, mode="edge")
        inside = np.fmin(np.fmax(x, knots[0]), knots[-1])
        # With extrapolate, SciPy skips a slow check of the range, which the line above has settled.
        matrix = BSpline.design_matrix(inside, knots, self.degree, extrapolate=True)
        return matrix.indices.reshape(len(x), -1).astype(np.int64), matrix.data.reshape(len(x), -1)


Encoding = Linear | Flag | Levels | Steps | Spline


def width(encoding: Encoding) -> int:
    return len(encoding.labels)
