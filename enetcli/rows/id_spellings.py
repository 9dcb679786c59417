"""Other spellings of ids, such as a spreadsheet makes by dropping their leading zeros."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.arrays import Keys
from enetcli.files import Cells, keys
from enetcli.files.cells import row_numbers
from enetcli.rows.shard import Shard
from enetcli.spec import ReadOptions

WIDEST_ID, ROWS_TRIED = 24, 2000


def id_keys(ids: Mapping[str, pa.Array]) -> Keys:
    """Return the keys of untyped ids."""
    table = pa.table(dict(ids))
    return keys(Cells(table, row_numbers(1, len(table)), "the ids", ReadOptions()), list(ids), None)


def without_padding(ids: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(ids, "0") if ids.type == pa.string() else ids


def _spellings(ids: pa.Array) -> Iterator[pa.Array]:
    bare = without_padding(texts := ids.cast(pa.string()))
    yield from (pc.utf8_upper(texts), pc.utf8_lower(texts))
    yield from (pc.utf8_lpad(bare, width, "0") for width in range(1, WIDEST_ID + 1))


def respelt_id(shard: Shard, lost: Keys) -> tuple[int, str, str] | None:
    """Return a row, its id, and another spelling of that id whose key is among the `lost` ones, if one is found."""
    rows = np.arange(0, len(shard.y), len(shard.y) // ROWS_TRIED + 1)
    ids = {name: column.take(rows) for name, column in shard.ids.items()}
    for name, column in ids.items():
        for spelt in _spellings(column):
            for place in np.flatnonzero(np.isin(id_keys({**ids, name: spelt}), lost))[:1].tolist():
                return int(shard.row_numbers[rows[place]]), str(column[place]), str(spelt[place])
    return None
