"""Columns as float64."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from enetcli.arrays import Floats
from enetcli.files.cells import Cells
from enetcli.files.dates import days, is_date, parse_dates
from enetcli.files.distinct import Distinct, as_numpy, distinct
from enetcli.files.numerals import booleans, parse_numerals, plain_column, refuse_mixed_booleans, refuse_mixed_units
from enetcli.files.reading import Kind, Reading

FLOAT_TYPES = frozenset([pa.float32().id, pa.float64().id])
INTEGER_TYPES = frozenset(pa.type_for_alias(f"{sign}int{bits}").id for sign in ("", "u") for bits in (8, 16, 32, 64))
NUMBER_TYPES = FLOAT_TYPES | INTEGER_TYPES
# With fewer rows than this, a call for each column costs more than copying all of them once more.
FEW_ROWS = 4096
EXPECTED = {"number": "a number", "boolean": "true or false", "date": "a date"}


def numbers(cells: Cells, name: str, reading: Reading) -> Floats:
    """Return a new array of each row's value: NaN if missing, 0 or 1 for a boolean, days since 1970 for a date."""
    cells.refuse_strays()
    column = cells.table.column(name)
    if reading.kind == "number":
        if column.type.id in NUMBER_TYPES:
            return np.concatenate([np.empty(0), *map(as_numpy, column.chunks)], dtype=np.float64)
        if plain := plain_column(cells, name):
            return plain.values.copy()
    texts = distinct(cells, name)
    return _distinct_numbers(texts, reading)[texts.codes]


def shown_number(value: float, reading: Reading) -> str:
    """Return one of the results of `numbers` as a message shows it."""
    return str(np.datetime64(int(value), "D")) if reading.kind == "date" else f"{value:.6g}"


def number_matrix(cells: Cells, names: Sequence[str], readings: Mapping[str, Reading]) -> Floats:
    """Return `numbers` for many columns at once, in an array of shape (len(names), rows)."""
    cells.refuse_strays()
    schema = cells.table.schema
    typed = {name for name, arrow_type in zip(schema.names, schema.types, strict=True) if arrow_type.id in NUMBER_TYPES}
    together = np.array([name in typed and readings[name].kind == "number" for name in names], dtype=bool)
    together &= 0 < len(cells) < FEW_ROWS
    matrix = np.empty((len(names), len(cells)))
    if together.any():
        (batch,) = cells.table.select(list(compress(names, together))).combine_chunks().to_batches()
        matrix[together] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
    for place in np.flatnonzero(~together).tolist():
        matrix[place] = numbers(cells, names[place], readings[names[place]])
    return matrix


def _distinct_numbers(column: Distinct, reading: Reading) -> Floats:
    """Return the value of each distinct text. Raise if one is neither missing nor of the reading's kind."""
    if reading.kind == "date":
        return checked_values(column, days(parse_dates(column, reading).moments), "date")
    if reading.kind == "boolean":
        refuse_mixed_booleans(column)
        return checked_values(column, booleans(column), "boolean")
    values = parse_numerals(column, reading).values
    if np.isnan(values).all():  # One file's 0 and 1 are another's false and true.
        refuse_mixed_booleans(column)
        values = booleans(column)
    return checked_values(column, values, "number")


def checked_values(column: Distinct, values: Floats, kind: Kind) -> Floats:
    """Return `values`, one for each distinct text. Raise if one is NaN though its text is not missing."""
    unread = np.isnan(values) & ~column.missing
    if not unread.any():
        if kind == "number":
            refuse_mixed_units(column, values)
        return values
    remedy = (
        "Correct or empty the cell, or list its text under data.read.missing. "
        f"If the column holds labels, set data.read.types: {{{column.name}: text}}."
    )
    if kind == "date" and is_date(column)[unread].all():
        remedy = "Correct the cell, or set data.read.date_format to the way that this file writes dates."
    elif column.cells.rows[unread[column.codes]].tolist() == [1]:
        remedy = f"If row 1 gives units or continues the header, delete it or leave it out with data.filter. {remedy}"
    raise column.fault(unread, f"that is not {EXPECTED[kind]}", remedy)
