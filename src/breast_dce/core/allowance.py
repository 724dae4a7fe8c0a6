"""What this process may use. A container or a Slurm job gets less than the computer has."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *(max(round(quota / period), 1) for quota, period in _limits("cpu.max"))])


def usable_bytes(free_bytes: int) -> int:
    return min([free_bytes, *(limit for (limit,) in _limits("memory.max"))])


def _limits(name: str) -> list[list[int]]:
    """Those of the process's control groups. A file is absent, or says "max", where there is none."""
    limits = []
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):
                limits.append([int(word) for word in Path("/sys/fs/cgroup", group, name).read_text().split()])
    return limits
