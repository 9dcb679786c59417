"""Settling what each column means, from what the spec declares and from the rows given."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.arrays import Bools, Floats
from enetcli.files.cells import Cells, folded
from enetcli.files.dates import days, is_date, parse_dates
from enetcli.files.distinct import EXACT_INTEGERS, Distinct, among, distinct, matches
from enetcli.files.labels import canonical_texts, id_forms, is_int64, other_spellings, stored_integers
from enetcli.files.numerals import (
    BOOLEAN_PAIRS,
    ZERO_PADDED,
    Numerals,
    boolean_words,
    booleans,
    is_numeral,
    parse_numerals,
    plain_column,
)
from enetcli.files.reading import Kind, Reading
from enetcli.files.values import FLOAT_TYPES, INTEGER_TYPES, checked_values

# The readings of columns that the file has typed, by Arrow's type id.
READINGS_BY_TYPE = {
    **dict.fromkeys(FLOAT_TYPES, Reading("number")),
    **dict.fromkeys(INTEGER_TYPES, Reading("number", integers=True)),
    pa.null().id: Reading("number"),
    pa.bool_().id: Reading("boolean"),
    **{date_type.id: Reading("date") for date_type in (pa.date32(), pa.date64(), pa.timestamp("us"))},
}
TEXT = Reading("text", as_written=True)
SPREADSHEET_ERROR = r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|ERROR!|#+)"
# Alone in a column, F is as likely a sex, N a region and NO a country.
LONE_BOOLEANS = {"true", "false", "yes"}


def infer_readings(
    cells: Cells,
    names: Sequence[str],
    categorical: Collection[str] = frozenset(),
    numeric: Collection[str] = frozenset(),
    ids: Collection[str] = frozenset(),
) -> dict[str, Reading]:
    """Return how to read each named column.

    The spec uses the `categorical` columns as labels, so they may mix words with numbers, and the `numeric` ones as
    numbers. In any other column, words among numbers are an error. The `ids` only name rows, or groups of them.
    """
    cells.refuse_strays()
    schema = cells.table.schema
    type_ids = {name: arrow_type.id for name, arrow_type in zip(schema.names, schema.types, strict=True)}
    declared = declared_kinds(cells)
    readings = {}
    for name in names:
        kind = declared.get(folded(name)) if declared else None
        typed = READINGS_BY_TYPE.get(type_ids[name])
        if kind == "text":
            readings[name] = replace(TEXT, keep_case=True)
        elif typed and kind in (None, typed.kind):
            # Integer ids turn into floats wherever one is missing.
            is_id = name in categorical and type_ids[name] in FLOAT_TYPES
            readings[name] = replace(typed, integers=_are_integers(distinct(cells, name), typed)) if is_id else typed
        elif name in cells.stored_as_text and kind is None and name not in numeric:
            readings[name] = TEXT
        elif name in ids and kind is None:
            readings[name] = _id_reading(cells, name)
        elif kind in (None, "number") and (plain := _plain_reading(cells, name, name in categorical)):
            readings[name] = plain
        else:
            column = distinct(cells, name)
            readings[name] = _checked_reading(column, kind or _infer_kind(column, name in categorical, name in numeric))
            is_label = name in categorical and name not in numeric and kind is None and readings[name].kind == "number"
            if is_label and other_spellings(column, canonical_texts(column, readings[name])).any():
                readings[name] = TEXT
    return readings


def is_typed_by_file(cells: Cells, name: str, arrow_type: pa.DataType, is_label: bool, is_number: bool) -> bool:
    """Return whether a column's reading follows from its stored type, whatever its values."""
    kind, typed = declared_kinds(cells).get(folded(name)), READINGS_BY_TYPE.get(arrow_type.id)
    if typed:
        return kind in (None, "text", typed.kind) and not (is_label and arrow_type.id in FLOAT_TYPES)
    return kind == "text" or (name in cells.stored_as_text and kind is None and not is_number)


def _id_reading(cells: Cells, name: str) -> Reading:
    """Ids are never taken for numbers with fractions or exponents, which would merge 1001.1 and 1001.10."""
    integers = Reading("number", None, cells.options.thousands, cells.delimiter, integers=True)
    if stored_integers(cells, name) is not None:
        return integers
    column = distinct(cells, name)
    are_digits, are_integers, are_dates = (bool((form | column.missing).all()) for form in id_forms(column))
    return replace(integers, integers=are_digits) if are_integers else Reading("date") if are_dates else TEXT


