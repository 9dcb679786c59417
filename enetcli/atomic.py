"""Files that appear whole or not at all: write beside the target, flush to disk, then rename."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from enetcli.privacy import create_as_private_as

NOT_FOR_FOLDERS = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES, errno.EPERM, errno.EISDIR)


def flush(path: Path) -> None:
    """Wait until a file's bytes, or a folder's entries, are on disk. Some file systems cannot do that for a folder."""
    try:
        _synchronise(path)
    except OSError as problem:
        if problem.errno not in NOT_FOR_FOLDERS or not path.is_dir():
            raise


def _synchronise(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """Yield a hidden path where nothing is yet. What is put there replaces `target` if the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}.draft")
    try:
        yield draft
        draft.replace(target)
        flush(target.parent)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(target: Path, sources: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a hidden path to write to. It replaces `target` if the block ends well.

    It is no more readable than the file that it replaces, or if there is none, than its `sources`.
    """
    with draft_of(target) as draft:
        create_as_private_as(draft, [target] if target.exists() else sources)
        yield draft
        flush(draft)


def repoint(link: Path, destination: Path) -> None:
    """Make or move a symbolic link. A reader finds the old destination or the new one, never neither."""
    with draft_of(link) as draft:
        draft.symlink_to(destination)
