"""Warnings and progress. They go to the `enetcli` logger and to stderr, never to stdout."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("enetcli")
attention_log = log.getChild("attention")
"""For a run's findings, which the command line prints after its summary instead."""


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], object]]:
    """Yield a function that takes the share that is done. The bar shows on a terminal only."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr and sys.stderr.isatty()):
        yield lambda share: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=1000, leave=False, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:
        yield lambda share: bar.update(int(1000 * share) - bar.n)
