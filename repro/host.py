"""The memory and the cores that this process may use, within a container's limits."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from repro.errors import UnsupportedError
from repro.sizes import format_size

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
# For each version of cgroups: the limit, the usage, and the part of the usage that is only cache.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def read_memory() -> tuple[int, int]:
    """Total and free bytes."""
    machine = psutil.virtual_memory()
    total, free = machine.total, machine.available
    for group in _list_cgroups("memory"):
        for limit_file, usage_file, caches in _MEMORY_FILES:
            if limit := _read_number(group / limit_file):
                words = _read_words(group / "memory.stat")
                stats = dict(zip(words[::2], words[1::2], strict=False))
                used = _read_number(group / usage_file) - sum(
                    int(stats.get(key, 0)) for key in caches
                )
                total, free = min(total, limit), min(free, limit - used)
    return total, max(0, min(free, total))


def require_host_memory(needed_bytes: int) -> None:
    if needed_bytes > (total := read_memory()[0]):
        needed = format_size(needed_bytes)
        raise UnsupportedError(f"needs {needed} of host memory, and there is {format_size(total)}")


def count_cores() -> int:
    count = os.process_cpu_count() or 1
    for group in _list_cgroups("cpu"):
        quota = _read_words(group / "cpu.max") or [
            *_read_words(group / "cpu.cfs_quota_us"),
            *_read_words(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2 and quota[0].isdigit():
            count = min(count, math.ceil(int(quota[0]) / int(quota[1])))
    return count


def _list_cgroups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, any of which may hold the limit."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            root = CGROUPS / controller if controllers else CGROUPS
            yield from (root / path for path in (own, *own.parents))


def _read_words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _read_number(path: Path) -> int:
    """0 for a file that is missing or says `max`."""
    return next((int(word) for word in _read_words(path) if word.isdigit()), 0)
