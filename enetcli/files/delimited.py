"""CSV and other delimited text, gzipped or not.

The file is taken in blocks of whole lines. Arrow parses a block in which every line is one well-formed row. Any other
block goes to the standard library's strict parser, which is slower but can say which row is wrong, and does not let an
unclosed quote swallow the rows after it.
"""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from enetcli.errors import InputError
from enetcli.files.cells import Piece, folded, quoted
from enetcli.files.distinct import matches
from enetcli.files.formats import GZIP_MAGIC
from enetcli.files.grid import blank_rows, grid_pieces, grid_table
from enetcli.files.header import (
    HEADER_ADVICE,
    SAMPLE_LINES,
    extent,
    filled,
    find_dialect,
    has_row_names,
    placeholder_rows,
    title_rows,
)
from enetcli.files.notes import MOST_NOTE_LINES, report_notes, rows_of_notes
from enetcli.files.quoting import BARE_NA, QUOTED, quotes_all_text, with_bare_na_marked, with_standard_quotes
from enetcli.spec import ReadOptions

BYTE_ORDER_MARKS = ((codecs.BOM_UTF8, "utf-8-sig"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))
BLOCK_CHARACTERS = 1 << 23
# Bytes shown on each side of one that cannot be decoded.
CONTEXT_BYTES = 20
SAMPLE_CHARACTERS = 1 << 20
# Arrow's work for each block and column is fixed, so wide files need large blocks.
PARSE_BYTES = 1 << 22


