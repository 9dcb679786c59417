"""Excel workbooks. Cells become the strings that a text file would hold, so both are typed by the same rules."""

import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from enetcli.errors import InputError
from enetcli.files.cells import Piece, folded
from enetcli.files.distinct import EXACT_INTEGERS
from enetcli.files.formulas import uncalculated_cells
from enetcli.files.grid import grid_pieces
from enetcli.files.header import HEADER_ADVICE, SAMPLE_LINES, extent, filled, placeholder_rows, title_rows
from enetcli.files.notes import MOST_NOTE_LINES, report_notes, rows_of_notes
from enetcli.files.numerals import AMBIGUOUS_NUMERAL, declared_mark
from enetcli.spec import ReadOptions, suggest

SheetCells = Sequence[Sequence[object]]


class WorkbookReader:
    """One sheet of a workbook, held in memory: a sheet has at most about a million rows."""

    advice = f"{HEADER_ADVICE}, or set data.read.sheet."
    rows: int | None = None
    has_one_schema = False

    def __init__(self, path: Path, options: ReadOptions, expected: Collection[str]) -> None:
        self._origin, self._options = path.name, options
        self._mark = declared_mark(options) or "."
        sheet, whole = _load(path, options.sheet)
        whole = whole[options.skip or 0 :]
        if not (grid := [row for row in whole if _has_values(row)]):
            raise InputError(f"{path.name} has no table.\nCheck data.read.sheet and data.read.skip.")
        top = [list(map(self._text, row)) for row in grid[:SAMPLE_LINES]]
        start = title_rows(top) if options.skip is None and not options.columns else 0
        start += placeholder_rows(top[start:], expected) if options.skip is None and not options.columns else 0
        self.header, self._grid = top[start], grid[start + 1 :]
        if options.columns:
            if len(options.columns) != (width := max(map(extent, top))):
                problem = f"{path.name} has {width} columns, but data.read.columns names {len(options.columns)}"
                raise InputError(f"{problem}.\nName them all.")
            is_header = list(map(folded, self.header[:width])) == list(map(folded, options.columns))
            self.header, self._grid = list(options.columns), grid[is_header:]
        self._uncalculated: dict[int, str] = {}
        if options.is_current:
            self._uncalculated = _uncalculated(path, sheet)
            last = [list(map(self._text, row)) for row in whole[-MOST_NOTE_LINES:]]
            if notes := list(filter(filled, last[len(last) - rows_of_notes(last[::-1], extent(self.header)) :])):
                report_notes(path.name, notes)
                self._grid = self._grid[: -len(notes)]

    def pieces(self, columns: Mapping[str, int], size: int) -> Iterator[Piece]:
        for name in (name for name, place in columns.items() if place in self._uncalculated):
            raise InputError(
                f"{self._origin}: column {name!r} has formulas with no stored value, such as that in "
                f"{self._uncalculated[columns[name]]}.\nOpen the workbook in a spreadsheet program, and save it again."
            )
        return grid_pieces(self._tables, self.header, columns, size, self._origin, self._options, None)

    def _tables(self, places: Sequence[int]) -> Iterator[pa.Table]:
        yield pa.table(
            {str(place): pa.array([self._text(row[place]) for row in self._grid], pa.string()) for place in places}
        )

    def _text(self, cell: object) -> str:
        """Return a cell as a text file would hold it."""
        if isinstance(cell, float):
            if cell.is_integer() and abs(cell) <= EXACT_INTEGERS:
                return str(int(cell))
            # A fourth decimal keeps the number 1.234 from ever being taken for thousands.
            text = repr(cell)
            return (text + "0" if re.fullmatch(AMBIGUOUS_NUMERAL, text) else text).replace(".", self._mark)
        if isinstance(cell, bool):
            return str(cell).lower()
        if isinstance(cell, CellError):
            return cell.value
        return cell.isoformat() if isinstance(cell, date) else str(cell).replace("\r\n", "\n")


def _has_values(row: Sequence[object]) -> bool:
    return any(str(cell).strip() for cell in row)


def _grid(sheet: CalamineSheet) -> SheetCells:
    """Return the sheet's cells from A1. A cell that is merged down a column gives its value to each of its rows."""
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        for row in grid[top + 1 : bottom + 1]:
            if left == right < len(row) and _has_values(row):
                row[left] = grid[top][left]
    return grid


def _uncalculated(path: Path, sheet: str) -> dict[int, str]:
    try:
        return uncalculated_cells(path, sheet)
    except (BadZipFile, zlib.error, EOFError, LookupError, ValueError, SyntaxError, RuntimeError) as error:
        raise InputError(f"{path.name} is damaged: {error}.\nSave it again.") from error


def _load(path: Path, sheet: str | None) -> tuple[str, SheetCells]:
    """Return the name and the cells of the named sheet, or else of the only visible one that holds a table."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [info for info in book.sheets_metadata if info.typ == SheetTypeEnum.WorkSheet]
            names = [info.name for info in sheets]
            if sheet is not None and sheet not in names:
                raise InputError(
                    f"{path.name} has no sheet {sheet!r}.{suggest(sheet, names)}\n"
                    f"Set data.read.sheet to one of {', '.join(map(repr, names))}."
                )
            wanted = [sheet] if sheet else [info.name for info in sheets if info.visible == SheetVisibleEnum.Visible]
            grids = {name: _grid(book.get_sheet_by_name(name, load_merged_cells=True)) for name in wanted}
    except (CalamineError, UnicodeError) as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook: {error}.\n"
            "If it is truncated, damaged or has a password, save it again. Unpack a zip archive first."
        ) from error
    used = [name for name, grid in grids.items() if any(map(_has_values, grid))]
    tables = [name for name in used if any(filled(list(map(str, row))) > 1 for row in grids[name])] or used
    if len(tables) > 1:
        raise InputError(
            f"{path.name} has tables on several sheets: {', '.join(map(repr, tables))}.\n"
            "Set data.read.sheet to the one to read."
        )
    return (tables[0], grids[tables[0]]) if tables else ("", [])
