"""New files that nobody can read who cannot read what they are made from."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path


def _barriers(source: Path, new: Path) -> Iterator[tuple[int, bool, bool]]:
    """For a file, and each folder on the way to it alone: its group, and whether that and all others get through."""
    source, shared = source.resolve(), new.resolve().parents
    status = source.stat()
    yield status.st_gid, bool(status.st_mode & stat.S_IRGRP), bool(status.st_mode & stat.S_IROTH)
    for status in (folder.stat() for folder in source.parents if folder not in shared):
        yield status.st_gid, bool(status.st_mode & stat.S_IXGRP), bool(status.st_mode & stat.S_IXOTH)


def create_as_private_as(new: Path, sources: Sequence[Path] | None) -> None:
    """Make an empty file. None stands for this process's memory, which only its owner can read."""
    barriers = [(-1, False, False)] if sources is None else [b for source in sources for b in _barriers(source, new)]
    closed = [(group, lets_group) for group, lets_group, lets_others in barriers if not lets_others]
    groups = {group for group, _ in closed}
    lets_one_group = len(groups) == 1 and all(lets_group for _, lets_group in closed)
    new.touch(0o666 if not closed else 0o640 if lets_one_group else 0o600, exist_ok=False)
    if lets_one_group and new.stat().st_gid not in groups:
        mode = new.stat().st_mode
        new.chmod(0o600)
        with suppress(PermissionError):  # not one of our groups
            os.chown(new, -1, groups.pop())
            new.chmod(mode)
