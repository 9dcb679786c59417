"""Warnings and progress. They go to the `enetcli` logger and to stderr, never to stdout."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("enetcli")


@contextmanager
def progress(label: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that takes the amount newly done. The bar shows on a terminal only."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=f" {unit}", leave=False) as bar:
        yield bar.update
