"""Codes one term's rows once for all folds.

A column is cut into *cells*, so finely that every fold's encoding is a polynomial within each: a constant for levels
and steps, a line for a linear factor of an interaction, a cubic for a spline. A row is then a cell and a position t in
it, and the features are (cell, power of t). A fold enters only through the polynomials' coefficients.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from enetcli.arrays import Floats, Ints
from enetcli.recipe.encodings import Encoding, Flag, Levels, Linear, Preparation, Sparse, Spline, Values, width
from enetcli.recipe.frame import Coded, Frame
from enetcli.recipe.terms import Term, crossed

FEW_VALUES = 128
"""A spline on no more values than this gets a cell for each, which is cheaper than four powers."""
NODES = np.array([0.1, 0.35, 0.65, 0.9])
"""Where a cubic is sampled in its cell."""


@dataclass(frozen=True)
class Cutting:
    """One column's cells. Labels are looked up; numbers fall between `cuts`, or in a last interval if missing."""

    cuts: Floats | dict[str, int]
    cell: Ints
    """Of each label or interval. Those that no fold tells apart share a cell."""
    representatives: Values
    degree: int = 0
    preparation: Preparation = field(default_factory=Preparation)
    origin: Floats = field(default_factory=lambda: np.zeros(0))
    slope: Floats = field(default_factory=lambda: np.zeros(0))
    """t = slope * (prepared value - origin), by cell. It is 0 in cells where nothing varies."""

    def locate(self, column: Coded) -> tuple[Ints, Floats | None]:
        """Each row's cell, and its t."""
        if isinstance(self.cuts, dict):
            return column.per_row(self.cell[[self.cuts[str(label)] for label in column.values]]), None
        x = np.asarray(column.values)
        cell = self.cell[np.where(np.isnan(x), len(self.cuts) + 1, np.searchsorted(self.cuts, x, side="right"))]
        if not self.degree:
            return column.per_row(cell), None
        position = np.nan_to_num(self.preparation.apply(x) - self.origin[cell], posinf=0, neginf=0) * self.slope[cell]
        return column.per_row(cell), column.per_row(position)

    def polynomials(self, encoding: Encoding) -> list[Sparse]:
        """For each power of t, its coefficient in each cell, for one fold's encoding."""
        index, value = encoding.basis(self.representatives)
        if not self.degree:
            return [(index, value)]
        assert value is not None
        varies = self.slope > 0
        if isinstance(encoding, Linear):
            constant = np.where(varies, self.origin, np.nan_to_num(value[:, 0]))
            return [(index, constant[:, None]), (index, self.slope[:, None])]
        assert isinstance(encoding, Spline)
        size = width(encoding) + 1
        table = np.zeros((len(NODES), len(varies), size))
        table[0] = _dense((index, value), size)
        points = self.origin[varies] + NODES[:, None] / self.slope[varies]
        samples = _dense(encoding.basis_of_transformed(points.ravel()), size).reshape(len(NODES), -1, size)
        table[:, varies] = np.einsum("pn,ncj->pcj", np.linalg.inv(np.vander(NODES, increasing=True)), samples)
        return [(np.broadcast_to(np.arange(size), power.shape), power) for power in table]


def _dense(sparse: Sparse, size: int) -> Floats:
    matrix = np.zeros((len(sparse[0]), size))
    np.put_along_axis(matrix, sparse[0], 1.0 if sparse[1] is None else sparse[1], axis=1)
    return matrix


def _interval_starts(cuts: Floats) -> Floats:
    return np.concatenate([[-np.inf], cuts, [np.nan]])


