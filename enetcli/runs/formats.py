"""The versions of what is stored. docs/run-directory.md says how they differ."""

from pathlib import Path

from enetcli.errors import InputError

RUN_FORMAT = 2
"""Of each stage of a run, and of a model."""
LEDGER_FORMAT = 2
"""Of each entry."""


def refuse_newer(version: int, path: Path, newest: int = RUN_FORMAT) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, from a newer enetcli; this one reads up to version {newest}.\n"
            "Upgrade enetcli to open it."
        )