class DelimitedReader:
    """A text file whose cells are all read as strings."""

    advice = f"{HEADER_ADVICE}, or set data.read.delimiter."
    rows: int | None = None
    has_one_schema = False

    def __init__(self, path: Path, options: ReadOptions, expected: Collection[str]) -> None:
        self._path, self._options, self._has_reported_notes = path, options, False
        with self._open() as file:
            self._skip = sum(1 for _ in islice(file, options.skip or 0))
            lines = file.readlines(SAMPLE_CHARACTERS)[:SAMPLE_LINES]
            if any("\0" in line for line in lines):
                raise UnicodeError("it holds zero bytes, as UTF-16 text and damaged or binary files do")
            if not any(line.strip() for line in lines):
                below = " below the lines that data.read.skip leaves out" if self._skip else ""
                raise InputError(f"{path.name} is empty{below}.\nA data file needs a header row of column names.")
            self._delimiter, above = find_dialect(lines, options.delimiter, len(options.columns))
            lines = io.StringIO(self._standardised("".join(lines))).readlines()
            if options.skip is None:
                rows = list(self._parser(lines[above:], strict=False))
                titles = 0 if options.columns or has_row_names(lines[above:], self._delimiter) else title_rows(rows)
                titles += 0 if options.columns else placeholder_rows(rows[titles:], expected)
                self._skip = above + sum(1 + "".join(row).count("\n") for row in rows[:titles])
                lines = lines[self._skip :]
        self._has_header = True
        with self._open() as file:
            self.header = self._read_header(file)
        if options.columns:
            self._has_header = list(map(folded, self.header)) == list(map(folded, options.columns))
            self.header = list(options.columns)
        elif has_row_names(lines, self._delimiter):
            self.header.insert(0, "")
        self._is_bare_na_missing = options.is_current and quotes_all_text(lines, self._delimiter)

    def _standardised(self, text: str) -> str:
        return with_standard_quotes(text, self._delimiter) if self._options.is_current else text

    def pieces(self, columns: Mapping[str, int], size: int) -> Iterator[Piece]:
        return grid_pieces(self._tables, self.header, columns, size, self._path.name, self._options, self._delimiter)

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        """Open the file as decoded text with \\n for every line end, and turn any failure into an InputError."""
        name, encoding = self._path.name, self._options.encoding or "utf-8"
        try:
            with self._path.open("rb") as raw:
                stream = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_MAGIC) else raw
                start = stream.peek(len(codecs.BOM_UTF8))
                encoding = next((codec for mark, codec in BYTE_ORDER_MARKS if start.startswith(mark)), encoding)
                with io.TextIOWrapper(stream, encoding) as file:
                    yield file
        except UnicodeError as error:
            raise InputError(
                f"{name} is not {encoding} text: {_undecodable(error)}.\nSet data.read.encoding: "
                "cp1252 for Windows in Western Europe and the Americas, cp1250 for Central Europe, or utf-16-le."
            ) from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{name} is truncated or damaged: {error}.\nCopy or export it again.") from error
        except (OSError, LookupError, csv.Error) as error:
            raise InputError(f"Cannot read {name}: {error}.\nCheck the file, and data.read.") from error

    def _parser(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        """Return a parser that yields the fields of each row in these lines."""
        # The strict parser allows no space after a closing quote.
        delimiter = re.escape(self._delimiter)
        padded = re.compile(rf"((?:^|{delimiter}) *+{QUOTED}) *(?={delimiter}|$)")
        trimmed = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
        return csv.reader(trimmed, delimiter=self._delimiter, skipinitialspace=True, strict=strict)

    def _read_header(self, file: TextIO) -> list[str]:
        """Return the column names, and leave the file at the first row."""
        deque(islice(file, self._skip), maxlen=0)
        if not self._has_header:
            return []
        try:
            return next(filter(filled, self._parser(map(self._standardised, file))), [])
        except csv.Error as error:
            raise InputError(
                f"{self._path.name}: the header has an unclosed or misplaced quote ({error}).\n{self.advice}"
            ) from error

    def _tables(self, places: Sequence[int]) -> Iterator[pa.Table]:
        """Yield the cells at these places in each row that is not blank, a block at a time."""
        with self._open() as file:
            self._read_header(file)
            rows_before, ahead = 0, iter(list[str]())
            while block := "".join(ahead) + file.read(BLOCK_CHARACTERS) + file.readline():
                # Lines are read ahead, so that any notes lie wholly in the last block.
                ahead = iter(lines := list(islice(file, MOST_NOTE_LINES)))
                if len(lines) < MOST_NOTE_LINES and self._options.is_current:
                    block = self._without_notes(block + "".join(ahead))
                block = self._standardised(block)
                table = self._parse_with_arrow(block, places)
                if table is None:
                    table = grid_table(list(self._parse_strictly(block, chain(ahead, file), rows_before)), places)
                    if self._is_bare_na_missing:
                        table = pa.table(
                            [pc.if_else(pc.equal(c, BARE_NA), None, c) for c in table.columns], table.column_names
                        )
                rows_before += table.num_rows
                yield table

    def _possible_note(self, line: str) -> list[str]:
        """Return a line's fields. Where spaces part them, a line that is no row is one sentence."""
        row = next(self._parser([self._standardised(line)], strict=False), [])
        is_sentence = self._delimiter == " " and extent(row) != len(self.header) and not any(map(str.isdigit, row[:1]))
        return [" ".join(row)] if is_sentence else row

    def _without_notes(self, block: str) -> str:
        """Return the file's last block without any notes below the table."""
        lines = block.rsplit("\n", MOST_NOTE_LINES)[-MOST_NOTE_LINES:]
        lines = list(takewhile(lambda line: line.count('"') % 2 == 0, reversed(lines)))[::-1]
        rows = map(self._possible_note, reversed(lines))
        if not (count := rows_of_notes(rows, extent(self.header), block.endswith("\n") and self._delimiter != " ")):
            return block
        if not self._has_reported_notes:
            report_notes(self._path.name, list(map(self._possible_note, lines[-count:])))
            self._has_reported_notes = True
        return block[: -len("\n".join(lines[-count:]))]

    def _parse_with_arrow(self, block: str, places: Sequence[int]) -> pa.Table | None:
        """Return the cells at these places of a block, or None unless each of its lines is one full row."""
        data = block.encode()
        if not self._delimiter.isascii() or data.startswith(codecs.BOM_UTF8):
            return None
        if self._delimiter == " " and (block.startswith(" ") or any(gap in block for gap in ("  ", "\n ", " \n"))):
            return None
        if '"' in block:
            delimiter = rf"\x{ord(self._delimiter):02x}"
            field = rf'("([^"\n]|"")*" *| *([^" \n{delimiter}][^\n{delimiter}]*)?)'
            if not matches(pa.array([data]), rf"({field}[\n{delimiter}])*{field}")[0]:
                return None
        names = [str(place) for place in places]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=list(map(str, range(len(self.header)))), block_size=PARSE_BYTES),
                arrow_csv.ParseOptions(delimiter=self._delimiter),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=names,
                    check_utf8=False,
                    null_values=["NA"],
                    strings_can_be_null=self._is_bare_na_missing,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        # Only the whole line can tell a row of bare separators from a row whose values lie in other columns.
        return None if blank_rows(table).any() else table

    def _parse_strictly(self, block: str, rest: Iterable[str], row_number: int) -> Iterator[list[str]]:
        """Yield the rows that start in a block, which follows row `row_number`. The last may run on into `rest`."""
        width, least_width = len(self.header), extent(self.header)
        block = with_bare_na_marked(block, self._delimiter) if self._is_bare_na_missing else block
        lines = io.StringIO(block)
        parser = self._parser(chain(lines, rest))
        while lines.tell() < len(block):
            start = lines.tell()
            try:
                row = next(parser)
            except csv.Error as error:
                problem = f"has an unclosed or misplaced quote ({error})"
                raise self._bad_row(row_number + 1, block, start, problem) from error
            # A lone "" is how a file of one column writes a missing value.
            if not "".join(row).strip() and (width > 1 or not block.startswith('"', start)):
                continue
            row_number += 1
            if len(row) < least_width or filled(row[width:]):
                names = "data.read.columns" if self._options.columns else "the header"
                problem = f"has {len(row)} fields where {names} has {width}"
                if len(row) < least_width and not block[lines.tell() :].strip():
                    problem += ", so the file may be truncated or end in a footnote"
                raise self._bad_row(row_number, block, start, problem)
            if self._swallows_rows(block[start : lines.tell()]):
                raise self._bad_row(row_number, block, start, "has an unclosed quote, which swallows the rows after it")
            yield row

    def _swallows_rows(self, text: str) -> bool:
        """Return whether a row runs over lines that would each be a full row, were it not for two stray quotes."""
        separators = len(self.header) - 1
        lines = text.rstrip("\n").split("\n")
        return len(lines) > 1 and separators > 1 and all(line.count(self._delimiter) == separators for line in lines)

    def _bad_row(self, row: int, block: str, start: int, problem: str) -> InputError:
        line = block[start:].partition("\n")[0].replace(BARE_NA, "NA")
        return InputError(
            f"{self._path.name}: row {row} {problem}: {quoted(line)}.\n"
            f'Correct or delete it. A value that holds {self._delimiter!r} goes in quotes, with any " in it doubled. '
            "If the table's layout was mistaken, set data.read.delimiter and data.read.skip."
        )


def _undecodable(error: UnicodeError) -> str:
    """Return what could not be decoded, with the text round it."""
    if not isinstance(error, UnicodeDecodeError):
        return str(error)
    nearby = error.object[max(0, error.start - CONTEXT_BYTES) : error.start + CONTEXT_BYTES]
    return f"it has {quoted(nearby.decode(error.encoding, 'replace'))}"
