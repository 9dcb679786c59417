"""Where a table starts: the delimiter and the header row of a text file or a sheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from enetcli.files.cells import folded
from enetcli.files.quoting import QUOTED, with_standard_quotes

SAMPLE_LINES = 50
# A tie goes to the first. Commas are last, since names and decimals often hold them.
DELIMITERS = "|\t;,"
HEADER_ADVICE = (
    "If that is not its header, set data.read.skip to the number of lines above it, or data.read.columns if it has none"
)

# A field may be of any length. The limit is that of the whole process, and this is the most that Windows takes.
csv.field_size_limit(2**31 - 1)


class _DelimiterScore(NamedTuple):
    """How well one delimiter makes a table of some lines. Scores compare field by field, and the greater wins."""

    starts_at_top: bool
    evenness: int
    """The number of rows, from the header on, that fit the table, less the number that do not."""
    width: int
    lines_above: int


def filled(row: Sequence[str]) -> int:
    """Return how many of a row's cells hold anything."""
    return sum(1 for cell in row if cell.strip())


def extent(row: Sequence[str]) -> int:
    """Return the length of a row without the empty cells at its end."""
    return next((length for length in range(len(row), 0, -1) if row[length - 1].strip()), 0)


def title_rows(rows: Sequence[Sequence[str]]) -> int:
    """Return how many rows lie above the header, which is the first to fill most columns or the last one.

    Spreadsheets pad a title with empty cells, so its line has as many fields as any other.
    """
    most = max(map(filled, rows), default=0)
    width = max(map(extent, rows), default=0)
    return next((place for place, row in enumerate(rows) if 2 * filled(row) > most or extent(row) == width), 0)


def placeholder_rows(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """Return 1 if the second row is the header, since it has more of the expected names than the first, or else 0."""
    wanted = set(map(folded, expected))
    found = [len(wanted.intersection(map(folded, row))) for row in rows[:2]]
    return int(len(found) == 2 and found[1] > found[0] and not any(re.fullmatch(r"[\d.]+", cell) for cell in rows[1]))


def _rows(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """Return the rows down to the first blank line, without the empty fields that spaces leave at their ends."""
    text = with_standard_quotes("".join(takewhile(str.strip, lines)), delimiter)
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [row[:-1] if delimiter == " " and row[-1:] == [""] else row for row in rows]


def has_row_names(lines: Sequence[str], delimiter: str) -> bool:
    """Return whether each row starts with a name that the header has no field for, as R's write.table has it."""
    if len(widths := [len(row) for row in _rows(lines[:2], delimiter)]) < 2 or widths[0] == widths[1]:
        return False
    header, *rows = _rows(lines, delimiter)
    if not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    if len(header) > 1 and lines[0].startswith('"') and lines[1].startswith('"'):
        return True
    return delimiter in " \t" and all(row[0].isdigit() for row in rows)


def _is_space_separated(lines: Sequence[str]) -> bool:
    """Spaces are common within values, so they count only if every row agrees, and no other delimiter is in sight."""
    if "\t" in lines[0] or " " not in lines[0]:
        return False
    text = with_standard_quotes("".join(takewhile(str.strip, lines)), " ")
    first, _, rest = re.sub(QUOTED, "", text).partition("\n")
    if set(DELIMITERS) & {*first, *re.sub(r"(?<=\d),(?=\d)", "", rest)}:
        return False
    widths = set(map(len, _rows(lines, " ")))
    return bool(rest) and (has_row_names(lines, " ") or (len(widths) == 1 and widths.pop() > 1))


def find_dialect(lines: Sequence[str], delimiter: str | None, width: int = 0) -> tuple[str, int]:
    """Return the delimiter of a text file that starts with these lines, and how many of them lie above its table.

    `width` is the number of columns of a file that has no header.

    Unless the spec or a `sep=` line names it, the delimiter is the one that splits the lines most evenly. csv.Sniffer
    does not look for title lines, and they and decimal commas mislead it.
    """
    start = next((place for place, line in enumerate(lines) if line.strip()), 0)
    first = lines[start]
    if first.lower().startswith("sep=") and len(first.rstrip("\n")) > len("sep="):
        delimiter, start = delimiter or first[len("sep=")], start + 1
    table = lines[start:]
    if width and table:
        fitting = (each for each in delimiter or f"{DELIMITERS} " if [*map(len, _rows(table[:1], each))] == [width])
        return next(fitting, None) or find_dialect(lines, delimiter)[0], start
    if table and not delimiter and _is_space_separated(table):
        return " ", start
    if table and (named := next((each for each in delimiter or DELIMITERS if has_row_names(table, each)), None)):
        return named, start
    scores = {candidate: score for candidate in delimiter or DELIMITERS if (score := _score(table, candidate))}
    if not scores:
        return delimiter or next((candidate for candidate in reversed(DELIMITERS) if candidate in first), ","), start
    best = max(scores, key=scores.__getitem__)
    return best, start + scores[best].lines_above


def _score(lines: Sequence[str], delimiter: str) -> _DelimiterScore | None:
    """Return how well a delimiter splits these lines, or None if it makes no table of several columns."""
    if not any(delimiter in line for line in lines):
        return None
    text = with_standard_quotes("".join(lines), delimiter)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, row) for row in reader if extent(row)]
    if not (widths := [len(row) for _, row in rows if len(row) > 1]):
        return None
    width = Counter(reversed(widths)).most_common(1)[0][0]  # Titles come first, so they lose a tie.
    # A row that has more or fewer separators at its end still fits.
    least = max(extent(row) for _, row in rows if len(row) == width)
    fits = [len(row) >= least and extent(row) <= width for _, row in rows]
    top = fits.index(True)
    last_line, header = rows[top]
    evenness = fits.count(True) - fits[top:].count(False)
    if evenness <= 0 or len(header) == 1:
        return None
    lines_above = max(0, last_line - 1 - "".join(header).count("\n"))
    return _DelimiterScore(lines_above == 0, evenness, width, lines_above)
