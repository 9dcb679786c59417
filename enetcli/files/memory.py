"""Tables in memory, which are read as they would be if they were saved as Parquet."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from enetcli.errors import InputError
from enetcli.files.cells import Cells, LoadedPiece, Piece, row_numbers
from enetcli.files.parquet import INDEX_PREFIX, OVERSIZED, TEXT_TYPES, value_type
from enetcli.spec import ReadOptions

TABLE_NAME = "the table"
# The rows in each row group of a file that pandas or Arrow writes. Pieces end where those groups would.
GROUP_ROWS = 1 << 20
# Plain strings are limited to 2 GB a chunk, Arrow cannot filter views, and Parquet has no times in whole seconds.
STORED_AS = {
    pa.string(): pa.large_string(),
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.time32("s"): pa.time32("ms"),
}


class MemoryReader:
    """A pandas DataFrame, or any table with Arrow's stream interface."""

    advice = ""
    has_one_schema = True

    def __init__(self, data: Any, options: ReadOptions, origin: str = TABLE_NAME) -> None:
        self._options, self._origin = options, origin
        # No object can be a DataFrame until pandas has been imported.
        if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
            names, self._columns = _frame_columns(data)
        else:
            data = _arrow_table(data)
            names, self._columns = data.column_names, data.columns
        self.header = ["" if name.startswith(INDEX_PREFIX) else name for name in names]
        self.rows: int | None = len(data)

    def pieces(self, columns: Mapping[str, int], size: int) -> Iterator[Piece]:
        table, rows = self._table(columns), self.rows or 0
        texts = frozenset(field.name for field in table.schema if _stored_type(field.type).id in TEXT_TYPES)
        for start, count in _spans(rows, size if columns else GROUP_ROWS):
            # A table that is built from no columns has no rows, but one that loses its columns keeps them.
            stored = _stored(table.slice(start, count)) if columns else pa.table({"": pa.nulls(count)}).select([])
            cells = Cells(stored, row_numbers(start + 1, count), self._origin, self._options, stored_as_text=texts)
            yield LoadedPiece(start + 1, cells)

    def as_parquet(self, columns: Mapping[str, int]) -> bytes:
        """Return a Parquet file that holds the columns at these places under these names."""
        sink = pa.BufferOutputStream()
        pq.write_table(_stored(self._table(columns)), sink, row_group_size=GROUP_ROWS)
        return bytes(sink.getvalue())

    def _table(self, columns: Mapping[str, int]) -> pa.Table:
        arrays = [_arrow_column(self._columns[place], name, self._origin) for name, place in columns.items()]
        return pa.Table.from_arrays(arrays, list(columns))


def _frame_columns(frame: Any) -> tuple[list[str], list[Any]]:
    """Return the names and values of a DataFrame's columns, then of the index levels with names of their own."""
    names = [str(label) for label in frame.columns]
    columns = [column for _, column in frame.items()]
    for level, label in enumerate(frame.index.names):
        if label is not None and str(label) not in names:
            names.append(str(label))
            columns.append(frame.index.get_level_values(level))
    return names, columns


def _arrow_table(data: Any) -> pa.Table:
    problem = f"The data, of type {type(data).__name__}, cannot be read as a table"
    remedy = "Pass a file's path, a pandas DataFrame, or a table that Arrow can read, such as a polars DataFrame."
    if not hasattr(data, "__arrow_c_stream__"):
        raise InputError(f"{problem}.\n{remedy}")
    try:
        stream = pa.RecordBatchReader.from_stream(data)
        # An empty batch of string views comes through the stream invalid.
        return pa.Table.from_batches([batch for batch in stream if batch.num_rows], stream.schema)
    except (pa.ArrowInvalid, TypeError) as error:
        raise InputError(f"{problem}: {error}.\n{remedy}") from error


def _arrow_column(column: Any, name: str, origin: str) -> pa.Array | pa.ChunkedArray:
    """Return a column of an Arrow table or a DataFrame as Arrow holds it."""
    if isinstance(column, pa.ChunkedArray):
        return column
    # The bands that pandas.cut makes have no Arrow type, so their labels stand for them.
    if column.dtype == "category" and column.dtype.categories.inferred_type == "interval":
        column = column.array.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        raise InputError(
            f"{origin}: column {name!r}, of type {column.dtype}, cannot be read: {error}.\n"
            "Give all its values one type, as with astype('string') or pandas.to_numeric, or leave it out."
        ) from error


def _spans(rows: int, size: int) -> Iterator[tuple[int, int]]:
    """Yield the offset and length of each piece that a Parquet file of this many rows is read in."""
    if not rows:
        yield 0, 0
    for group_start in range(0, rows, GROUP_ROWS):
        group_end = min(group_start + GROUP_ROWS, rows)
        step = size if group_end - group_start > OVERSIZED * size else GROUP_ROWS
        for start in range(group_start, group_end, step):
            yield start, min(step, group_end - start)


def _stored_type(arrow_type: pa.DataType) -> pa.DataType:
    return STORED_AS.get(value_type(arrow_type), value_type(arrow_type))


def _stored(table: pa.Table) -> pa.Table:
    """Return a copy of a table with one chunk in each column, no dictionaries, and types that Parquet keeps.

    A slice that was not copied would be pickled with all the rows of its table.
    """
    arrays = []
    for column in table.columns:
        plain = _stored_type(column.type)
        chunks = [
            chunk.dictionary.cast(plain).take(chunk.indices)
            if pa.types.is_dictionary(chunk.type)
            else chunk.cast(plain)
            for chunk in column.chunks
        ]
        arrays.append(pa.concat_arrays(chunks or [pa.nulls(0, plain)]))
    return pa.Table.from_arrays(arrays, table.column_names)
