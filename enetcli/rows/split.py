"""Which of the data's rows are development rows, and which are reserved. Each row is judged by itself, untyped."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from enetcli.arrays import Bools, Keys
from enetcli.files import Cells, holds, keys
from enetcli.files.hashing import label_keys
from enetcli.files.reading import Reading
from enetcli.mixing import mix
from enetcli.rows.columns import columns_in_use
from enetcli.spec import Spec
from enetcli.spec.schema import Data

TEST_SALT = 0x7E57
"""Keeps the draw of test rows apart from that of folds, which may share its seed."""
ALONE_SALT = 0xA104E
"""Keeps the key of a row with no group apart from that of a group with the same number."""


def _identities(data: Data, cells: Cells, readings: Mapping[str, Reading] | None) -> Keys:
    return keys(cells, data.id, readings) if data.id else cells.rows.astype(np.uint64)


def unit_keys(data: Data, cells: Cells, readings: Mapping[str, Reading] | None) -> Keys:
    """Return the key of each row's group, or else of the row itself. A row whose group is blank is alone in one."""
    if data.group is None:
        return _identities(data, cells, readings)
    key = keys(cells, [data.group], readings)
    if cells.options.is_current and (is_blank := key == label_keys([None])).any():
        key[is_blank] = mix(_identities(data, cells.take(is_blank), readings), ALONE_SALT)
    return key


@dataclass(frozen=True)
class Splitter:
    spec: Spec
    inherited: Keys | None = None
    """The sorted id keys of rows that an earlier run reserved. They are reserved here too."""
    has_folds: bool = True
    """False for a scheduled refit, whose data need not have the column that the folds came from."""

    def columns(self, predictors: list[list[str]], is_test_file: bool = False) -> list[str]:
        """Return the columns to read. A separate test file need not have those that only split the data."""
        return columns_in_use(self.spec, predictors, self.has_folds and not is_test_file, not is_test_file)

    def filtered(self, cells: Cells) -> Cells:
        """Apply the filter's conditions in turn, so that one can remove a row that the next could not read."""
        for condition in self.spec.data.filter:
            cells = cells.take(holds(cells, condition))
        return cells

    def is_reserved(self, cells: Cells) -> Bools:
        data, test = self.spec.data, self.spec.test
        reserved = np.zeros(len(cells), bool)
        if test is not None and test.where:
            reserved = np.logical_and.reduce([holds(cells, condition) for condition in test.where])
        elif test is not None and test.fraction is not None:
            key = _identities(data, cells, None) if test.shared_groups else unit_keys(data, cells, None)
            reserved = mix(mix(key, TEST_SALT), test.seed) < np.uint64(test.fraction * 2**64)
        if self.inherited is not None:
            reserved = reserved | np.isin(keys(cells, data.id, None), self.inherited)
        return reserved
