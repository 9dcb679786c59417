"""Numbers and booleans written as text.

Most numerals have one possible meaning. `1,234` and `1.234` have two, and are read only when something shows the
decimal mark: the spec, another value of the column, the file's other columns, or the stored reading.
"""

import re
from dataclasses import dataclass
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.arrays import Bools, Floats
from enetcli.errors import InputError
from enetcli.files.cells import Cells
from enetcli.files.distinct import Distinct, among, as_numpy, distinct, has_bytes, matches
from enetcli.files.reading import Reading
from enetcli.spec import ReadOptions

BOOLEAN_PAIRS = (
    ("true", "false"),
    ("yes", "no"),
    ("y", "n"),
    ("t", "f"),
    ("wahr", "falsch"),
    ("vrai", "faux"),
    ("waar", "onwaar"),
    ("verdadero", "falso"),
    ("vero", "falso"),
)
BOOLEAN_FAMILIES = ({"true", "false", "t", "f"}, {"yes", "no", "y", "n"}, *map(set, BOOLEAN_PAIRS[4:]))
"""The words of one column must all be of one family. In T, F and N, the last two are not plainly one value."""
TRUE_WORDS = pa.array(["1", "1.0", *(pair[0] for pair in BOOLEAN_PAIRS)])
FALSE_WORDS = pa.array(["0", "0.0", *(pair[1] for pair in BOOLEAN_PAIRS)])

OTHER_MARK = {".": ",", ",": "."}
# Thousands separators that are never a decimal mark: spaces of four widths, and apostrophes.
THOUSANDS_ONLY = " \u00a0\u202f\u2009'\u2019"
CURRENCY = "[$€£¥₹]"
SPACE = "[ \u00a0\u202f]?"
# The separator in 1,234 or 1.234 may mark decimals or thousands.
AMBIGUOUS_NUMERAL = r"[+-]?[1-9]\d{0,2}[.,]\d{3}(e-2)?"
# Arrow is slow to fail on many values, so this many are tried before a whole column.
PROBE_ROWS = 32
PLAIN_GAPS = pa.array(["", "NA"])
STRING, TO_FLOAT = pa.string(), pc.CastOptions(pa.float64())
ZERO_PADDED = r"0\d+"
# Spreadsheets' number formats, each with its plain form.
FORMATS = (
    ("^\u2212", "-"),
    (rf"^([(+-]?){CURRENCY}{SPACE}", r"\1"),
    (rf"{SPACE}{CURRENCY}(\)?)$", r"\1"),
    (r"^\((.*\d)\)$", r"-\1"),
    (r"^([\d.,]*\d)-$", r"-\1"),
    (rf"{SPACE}%$", "e-2"),
)

