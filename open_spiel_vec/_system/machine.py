"""The cores and the memory that this process may use."""

import contextlib
import ctypes
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from open_spiel_vec.errors import UnsupportedGameError

_CGROUPS = Path("/sys/fs/cgroup")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, in both versions of the interface."""
    for line in _words(Path("/proc/self/cgroup")):
        with contextlib.suppress(ValueError):
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                yield from (_CGROUPS / controllers / folder for folder in (own, *own.parents))


@functools.cache
def _cpu_quota() -> float:
    quota = math.inf
    for folder in _cgroup_folders("cpu"):
        limit = _words(folder / "cpu.max") or (
            _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():
            quota = min(quota, int(limit[0]) / int(limit[1]))
    return quota


@functools.cache
def _core_of(cpu: int) -> str:
    siblings = _words(Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"))
    return siblings[0] if siblings else str(cpu)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        cores = len({_core_of(cpu) for cpu in os.sched_getaffinity(0)})
    else:
        import psutil

        cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return max(1, math.ceil(min(cores, _cpu_quota())))


def available_memory() -> int:
    import psutil  # Late, because workers never need it.

    available = psutil.virtual_memory().available
    for folder in _cgroup_folders("memory"):
        limit = _words(folder / "memory.max") or _words(folder / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            stat = _words(folder / "memory.stat")
            used = dict(zip(stat[::2], stat[1::2], strict=False))
            # The page cache is left out: the kernel gives it back on demand.
            # Version 1 counts a group's descendants only under the names that begin with "total".
            names = ("anon", "shmem") if "anon" in used else ("total_rss", "total_shmem")
            held = sum(int(used.get(name, 0)) for name in names)
            available = min(available, int(limit[0]) - held)
    return available


class _HeapCounts(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [("counts", ctypes.c_size_t * 10)]
    MAPPED, ALLOCATED = 4, 7


def memory_in_use() -> int:
    """A count that grows with what this process allocates. Only differences mean anything."""
    if sys.platform == "linux" and (mallinfo := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        mallinfo.restype = _HeapCounts
        heap = mallinfo()
        return int(heap.counts[heap.MAPPED] + heap.counts[heap.ALLOCATED])
    import psutil

    return int(psutil.Process().memory_info().rss)  # This misses freed memory that is used again.


def format_bytes(size: float) -> str:
    for unit in ("bytes", "KB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def require_memory(
    needed: int, purpose: str, advice: str = "Use fewer envs or a smaller tensor."
) -> None:
    if needed > 2**24 and needed > (available := available_memory()):
        raise UnsupportedGameError(
            f"{purpose} would need {format_bytes(needed)} of memory, but only "
            f"{format_bytes(available)} is available. {advice}"
        )
