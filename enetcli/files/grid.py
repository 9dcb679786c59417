"""What text files and sheets share: a grid of strings, in which not every row need be data."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.arrays import Bools
from enetcli.errors import InputError
from enetcli.files.cells import Cells, LoadedPiece, Piece, folded, in_batches, quoted, row_numbers
from enetcli.files.distinct import as_numpy, distinct, has_bytes, matches
from enetcli.files.inference import declared_kinds
from enetcli.files.numerals import parse_numerals
from enetcli.spec import ReadOptions

TOTAL_WORD = "(grand |sub-? ?)?(totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|eindtotaal|totale|totalt|somme|suma)"
TOTAL_LABEL = rf"(?i)\s*(.* )?{TOTAL_WORD}( general| général| result)?\s*:?\s*"
# Labels are looked for in a row's first cells, and in all those of the last row.
LABEL_COLUMNS = 2
# A sum of fewer values than this is too easily matched by chance.
LEAST_SUMMED = 3
# Totals are often shown rounded.
SUM_TOLERANCE = 1e-3
LETTER_BYTES = (ord("A"), 255)
REMEDY = "Delete it, or leave it out with data.filter."


def grid_table(rows: Sequence[Sequence[str]], places: Sequence[int]) -> pa.Table:
    """Return the cells at these places of each row, in columns named by their place."""
    return pa.table(
        {
            str(place): pa.array([row[place] if place < len(row) else "" for row in rows], pa.string())
            for place in places
        }
    )


def blank_rows(table: pa.Table) -> Bools:
    blank = np.ones(table.num_rows, dtype=bool)
    for place in range(table.num_columns):
        if not blank.any():
            break
        blank &= _is_empty(table.column(place))
    return blank


def grid_pieces(
    tables: Callable[[Sequence[int]], Iterator[pa.Table]],
    header: Sequence[str],
    columns: Mapping[str, int],
    size: int,
    origin: str,
    options: ReadOptions,
    delimiter: str | None,
) -> Iterator[Piece]:
    """Yield pieces of `size` rows, with stray rows marked. `tables` reads the cells at given places."""
    places = sorted({*range(min(LABEL_COLUMNS, len(header))), *columns.values()})
    batches = in_batches(chain([grid_table([], places)], tables(places)), size)
    first_row = 1
    table = next(batches)
    while table is not None:
        following = next(batches, None)
        cells = Cells(table, row_numbers(first_row, table.num_rows), origin, options, delimiter)
        strays = _totals(cells, header, ends_file=following is None) | _repeated_headers(cells, header)
        requested = table.select([str(place) for place in columns.values()]).rename_columns(list(columns))
        yield LoadedPiece(first_row, replace(cells, table=requested, strays=strays))
        first_row += table.num_rows
        table = following


def _is_empty(column: pa.ChunkedArray) -> Bools:
    return as_numpy(pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(False))


def _repeated_headers(cells: Cells, header: Sequence[str]) -> dict[int, str]:
    """Return the problem to report for each row that repeats the header, by row number."""
    repeats = np.ones(len(cells), dtype=bool)
    for place in cells.table.schema.names:
        if not repeats.any():
            break
        if header[int(place)].strip()[:1].isalpha() and not has_bytes(cells.table.column(place), *LETTER_BYTES):
            return {}
        # Joining files leaves each one's byte-order mark before its header.
        texts = pc.utf8_trim(cells.table.column(place), " \ufeff")
        repeats &= as_numpy(pc.equal(texts, header[int(place)].strip()).fill_null(False))
    return dict.fromkeys(cells.rows[repeats].tolist(), f"repeats the header, as when files are joined.\n{REMEDY}")


def _totals(cells: Cells, header: Sequence[str], ends_file: bool) -> dict[int, str]:
    """Return the problem to report for each row that totals others, by row number.

    "Total" may be a level, as a kind of cover. It marks a totals row if no row but the file's last has it, or if its
    rows have gaps where no other row does. A last row with such a gap needs no label if it sums a column.
    """
    if len(cells) < 2:
        return {}
    table, totals = cells.table, {}
    declared = declared_kinds(cells)
    last_row = pa.array([column[-1:].fill_null("NA")[0].as_py() for column in table.columns], pa.string())
    ends_in_label = matches(last_row, TOTAL_LABEL) & ends_file
    for index, place in enumerate(table.schema.names):
        name = header[int(place)].strip()
        if (index >= LABEL_COLUMNS and not ends_in_label[index]) or declared.get(folded(name)) == "text":
            continue
        if not has_bytes(table.column(index), *LETTER_BYTES):
            continue
        labelled = matches(table.column(index).fill_null(""), TOTAL_LABEL)
        if not labelled.any() or labelled.all():
            continue
        alone = ends_in_label[index] and labelled.sum() == 1
        if alone or any((_is_empty(column) == labelled).all() for column in table.columns):
            for row in np.flatnonzero(labelled).tolist():
                totals[int(cells.rows[row])] = (
                    f"looks like a totals row: column {name!r} has {quoted(table.column(index)[row].as_py())}.\n"
                    f"{REMEDY} If it is data, set data.read.types: {{{name}: text}}."
                )
    if ends_file and not totals and (summed := _summed_column(cells, _is_empty(last_row))):
        name = header[int(summed)].strip()
        totals[int(cells.rows[-1])] = f"looks like a totals row: it holds the sum of column {name!r}.\n{REMEDY}"
    return totals


def _summed_column(cells: Cells, ends_empty: Bools) -> str | None:
    """Return a column whose last cell sums those above, if the last row also has a gap that no other has."""
    if not any(_is_empty(cells.table.column(index)).sum() == 1 for index in np.flatnonzero(ends_empty).tolist()):
        return None
    for place in cells.table.schema.names:
        column = distinct(cells, place)
        try:
            values = parse_numerals(column).values[column.codes]
        except InputError:
            continue  # A doubtful decimal mark is reported when the column is typed.
        above = values[:-1][np.isfinite(values[:-1]) & (values[:-1] != 0)]
        if len(above) >= LEAST_SUMMED and (total := math.fsum(above / len(above)) * len(above)):
            ratio = float(values[-1]) / total
            # Earlier pieces add to the sum.
            if ratio >= 1 - SUM_TOLERANCE and (ratio <= 1 + SUM_TOLERANCE or cells.rows[0] > 1):
                return str(place)
    return None
