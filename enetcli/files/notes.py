"""Notes below a table, such as its source or a count of its rows."""

import re
from collections.abc import Iterable, Sequence

from enetcli.files.cells import quoted
from enetcli.files.header import filled
from enetcli.notices import log

MOST_NOTE_LINES = 50
NARROW = 2
"""In a table of so few columns, a lone cell may well be data."""


def _may_be_note(row: Sequence[str], width: int) -> bool:
    """A note is words, and is too short for a row, or fills one cell, or is a label with its value."""
    first = next(cell for cell in row if cell.strip()).strip()
    is_sparse = width > NARROW and (filled(row) == 1 or (filled(row) == 2 and first.endswith(":")))
    return (len(row) < width or is_sparse) and any(map(str.isalpha, first))


def _is_sentence(row: Sequence[str], width: int) -> bool:
    return width > NARROW and filled(row) == 1 and re.search(r"\w:? +\w", row[0]) is not None


def rows_of_notes(from_the_end: Iterable[Sequence[str]], width: int, ends_in_newline: bool = True) -> int:
    """Return how many of a file's last rows, blank ones included, lie below the table.

    Notes follow a blank row. Without one, each must be a sentence in the first cell alone, and the last line must be
    whole, so that a row that was cut short is never taken for a note.
    """
    count, has_text, are_sentences = 0, False, ends_in_newline
    for taken, row in enumerate(from_the_end, 1):
        if filled(row) and not _may_be_note(row, width):
            break
        are_sentences = are_sentences and (not filled(row) or _is_sentence(row, width))
        has_text = has_text or bool(filled(row))
        if has_text and (not filled(row) or are_sentences):
            count = taken
    return count


def report_notes(origin: str, rows: Sequence[Sequence[str]]) -> None:
    notes = [" ".join(cell.strip() for cell in row if cell.strip()) for row in rows if filled(row)]
    log.warning("%s: left out what lies below the table: %s.", origin, ", ".join(map(quoted, notes)))
