"""Arrow IPC, SAS, Stata and R files. Each is read whole by one library, and is then a table in memory."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from enetcli.errors import InputError
from enetcli.imports import UNUSED_MODULES

TITLES = {
    "arrow": "Arrow",
    "arrow stream": "Arrow",
    "sas7bdat": "SAS",
    "xport": "SAS transport",
    "stata": "Stata",
    "rds": "R",
}
XPORT_ZERO = 1e-78
"""pandas reads the 0 of a transport file as 5.4e-79."""


def _r_times(seconds_each: int) -> Callable[[Any, Any], Any]:
    """Return what turns one of R's classes of dates, which count from 1970, into times."""

    def convert(counts: Any, attributes: Any) -> Any:
        import pandas as pd

        seconds: Any = np.ma.filled(np.ma.asarray(counts, float), np.nan) * seconds_each
        times = pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))
        zone = next(iter(attributes.get("tzone", ())), None)
        return times.tz_localize("UTC").tz_convert(str(zone)).tz_localize(None) if zone else times

    return convert


def _r_frame(path: Path, encoding: str | None) -> Any:
    """Return a data frame or a matrix as it is, and a vector as the one column `fold`."""
    import pandas as pd
    import rdata

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _r_times(86_400), "POSIXct": _r_times(1)}
    held = rdata.read_rds(path, constructor_dict=classes, default_encoding=encoding)
    held = held.to_pandas() if hasattr(held, "to_pandas") else held
    if isinstance(held, pd.DataFrame):
        return held
    if getattr(held, "ndim", None) != 1:
        raise ValueError("it holds neither a data frame, a matrix with column names, nor a vector")
    return pd.DataFrame({"fold": held})


def _frame(path: Path, format: str, encoding: str | None) -> Any:
    UNUSED_MODULES.discard("pandas")
    import pandas as pd

    if format == "rds":
        return _r_frame(path, encoding)
    if format == "stata":
        frame = pd.read_stata(path)
        # A column may have labels for only some of its values.
        labelled = frame.select_dtypes("category")
        return frame.assign(**{name: labelled[name].cat.rename_categories(str) for name in labelled})
    frame = pd.read_sas(path, format=format, encoding=encoding or ("utf-8" if format == "xport" else "infer"))
    numbers = frame.select_dtypes("float") if format == "xport" else ()
    return frame.assign(**{name: frame[name].mask(frame[name].abs() < XPORT_ZERO, 0.0) for name in numbers})


def read_whole(path: Path, format: str, encoding: str | None) -> Any:
    """Return an Arrow table or a pandas DataFrame."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if format == "arrow":
                from pyarrow.feather import read_table

                table = read_table(path)
            elif format == "arrow stream":
                table = pa.ipc.open_stream(pa.py_buffer(path.read_bytes())).read_all()
            else:
                return _frame(path, format, encoding)
            table.validate(full=True)
            return table
    except Exception as error:  # each library has errors of its own for a damaged file
        remedy = "Set data.read.encoding." if isinstance(error, UnicodeError) else "If it is damaged, export it again."
        problem = " ".join(str(error).split())[:200].rstrip(".") or "it claims more memory than there is"
        raise InputError(f"{path.name} cannot be read as a {TITLES[format]} file: {problem}.\n{remedy}") from error
