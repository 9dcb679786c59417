"""A term: one encoding, or every product of two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from enetcli.arrays import Floats
from enetcli.recipe.encodings import Encoding, Flag, Levels, Linear, Preparation, Sparse, Spline, Steps, width
from enetcli.recipe.frame import Coded, Frame

KINDS: dict[str, Any] = {kind.kind: kind for kind in (Linear, Flag, Levels, Steps, Spline)}


def crossed(parts: Sequence[Sparse], shape: Sequence[int]) -> Sparse:
    """The row-wise products of one or two bases. Indexes are flat, in `shape` with one more place on each axis."""
    if len(parts) == 1:
        return parts[0]
    (left, x), (right, y) = parts
    index = left[:, :, None] * (shape[1] + 1) + right[:, None, :]
    flat = len(index), index.shape[1] * index.shape[2]
    if x is None and y is None:
        return index.reshape(flat), None
    value = (1.0 if x is None else x[:, :, None]) * (1.0 if y is None else y[:, None, :])
    return index.reshape(flat), np.broadcast_to(value, index.shape).reshape(flat)


@dataclass(frozen=True)
class Term:
    encodings: tuple[Encoding, ...]

    @property
    def name(self) -> str:
        return ":".join(encoding.column for encoding in self.encodings)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(width, self.encodings))

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def labels(self) -> list[str | None]:
        if len(self.encodings) == 1:
            return self.encodings[0].labels
        pairs = product(*(encoding.labels for encoding in self.encodings))
        return [":".join(label for label in pair if label is not None) or None for pair in pairs]

    @property
    def step_axes(self) -> list[int]:
        return [axis for axis, encoding in enumerate(self.encodings) if isinstance(encoding, Steps)]

    def basis(self, columns: Sequence[Coded]) -> Sparse:
        """For each row of the columns; see `crossed` for the indexes."""
        parts = []
        for encoding, column in zip(self.encodings, columns, strict=True):
            index, value = encoding.basis(column.values)
            parts.append((column.per_row(index), None if value is None else column.per_row(value)))
        return crossed(parts, self.shape)

    def cells(self, coefficients: Floats) -> Floats:
        """The effect of each cell, indexed like `basis`: steps are summed, and each axis ends in a 0."""
        table = np.zeros([size + 1 for size in self.shape])
        inner = table[tuple(map(slice, self.shape))]
        inner[...] = coefficients.reshape(self.shape)
        for axis in self.step_axes:
            inner[...] = inner.cumsum(axis)
        return table

    def effect_of(self, columns: Sequence[Coded], coefficients: Floats) -> Floats:
        """The term's part of the linear predictor. Equal rows get equal bits."""
        if len(columns) == 1 and columns[0].codes is not None:
            return columns[0].per_row(self.effect_of([Coded(None, columns[0].values)], coefficients))
        table, (index, value) = self.cells(coefficients), self.basis(columns)
        effects = table.take(index) if value is None else table.take(index) * value
        return effects[:, 0] if effects.shape[1] == 1 else effects.sum(axis=1)

    def effect(self, frame: Frame, coefficients: Floats) -> Floats:
        return self.effect_of([frame.column(encoding.column) for encoding in self.encodings], coefficients)

    def to_json(self) -> list[dict[str, Any]]:
        return [{"kind": encoding.kind, **_fields(encoding)} for encoding in self.encodings]

    @classmethod
    def from_json(cls, stored: list[dict[str, Any]]) -> "Term":
        encodings = []
        for item in stored:
            values = _frozen(item)
            if values.get("preparation") is not None:
                values["preparation"] = Preparation(**_frozen(values["preparation"]))
            encodings.append(KINDS[values.pop("kind")](**values))
        return cls(tuple(encodings))


def _fields(encoding: Encoding) -> dict[str, Any]:
    values = {field.name: getattr(encoding, field.name) for field in fields(encoding)}
    return {name: vars(value) if isinstance(value, Preparation) else value for name, value in values.items()}


def _frozen(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