def declared_kinds(cells: Cells) -> dict[str, Kind]:
    """Return the kinds that data.read.types declares, by folded column name."""
    return {folded(name): kind for name, kind in cells.options.types.items()}


def _plain_reading(cells: Cells, name: str, categorical: bool) -> Reading | None:
    """Return the reading of a column of strings if all are plain numbers, which is quick to tell, or else None."""
    if (plain := plain_column(cells, name)) is None:
        return None
    whole = _are_whole(plain.values)
    if stored_integers(cells, name) is None if categorical else whole and _may_be_codes(cells, name, plain):
        return None
    return Reading("number", plain.decimal, cells.options.thousands, cells.delimiter, integers=whole)


def _may_be_codes(cells: Cells, name: str, plain: Numerals) -> bool:
    """Return whether some of these whole numbers are too long for a float, or have a leading zero."""
    column = cells.table.column(name)
    if (np.abs(plain.values) >= EXACT_INTEGERS).any():
        return True
    if plain.decimal and "." in (column[0].as_py() or ""):
        return False
    return bool(pc.any(pc.and_(pc.starts_with(column, "0"), pc.not_equal(column, "0"))).as_py())


def _are_whole(values: Floats) -> bool:
    return not (np.floor(values) < values).any()


def _infer_kind(column: Distinct, categorical: bool, numeric: bool) -> Kind:
    """Return the kind that a column's texts show, given how the spec uses it."""
    present = ~column.missing
    numerals = is_numeral(column)
    if (numerals == present).all():
        return "text" if not numeric and _are_codes(column) else "number"
    if _are_booleans(column, present):
        return "boolean"
    dates = is_date(column)
    if dates[present].all():
        return "date"
    if categorical and not numeric:
        return "text"
    if _are_half_or_more(column, dates, present):
        return "date"
    numerals &= ~matches(column.texts, ZERO_PADDED)
    numerals |= matches(column.texts, SPREADSHEET_ERROR)
    return "number" if numeric or _are_half_or_more(column, numerals, present) else "text"


def _are_codes(column: Distinct) -> bool:
    """Return whether a column holds only digits, and some that an int64 would not keep, such as 007."""
    labels = canonical_texts(column, None).filter(pa.array(~column.missing))
    return bool(matches(labels, r"-?\d+").all() and (matches(labels, r"\d+") & ~is_int64(labels)).any())


def _are_half_or_more(column: Distinct, mask: Bools, present: Bools) -> bool:
    """Return whether the texts under a mask are at least half of those present, by distinct values or by rows."""
    return bool(
        2 * mask.sum() >= present.sum() or 2 * column.row_counts[mask].sum() >= column.row_counts[present].sum()
    )


def _are_booleans(column: Distinct, present: Bools) -> bool:
    if not among(column.lower, pa.array([word for pair in BOOLEAN_PAIRS for word in pair]))[present].all():
        return False
    words, are_alike = boolean_words(column)
    return are_alike and (words <= LONE_BOOLEANS or any(words.issuperset(pair) for pair in BOOLEAN_PAIRS))


def _are_integers(column: Distinct, reading: Reading) -> bool:
    labels = canonical_texts(column, reading).drop_null()
    return bool(len(labels) and is_int64(labels).all())


def _checked_reading(column: Distinct, kind: Kind) -> Reading:
    """Return the reading of a column of this kind. Raise if a value does not fit it."""
    options = column.cells.options
    if kind == "number":
        numerals = parse_numerals(column)
        checked_values(column, numerals.values, kind)
        decimal = numerals.decimal if column.from_strings else None
        reading = Reading(kind, decimal, options.thousands, column.cells.delimiter)
        return replace(reading, integers=_are_whole(numerals.values) and _are_integers(column, reading))
    if kind == "date":
        dates = parse_dates(column)
        checked_values(column, days(dates.moments), kind)
        return Reading(kind, date_format=options.date_format, day_first=dates.day_first)
    if kind == "boolean":
        checked_values(column, booleans(column), kind)
    return TEXT if kind == "text" else Reading(kind)