def cut_column(versions: Sequence[Encoding], values: Values, typical: float) -> Cutting:
    """Cells that suit every fold's version of an encoding. `values` are the column's, where they were tallied."""
    first = versions[0]
    if isinstance(first, Linear):
        unfilled = replace(first.preparation, fill=None)
        return Cutting(
            np.zeros(0), np.arange(2), np.array([1.0, np.nan]), 1, unfilled, np.full(2, typical), np.array([1.0, 0])
        )
    if isinstance(values, list):
        return _merged(versions, {label: k for k, label in enumerate(values)}, values)
    observed = values[~np.isnan(values)]
    if isinstance(first, Spline):
        if len(observed) <= FEW_VALUES:
            return Cutting(observed, np.arange(len(observed) + 2), _interval_starts(observed))
        cuts = np.unique(np.concatenate([getattr(version, "knots", ()) for version in versions]))
        edges = first.preparation.transformed(cuts)
        gaps = np.diff(edges)
        slope = np.concatenate([[0], np.divide(1, gaps, out=0 * gaps, where=gaps > 0), [0, 0]])
        unfilled, origin = replace(first.preparation, fill=None), np.concatenate([[0], edges, [0]])
        return Cutting(cuts, np.arange(len(slope)), _interval_starts(cuts), first.degree, unfilled, origin, slope)
    if isinstance(first, Flag):
        cuts = np.zeros(0)
    elif isinstance(first, Levels) and first.breaks is None:
        cuts = observed
    else:
        cuts = np.unique(np.concatenate([getattr(version, "breaks", ()) for version in versions]))
    return _merged(versions, cuts, _interval_starts(cuts))


def _merged(versions: Sequence[Encoding], cuts: Floats | dict[str, int], candidates: Values) -> Cutting:
    cell = np.zeros(len(candidates), np.int64)
    for version in versions:
        signature = cell * (width(version) + 1) + version.basis(candidates)[0][:, 0]
        _, firsts, cell = np.unique(signature, return_index=True, return_inverse=True)
    chosen = [candidates[k] for k in firsts.tolist()] if isinstance(candidates, list) else candidates[firsts]
    return Cutting(cuts, cell, chosen)


@dataclass(frozen=True)
class TermCoding:
    """A term has one table of `cells` features for each combination of powers."""

    columns: tuple[str, ...]
    cuttings: tuple[Cutting, ...]

    @property
    def sizes(self) -> list[int]:
        return [len(cutting.representatives) for cutting in self.cuttings]

    @property
    def cells(self) -> int:
        return math.prod(self.sizes)

    @property
    def powers(self) -> list[tuple[int, ...]]:
        return list(product(*(range(cutting.degree + 1) for cutting in self.cuttings)))

    def locate(self, frame: Frame) -> tuple[Ints, list[Floats]]:
        """Each row's cell, and its value in each table after the first."""
        cells, positions = zip(
            *(cutting.locate(frame.column(name)) for name, cutting in zip(self.columns, self.cuttings, strict=True)),
            strict=True,
        )
        values = [
            np.prod([t**power for t, power in zip(positions, powers, strict=True) if power], axis=0)
            for powers in self.powers[1:]
        ]
        return cells[0] if len(cells) == 1 else cells[0] * self.sizes[1] + cells[1], values

    def entries(self, term: Term) -> tuple[Ints, Ints, Floats]:
        """One fold's term as (column, feature, value), each counted from the term's first. Steps are still bands."""
        polynomials = [
            cutting.polynomials(encoding) for cutting, encoding in zip(self.cuttings, term.encodings, strict=True)
        ]
        grid = np.indices(self.sizes).reshape(len(self.sizes), -1)
        numbering = np.pad(np.arange(term.width).reshape(term.shape), (0, 1), constant_values=-1).ravel()
        found = []
        for table, powers in enumerate(self.powers):
            parts = [own[power] for own, power in zip(polynomials, powers, strict=True)]
            spread = [
                (index[cells], None if value is None else value[cells])
                for (index, value), cells in zip(parts, grid, strict=True)
            ]
            index, value = crossed(spread, term.shape)
            value, column = np.ones(index.shape) if value is None else value, numbering[index]
            cell, place = np.nonzero((column >= 0) & (value != 0))
            found.append((column[cell, place], table * self.cells + cell, value[cell, place]))
        column, feature, values = map(np.concatenate, zip(*found, strict=True))
        return column, feature, values


def step_links(term: Term) -> Ints:
    """[2, links]: add the second column to the first, in order, to turn a term's bands into its steps."""
    links = [np.zeros((2, 0), np.int64)]
    for axis in term.step_axes:
        columns = np.moveaxis(np.arange(term.width).reshape(term.shape), axis, 0)[::-1]
        links.append(np.array([columns[1:].ravel(), columns[:-1].ravel()]))
    return np.concatenate(links, axis=1)
