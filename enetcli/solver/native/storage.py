"""The folder in which machine code is kept between runs.

Whoever can change that code can run anything as the user who loads it. So a file is read only if it and its folder
belong to this user or to root, and nobody else can write to either. The checks are made on what has been opened, not
on its path, so nothing can be swapped in after them. Windows has no such owners and modes, and is not checked.
"""

import hashlib
import os
import stat
import sys
from functools import partial
from pathlib import Path

from enetcli.atomic import draft_of, flush


class UnsafeCacheError(OSError):
    """Another user could have changed a cache file."""


def folder() -> Path:
    """Return the cache folder, which need not exist yet. Raise OSError if the user has none."""
    from platformdirs import user_cache_dir

    if chosen := os.environ.get("ENETCLI_CACHE"):
        return Path(chosen)
    try:
        return Path(user_cache_dir("enetcli")).expanduser()  # older releases of platformdirs leave in an unknown "~"
    except RuntimeError:
        raise FileNotFoundError("this user has no home folder") from None


def _require_safe(status: os.stat_result, path: Path) -> None:
    if sys.platform == "win32":
        return
    if status.st_uid not in (0, os.geteuid()):
        raise UnsafeCacheError(f"{path} belongs to another user")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise UnsafeCacheError(f"other users can write to {path}")


def _read_if_safe(path: Path) -> bytes:
    if sys.platform == "win32":
        return path.read_bytes()
    parent = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _require_safe(os.fstat(parent), path.parent)
        # A symbolic link could lead into a folder that has not been checked.
        with open(
            path.name, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, dir_fd=parent)
        ) as file:
            _require_safe(os.fstat(file.fileno()), path)
            return file.read()
    finally:
        os.close(parent)


def read(path: Path) -> bytes:
    """Return the code that `write` kept. Raise OSError if it is missing, unreadable, damaged or unsafe."""
    stored = _read_if_safe(path)
    checksum, code = stored[:32], stored[32:]
    if checksum != hashlib.sha256(code).digest():
        raise OSError(f"{path} is damaged")
    return code


def write(path: Path, code: bytes) -> None:
    """Keep the code after its SHA-256, with modes that `read` accepts. Raise OSError if the folder will not do."""
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    _require_safe(path.parent.stat(), path.parent)
    with draft_of(path) as draft:
        with open(draft, "xb", opener=partial(os.open, mode=0o644)) as file:
            file.write(hashlib.sha256(code).digest() + code)
        flush(draft)
