"""Tells a data file's format from its first bytes, and names those that are not read. Extensions are often wrong."""

import gzip
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from enetcli.errors import InputError

HEAD_BYTES = 1 << 16
GZIP_MAGIC = b"\x1f\x8b"
READ = {
    "parquet": rb"PAR1",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "arrow": rb"ARROW1\0\0|FEA1\0\0",
    "arrow stream": rb"\xff\xff\xff\xff",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\0\x01]",
    "rds": rb"[XB]\n\0{0,3}[\x02\x03]",
}
NOT_READ = {
    "an ARFF file": rb"(?i)(\s|%[^\n]*\n)*+@relation\s",
    "JSON": rb'\s*+(\[\s*+)?(\{\s*"[^"\n]*"\s*:|\[\s*["\d-])',
    "XML or HTML": rb"(?i)\s*<(\?xml|!doctype|html|table)\b",
    "a LIBSVM file": rb"[-+.\d]+( \d+:[-+.\de]+){2,} ?\r?\n",
    "an R workspace (.RData), not a single object from saveRDS": rb"RD[ABX][23]\n",
    "an SPSS file": rb"\$FL[23]@",
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "an Access database": rb"\0\x01\0\0Standard ",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05][\x95c}\](]",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\0-\x08\x0a\x0e-\x1f].{0,200}\0",
    "a PDF": rb"%PDF-",
    "compressed with bzip2": rb"BZh\d1AY",
    "compressed with xz": rb"\xfd7zXZ",
    "compressed with zstd": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a tar archive": rb".{257}ustar[\0 ]",
}
TABLE_LOGS = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table", "metadata/*.metadata.json": "an Iceberg table"}


def _head(path: Path) -> tuple[bytes, bool]:
    """Return a file's first bytes, from within any gzip, and whether it has one."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(GZIP_MAGIC):
        with suppress(EOFError, zlib.error, gzip.BadGzipFile), gzip.open(path) as inner:  # the reader will say so
            return inner.read(HEAD_BYTES), True
    return head.removeprefix(b"\xef\xbb\xbf"), False


def format_of(path: Path) -> str:
    """Return a key of READ, or "text". Raise if the file is of a known format that is not read."""
    head, is_gzipped = _head(path)
    suffix = path.suffix.lower()
    if suffix == ".parquet" or (suffix == ".rds" and not head.startswith(b"RD")):  # R compresses in several ways
        return suffix[1:]
    found = next((name for name, start in READ.items() if re.match(start, head)), None)
    if found and is_gzipped and found != "rds":
        raise InputError(f"{path.name} is a gzipped {found} file.\nUnpack it first.")
    if found and not (found == "parquet" and suffix == ".csv"):
        return found
    for name in (name for name, start in NOT_READ.items() if re.match(start, head, re.DOTALL)):
        raise InputError(
            f"{path.name} is {name}, which enetcli does not read.\n"
            "Unpack it, or save the table as CSV, Parquet, Arrow, Excel, SAS, Stata or .rds."
        )
    return "text"


def refuse_table_logs(root: Path, files: Iterable[Path]) -> None:
    """Raise if a folder's files belong to a table whose log says which of them are still part of it."""
    own = root.resolve()
    above = [
        folder for folder in own.parents if all("=" in name or name == "data" for name in own.relative_to(folder).parts)
    ]
    within = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    for folder in sorted({root, *above, *within}):
        for name in (name for pattern, name in TABLE_LOGS.items() if any(folder.glob(pattern))):
            raise InputError(
                f"{folder} is {name}, whose folder still holds the files that were removed from it.\n"
                "Export its current rows to plain Parquet, or pass them from Python as data=."
            )
