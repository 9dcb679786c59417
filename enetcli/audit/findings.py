"""What one level of an audit found: stored values set against recomputed ones, and how far apart they are."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from enetcli.arrays import Floats
from enetcli.errors import InputError

SHOWN = 20
"""Differences listed for each level. The rest are counted."""
LONG_FRACTION = re.compile(r"(?=[\d.]{13})\d+\.\d+")
LABELS = ("alpha", "lambda", "repeat", "fold", "term", "level", "quantity")
"""The columns that say which row of a table is meant."""


@np.errstate(all="ignore")
def distance(stored: Floats, found: Floats, floor: Floats | float = 0.0) -> Floats:
    """|stored - found| over the larger of |found| and `floor`. NaN equals NaN, and is infinitely far from a number."""
    apart = np.abs(stored - found) / np.fmax(np.abs(found), floor)
    is_same = (stored == found) | (np.isnan(stored) & np.isnan(found))
    return np.where(is_same, 0.0, np.where(np.isnan(apart), np.inf, apart))


def rounded(label: Any) -> Any:
    """A mean that fills gaps can become a break, so the last digits of a level's name can depend on the rows' order."""
    return LONG_FRACTION.sub(lambda found: f"{float(found[0]):.9g}", label) if isinstance(label, str) else label


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


@dataclass
class Findings:
    differences: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    largest: float = 0.0
    """The largest relative difference that was within its tolerance."""

    def fail(self, where: str, what: str, size: float | None = None) -> None:
        self.differences.append({"where": where, "what": what, "size": size if size and size < np.inf else None})

    @contextmanager
    def reading(self, where: str) -> Iterator[None]:
        """A stored file can hold anything at all. One that cannot be followed is a finding, and no crash."""
        try:
            yield
        except InputError as problem:
            self.fail(where, str(problem).partition("\n")[0])
        except (LookupError, TypeError, ValueError, AttributeError, pa.ArrowException) as problem:
            self.fail(where, f"it does not have the form that enetcli writes ({problem!r})")

    def judge(self, where: str, what: str, size: float, rtol: float) -> None:
        if size <= rtol:
            self.largest = max(self.largest, size)
        else:
            self.fail(where, what, size)

    def values(self, where: str, stored: Any, found: Any, rtol: float, floor: float = 0.0) -> None:
        """Compare JSON values. Only fractions may differ by `rtol`."""
        if stored == found or rounded(stored) == rounded(found):
            return
        if isinstance(stored, dict) and isinstance(found, dict):
            for key in {**found, **stored}:
                self.values(f"{where} {key}", stored.get(key, "(absent)"), found.get(key, "(absent)"), rtol, floor)
        elif isinstance(stored, list) and isinstance(found, list | tuple) and len(stored) == len(found):
            for place, pair in enumerate(zip(stored, found, strict=True)):
                self.values(f"{where}[{place}]", pair[0], pair[1], rtol, floor)
        else:
            what = f"stored {_brief(stored)}, recomputed {_brief(found)}"
            if _is_number(stored) and isinstance(found, float):
                self.judge(where, what, float(distance(np.array(float(stored)), np.array(found), floor)), rtol)
            else:
                self.fail(where, what)

    def table(
        self, where: str, stored: pa.Table, found: pa.Table, rtol: float, floors: Mapping[str, Any] | None = None
    ) -> None:
        """Compare the columns of `found`, row by row. `floors` gives the size below which a column is mere rounding."""
        if len(stored) != len(found):
            self.fail(where, f"it has {len(stored):,} rows, and should have {len(found):,}")
            return
        for name in found.column_names:
            ours, theirs = found[name], stored[name]
            if ours.equals(theirs):
                continue
            if pa.types.is_floating(ours.type):
                apart = distance(theirs.to_numpy().astype(float), ours.to_numpy(), (floors or {}).get(name, 0.0))
            else:
                pairs = zip(ours.to_pylist(), theirs.to_pylist(), strict=True)
                apart = np.array([0.0 if a == b or rounded(a) == rounded(b) else np.inf for a, b in pairs])
            row = int(apart.argmax())
            labels = [f"{key} {stored[key][row]}" for key in LABELS if key in stored.column_names and key != name]
            what = (
                f"{int((apart > rtol).sum()):,} of {len(found):,} differ; at {', '.join(labels)}: "
                f"stored {theirs[row]}, recomputed {ours[row]}"
            )
            self.judge(f"{where} {name}", what, float(apart[row]), rtol)

    def to_json(self) -> dict[str, Any]:
        return {
            "status": "failed" if self.differences else "passed",
            "differences": self.differences[:SHOWN],
            "more": max(0, len(self.differences) - SHOWN),
            "largest_difference": self.largest,
            "notes": self.notes,
        }
