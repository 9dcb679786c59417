"""Refuses a job that cannot fit in this machine's memory, naming the term that takes the most."""

from collections.abc import Sequence

from enetcli.errors import InputError
from enetcli.recipe.plan import Plan

GIGABYTE = 10**9
PROGRAM_BYTES = 150 * 10**6


def row_bytes(linear_columns: int) -> int:
    """For a row's number, ids, keys, target, weights and fold, and its linear columns as read and as fitted."""
    return 90 + 20 * linear_columns


def refuse_too_large(needed: int, plan: Plan, term_widths: Sequence[tuple[int, str, str]] = ()) -> None:
    """Each term's width comes with its place in the spec and its name."""
    if needed < GIGABYTE:
        return
    import psutil

    if needed > (available := psutil.virtual_memory().available + psutil.Process().memory_info().rss):
        entries = [(len(part.columns), part.where, f"the entry for {part.columns[0]!r}") for part in plan.parts]
        width, where, name = max([*entries, *term_widths])
        raise InputError(
            f"{where}: this job needs about {needed / GIGABYTE:,.1f} GB of memory, and {available / GIGABYTE:,.1f} GB "
            f"are free. The most columns, {width:,}, come from {name}.\n"
            "Pool thin levels with min_weight, use fewer bands, or drop an interaction. For many rows, use --scheduler."
        )
