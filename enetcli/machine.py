"""The cores and the memory that this process may use. In a container, those are set by its control groups."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

OWN_GROUPS, GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
CPU_FILES = ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")
"""In versions 2 and 1 of Linux's control groups, the files that hold a quota of time, and its period."""
MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
"""The limit, the use, and the line of memory.stat for cached files, which give way when memory is needed."""


def _group_folders(controller: str) -> Iterator[Path]:
    """Yield the folder of this process's group, and of each group above it, since all their limits apply."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(group).relative_to("/")
            yield from (GROUP_ROOT / (controllers and controller) / path for path in (own, *own.parents))


def usable_cores() -> int:
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _group_folders("cpu"):
        for names in CPU_FILES:
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    counts.append(math.ceil(quota / period))
    return min(counts)


def usable_memory() -> int:
    """Return the bytes that this process holds, and may still take."""
    import psutil

    free = [psutil.virtual_memory().available]
    for folder in _group_folders("memory"):
        for limit, use, cached in MEMORY_FILES:
            with suppress(OSError, ValueError):
                figures = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                held = int((folder / use).read_text()) - int(figures.get(cached, 0))
                free.append(int((folder / limit).read_text()) - held)
    return max(0, min(free)) + psutil.Process().memory_info().rss
