"""Data files to typed columns, in two steps.

Reading is raw: `open_source(path, options).pieces(columns)` gives pieces, and each piece reads to `Cells`, in which a
text file's values are still strings. `holds` and `keys` work on raw cells, so rows can be filtered and reserved before
any type is known. `infer_readings` then settles each column's meaning from the rows that it is shown, and `numbers`,
`number_matrix`, `levels` and `identifiers` apply those readings to any cells, from any file.

Bad values are reported with `raise fault(cells, name, mask, problem, remedy)`, which names the file, the column, the
first value under the mask and the first rows.
"""

from enetcli.data.cells import Cells, Piece, fault
from enetcli.data.conditions import holds
from enetcli.data.hashing import keys, label_keys, mix
from enetcli.data.inference import declared_kinds, infer_readings
from enetcli.data.labels import canonical_label, identifiers, levels
from enetcli.data.reading import Reading
from enetcli.data.source import Source, open_source
from enetcli.data.values import number_matrix, numbers

__all__ = [
    "Cells",
    "Piece",
    "Reading",
    "Source",
    "canonical_label",
    "declared_kinds",
    "fault",
    "holds",
    "identifiers",
    "infer_readings",
    "keys",
    "label_keys",
    "levels",
    "mix",
    "number_matrix",
    "numbers",
    "open_source",
]
