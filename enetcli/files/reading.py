"""What a column means, as stored with a model."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "text", "boolean", "date"]


@dataclass(frozen=True)
class Reading:
    """How one column was read. `Reading(**asdict(reading))` gives it back, through JSON too."""

    kind: Kind
    decimal: str | None = None
    """The decimal mark, if the column was written as text and its mark was given or could be told."""
    thousands: str | None = None
    """The thousands separator, if the spec gave one."""
    delimiter: str | None = None
    """The delimiter of the file that `decimal` was learned from. A file with another need not share its mark."""
    date_format: str | None = None
    """The strptime format, if the spec gave one."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February, if the column showed it."""
    integers: bool = False
    """Whether the values were plain integers, so that as ids they are written as int64."""
    as_written: bool = False
    """Whether a text's labels keep their zeros, so that 7 and 7.0 are two. In format 1 they never do."""
    keep_case: bool = False
    """Whether the spec declared the column text, so that levels may differ by case alone."""


def describe_reading(reading: Reading) -> str:
    """Return what a column holds, in words."""
    if reading.kind == "number":
        return "numbers" + (f" with the decimal mark {reading.decimal!r}" if reading.decimal else "")
    if reading.kind == "date" and reading.day_first is not None:
        return f"dates with the {'day' if reading.day_first else 'month'} first"
    return {"date": "dates", "boolean": "true or false", "text": "text"}[reading.kind]
