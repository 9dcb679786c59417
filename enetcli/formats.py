"""The version of the run directory and model formats."""

from pathlib import Path

from enetcli.errors import InputError

FORMAT = 1


def refuse_newer(version: int, path: Path) -> None:
    if version > FORMAT:
        raise InputError(
            f"{path} has format version {version}, from a newer enetcli; this one reads up to version {FORMAT}.\n"
            "Upgrade enetcli to open it."
        )