# Each ambiguous column of a wide file needs the marks of all the others, so they are found once.
_file_marks: WeakKeyDictionary[Cells, set[str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Numerals:
    """A column's distinct texts as numbers."""

    values: Floats
    """NaN where the text is missing or no number."""
    decimal: str | None
    """The mark that they were read with; None if none of them has one."""


def booleans(column: Distinct) -> Floats:
    """Return 1 or 0 for each distinct text that spells a boolean, and NaN for the rest."""
    return np.where(among(column.lower, TRUE_WORDS), 1.0, np.where(among(column.lower, FALSE_WORDS), 0.0, np.nan))


def boolean_words(column: Distinct) -> tuple[set[str], bool]:
    """Return the column's words for true and false, and whether they are of one family."""
    is_word = among(column.lower, pa.array([word for pair in BOOLEAN_PAIRS for word in pair]))
    words = set(column.lower.filter(pa.array(is_word)).to_pylist())
    return words, any(words <= family for family in BOOLEAN_FAMILIES)


def refuse_mixed_booleans(column: Distinct) -> None:
    """Whole words are plainly true or false in any mix, but a letter beside another family's words may be a code."""
    words, are_alike = boolean_words(column)
    if not are_alike and min(map(len, words)) == 1 and column.cells.options.is_current:
        nearest = max(BOOLEAN_FAMILIES, key=lambda family: len(words & family))
        raise column.fault(
            among(column.lower, pa.array(sorted(words - nearest))),
            f"other rows spell true and false as {' and '.join(sorted(words & nearest))}, so it may be a code",
            f"Spell them one way or, if these are labels, tune with data.read.types: {{{column.name}: text}}.",
        )


def is_numeral(column: Distinct) -> Bools:
    """Return which distinct texts are numbers, with one decimal mark or the other."""
    valid = _numerals_by_mark(_unformatted(column.texts), column.cells.options.thousands)
    return valid["."] | valid[","]


def parse_numerals(column: Distinct, reading: Reading | None = None) -> Numerals:
    """Return the distinct texts as numbers. Raise if the decimal mark is in doubt."""
    options = column.cells.options
    declared = _applicable_mark(column, reading) if column.from_strings else "."
    thousands = options.thousands or (reading.thousands if reading else None)
    if plain := _plain_numerals(pc.if_else(pa.array(column.missing), None, column.texts), options):
        return plain
    texts = _unformatted(column.texts)
    valid = _numerals_by_mark(texts, thousands)
    mark = declared or _mark_of_column(column, valid)
    if mark is None and (doubtful := matches(texts, AMBIGUOUS_NUMERAL)).any():
        mark = _mark_from_context(column, doubtful, reading)
    used = mark or "."
    if (other := valid[OTHER_MARK[used]] & ~valid[used]).any():
        raise column.fault(
            other,
            f"the decimal mark is set to {used!r}",
            "Correct the value, or data.read.decimal and data.read.thousands.",
        )
    texts = pc.if_else(pa.array(valid[used]), texts, None)
    texts = pc.replace_substring_regex(texts, f"[{_separators(used, thousands)}]", "")
    return Numerals(as_numpy(pc.replace_substring(texts, ",", ".").cast(pa.float64())), mark)


def refuse_mixed_units(column: Distinct, values: Floats) -> None:
    """Raise if the numbers are in two currencies, or only some are percentages."""
    if not pc.any(pc.match_substring_regex(column.texts, f"{CURRENCY}|%"), min_count=0).as_py():
        return
    units = as_numpy(pc.replace_substring_regex(column.texts, f"[^%{CURRENCY[1:]}", ""))
    counted = np.abs(values) > 0
    if "%" not in units[counted]:
        counted &= units != ""
    if counted.any() and (other := counted & (units != units[counted][0])).any():
        first = column.texts[int(counted.argmax())].as_py()
        raise column.fault(other, f"its unit is not that of {first!r}", "Write the whole column in one unit.")


def _cast(texts: pa.Array | pa.ChunkedArray, gaps: pa.Array | None) -> Floats:
    try:
        return as_numpy(pc.call_function("cast", [texts], TO_FLOAT))
    except pa.ArrowInvalid:
        if gaps is None:
            raise
        return _cast(pc.if_else(pc.is_in(texts, gaps), None, texts), None)


def _plain_numerals(
    texts: pa.Array | pa.ChunkedArray, options: ReadOptions, gaps: pa.Array | None = None
) -> Numerals | None:
    """Return the numbers if each string is null, one of the `gaps` or a number that leaves no doubt; or else None."""
    declared = declared_mark(options)
    if declared == ",":
        return None
    try:
        if len(texts) > PROBE_ROWS**2:
            _cast(texts.slice(0, PROBE_ROWS), gaps)
        values = _cast(texts, gaps)
    except pa.ArrowInvalid:
        return None
    if not has_bytes(texts, ord("."), ord(".")):
        return Numerals(values, declared)
    probes = chain([0], np.flatnonzero(np.floor(values) < values)[:PROBE_ROWS].tolist())
    shown = (text for at in probes if "." in (text := texts[at].as_py() or ""))
    return Numerals(values, ".") if any(not re.fullmatch(AMBIGUOUS_NUMERAL, text) for text in shown) else None


def _parse_plain_column(cells: Cells, name: str) -> Numerals | None:
    column = cells.table.column(name)
    return _plain_numerals(column, cells.options, PLAIN_GAPS) if len(cells) and column.type == STRING else None


def plain_column(cells: Cells, name: str) -> Numerals | None:
    """Return a column of plainly written numbers, or else None. The result is kept, so it is parsed only once."""
    return cells.once(_parse_plain_column, name)


def _unformatted(texts: pa.Array) -> pa.Array:
    """Return the texts without currency signs, and with brackets, trailing minuses and percents made plain."""
    if pc.any(pc.match_substring_regex(texts, f"{CURRENCY}|[%(\u2212]|-$"), min_count=0).as_py():
        for pattern, plain in FORMATS:
            texts = pc.replace_substring_regex(texts, pattern, plain)
    return texts


def _separators(mark: str, thousands: str | None) -> str:
    """Return the thousands separators that can go with a decimal mark, escaped for an RE2 character class."""
    extra = thousands if thousands and thousands != mark else ""
    return "".join(rf"\x{{{ord(character):x}}}" for character in THOUSANDS_ONLY + OTHER_MARK[mark] + extra)


def _numerals_by_mark(texts: pa.Array, thousands: str | None) -> dict[str, Bools]:
    """Return, for each decimal mark, which texts are numbers when read with it."""
    valid = {}
    for mark in OTHER_MARK:
        separator = f"[{_separators(mark, thousands)}]"
        whole = rf"\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+|[1-9]\d?({separator}\d\d)+{separator}\d{{3}}"
        valid[mark] = matches(texts, rf"[+-]?((({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?|(?i:inf(inity)?))")
    return valid


def declared_mark(options: ReadOptions) -> str | None:
    """Return the decimal mark that the spec gives, or implies by its thousands separator."""
    if options.decimal not in (None, *OTHER_MARK):
        raise InputError(f'data.read.decimal is {options.decimal!r}.\nIt must be "." or ",".')
    if options.thousands and options.thousands in "0123456789eE+-":
        raise InputError(f'data.read.thousands is {options.thousands!r}, which is part of a number.\nTry "," or ".".')
    return options.decimal or OTHER_MARK.get(options.thousands or "")


def _applicable_mark(column: Distinct, reading: Reading | None) -> str | None:
    """Return the spec's decimal mark, or None if it was for a training file with another delimiter."""
    mark = declared_mark(column.cells.options)
    if reading and reading.decimal == mark and reading.delimiter != column.cells.delimiter:
        return None
    return mark


def _mark_of_column(column: Distinct, valid: dict[str, Bools]) -> str | None:
    """Return the decimal mark that the column's values need, or None if either would do."""
    points, commas = valid["."] & ~valid[","], valid[","] & ~valid["."]
    if points.any() and commas.any():
        fewer, more = sorted((points, commas), key=lambda mask: int(column.row_counts[mask].sum()))
        raise column.fault(
            fewer,
            f"other values, such as {column.texts[int(more.argmax())].as_py()!r}, have the other decimal mark",
            "Write the whole column with one mark; data.read.decimal says which.",
        )
    return "." if points.any() else "," if commas.any() else None


def _mark_from_context(column: Distinct, doubtful: Bools, reading: Reading | None) -> str:
    """Return the decimal mark that the stored reading, other columns or the delimiter show. Raise if in doubt."""
    cells = column.cells
    # Money has no third decimal, so the comma of $67,349 marks thousands. Semicolons and euros go with decimal commas.
    currency = "[$£¥₹]" if cells.delimiter == ";" else CURRENCY
    if cells.options.is_current and matches(column.texts, f".*{currency}.*,.*|.*,.*{currency}.*")[doubtful].all():
        return "."
    stored = reading.decimal if reading else None
    marks = {stored} if reading and stored and reading.delimiter == cells.delimiter else set()
    marks |= _marks_of_file(cells)
    if len(marks) == 1:
        return marks.pop()
    # Semicolons are how spreadsheets save where the decimal mark is a comma. Elsewhere a point is a point.
    has_comma = matches(column.texts, ".*,.*")[doubtful].any()
    if not marks and not has_comma and (cells.delimiter == "," or (cells.delimiter != ";" and stored != ",")):
        return "."
    raise column.fault(
        doubtful,
        "its separator could mark decimals or thousands",
        'Set data.read.decimal to "." or ",", whichever marks decimals in this file.',
    )


def _marks_of_file(cells: Cells) -> set[str]:
    """Return the decimal marks that the columns of numbers in these cells need."""
    if cells not in _file_marks:
        marks = set()
        for name in cells.table.schema.names:
            column = distinct(cells, name)
            valid = _numerals_by_mark(_unformatted(column.texts), None)
            if column.from_strings and (valid["."] | valid[","] | column.missing).all():
                marks |= {mark for mark, other in OTHER_MARK.items() if (valid[mark] & ~valid[other]).any()}
        _file_marks[cells] = marks
    return _file_marks[cells]
