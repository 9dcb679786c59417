"""A data file of any format, or a table in memory: its column names, its identity, and its rows in pieces."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from enetcli.errors import InputError
from enetcli.files.cells import Piece, folded, quoted, tidy
from enetcli.files.formats import format_of
from enetcli.files.memory import TABLE_NAME, MemoryReader
from enetcli.files.normalising import NormalisedPiece
from enetcli.files.parquet import ParquetReader, parquet_files
from enetcli.spec import ReadOptions, suggest

PIECE_ROWS = 1 << 20
PIECE_CELLS = 1 << 25
NAMES_SHOWN = 8


class Reader(Protocol):
    """The reader of one format."""

    header: list[str]
    """Column names as the file writes them, in order; empty for a column that is no data."""
    rows: int | None
    has_one_schema: bool
    """Whether each column has a stored type, which is the same in every piece."""
    advice: str
    """What to try when columns are absent."""

    def pieces(self, columns: Mapping[str, int], size: int) -> Iterator[Piece]:
        """Yield pieces of about `size` rows, with the columns at these places in the header under these names."""


class Source:
    """An opened data file, or folder of Parquet files."""

    def __init__(self, path: Path, options: ReadOptions, expected: Collection[str] = ()) -> None:
        self._signatures = _signatures(path)
        self._attach(_reader(path, list(self._signatures), options, expected), options, path, path.name)

    def _attach(self, reader: Reader, options: ReadOptions, path: Path | None, name: str) -> None:
        self.path = path
        """Where the data is, or None for a table in memory."""
        self.name = name
        """What messages call the data."""
        self.rows, self.has_one_schema, self.advice = reader.rows, reader.has_one_schema, reader.advice
        self._reader, self._options = reader, options
        self._header = [tidy(column) for column in reader.header]
        self._places = {column: place for place, column in enumerate(self._header) if column}
        self.names = list(self._places)

    @cached_property
    def _loose_names(self) -> dict[str, str | None]:
        """The column that each folded name stands for, or None where it stands for several."""
        names: dict[str, str | None] = {}
        for name in self.names:
            key = folded(name)
            names[key] = None if key in names else name
        return names

    @property
    def files(self) -> list[Path]:
        """The files that hold the data. A table in memory has none."""
        return [] if self.path is None else list(self._signatures)

    def find(self, name: str) -> str | None:
        """Return the column with this name, or else the only one that differs from it just by case or composition."""
        if name in self._places:
            return name
        return tidy(name) if tidy(name) in self._places else self._loose_names.get(folded(name))

    def pieces(self, columns: Sequence[str]) -> Iterator[Piece]:
        """Return all rows of these columns in pieces, under the names given here."""
        places = self._locate(columns)
        pieces = self._reader.pieces(places, max(1, min(PIECE_ROWS, PIECE_CELLS // max(1, len(places)))))
        if not self._options.is_current:
            return pieces
        return (NormalisedPiece(piece.first_row, piece.rows, piece) for piece in pieces)

    def sha256(self) -> str:
        """Return the hash of the file's bytes or, for a folder, of its files' relative names and hashes."""
        if self.path is None:
            raise TypeError("A table in memory has no file to hash. Hash the bytes of as_parquet().")
        if self.path in self._signatures:
            return _sha256(self.path)
        lines = (f"{_sha256(file)}  {file.relative_to(self.path).as_posix()}\n" for file in self._signatures)
        return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()

    def confirm_unchanged(self) -> None:
        """Raise if any file was replaced, rewritten, added or removed since this source was opened."""
        try:
            unchanged = self.path is None or _signatures(self.path) == self._signatures
        except OSError:
            unchanged = False
        if not unchanged:
            raise InputError(f"{self.path} changed while it was being read.\nRun again once it is fully written.")

    def _locate(self, columns: Sequence[str]) -> dict[str, int]:
        """Return each column's place in the header. Raise if one is absent, or shares its name with another."""
        stored_names = {name: stored for name in columns if (stored := self.find(name))}
        if absent := [name for name in dict.fromkeys(columns) if name not in stored_names]:
            raise self._absent_columns_error(absent)
        counts = Counter(self._header)
        if repeated := [stored for stored in stored_names.values() if counts[stored] > 1]:
            raise InputError(f"{self.name}: more than one column is named {repeated[0]!r}.\nRename all but one.")
        return {name: self._places[stored] for name, stored in stored_names.items()}

    def _absent_columns_error(self, absent: list[str]) -> InputError:
        # Each suggestion compares all names, which is too slow when a wide file lacks thousands.
        hints = {name: suggest(name, self.names) for name in absent[:NAMES_SHOWN]}
        lines = [f"{self.name} has no column {name!r}.{hint}" for name, hint in hints.items()]
        if others := absent[NAMES_SHOWN:]:
            lines.append(f"It also lacks {', '.join(map(repr, others))}.")
        shown = ", ".join(map(quoted, self.names[:NAMES_SHOWN]))
        more = f" and {len(self.names) - NAMES_SHOWN:,} more" if len(self.names) > NAMES_SHOWN else ""
        return InputError("\n".join([*lines, f"Its columns are {shown}{more}. {self.advice}".strip()]))


class TableSource(Source):
    """A table in memory, which gives the names, cells and pieces that it would give as a Parquet file."""

    _reader: MemoryReader

    def __init__(self, table: object, options: ReadOptions) -> None:
        self._attach(MemoryReader(table, options), options, None, TABLE_NAME)

    def as_parquet(self, columns: Sequence[str]) -> bytes:
        """Return a Parquet file of these columns, under the names given here. Equal tables give equal bytes."""
        return self._reader.as_parquet(self._locate(columns))


def open_source(data: object, options: ReadOptions, expected: Collection[str] = ()) -> Source:
    """Open a pandas or Arrow-compatible table, or the path of a data file or of a folder of Parquet files.

    The names of some `expected` columns show which row is the header, where there is one of placeholders above it.
    """
    if not isinstance(data, str | os.PathLike):
        return TableSource(data, options)
    try:
        return Source(Path(data), options, expected)
    except OSError as error:
        raise _unreadable(Path(data), error) from error


def _reader(path: Path, files: list[Path], options: ReadOptions, expected: Collection[str]) -> Reader:
    if path.is_dir():
        return ParquetReader(path, files, options)
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device, and data is read more than once.\nSave it to a file first.")
    if (format := format_of(path)) == "parquet":
        return ParquetReader(path, files, options)
    if format == "workbook":
        from enetcli.files.workbook import WorkbookReader

        return WorkbookReader(path, options, expected)
    if format == "text":
        from enetcli.files.delimited import DelimitedReader

        return DelimitedReader(path, options, expected)
    from enetcli.files.whole_tables import read_whole

    return MemoryReader(read_whole(path, format, options.encoding), options, path.name)


def _signatures(path: Path) -> dict[Path, tuple[int, ...]]:
    """Return the inode, size and times of each data file, in the order of reading."""
    stats = {file: file.stat() for file in (parquet_files(path) if path.is_dir() else [path])}
    return {file: (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats.items()}


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror or error}.\nCheck the path and its permissions.")
