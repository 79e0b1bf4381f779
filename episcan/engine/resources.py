"""What this process may use of the machine."""

import contextlib
import os
import re
import resource
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from episcan.errors import DataError
from episcan.wording import counted

_PROCESS = Path("/proc/self")
_CGROUPS = Path("/sys/fs/cgroup")


def _cgroup_values(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in the files `names`, for this process's cgroup and each above it that sets them.

    Cgroups of version 2 have the controller "".
    """
    with contextlib.suppress(OSError):
        for line in (_PROCESS / "cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                for group in (own, *own.parents):
                    with contextlib.suppress(OSError, ValueError):
                        folder = _CGROUPS / controller / group
                        yield [int(word) for name in names for word in (folder / name).read_text().split()]


def default_threads() -> int:
    """The least of the CPU affinity, SLURM's allocation and the cgroup's quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with contextlib.suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    quotas = [*_cgroup_values("", "cpu.max"), *_cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    limits += [-(-quota // period) for quota, period in quotas if quota > 0]
    return max(1, min(limits))


@dataclass(frozen=True)
class MemoryLimit:
    source: str
    """What sets it, as the subject of a sentence."""
    size: int
    used: int
    """How many of the bytes this process holds already."""


def memory_limits() -> list[MemoryLimit]:
    """Every limit on this process's memory."""
    used = {}
    with contextlib.suppress(OSError):
        sizes = re.findall(r"^(\w+):\s+(\d+) kB", (_PROCESS / "status").read_text(), re.MULTILINE)
        used = {name: int(kilobytes) << 10 for name, kilobytes in sizes}
    limits = [("the machine", os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "VmRSS")]
    for (size,) in (*_cgroup_values("", "memory.max"), *_cgroup_values("memory", "memory.limit_in_bytes")):
        limits.append(("the cgroup", size, "VmRSS"))
    with contextlib.suppress(KeyError, ValueError):
        limits.append(("SLURM", int(os.environ["SLURM_MEM_PER_NODE"]) << 20, "VmRSS"))
    limits.append(("ulimit -v", resource.getrlimit(resource.RLIMIT_AS)[0], "VmSize"))
    limits.append(("ulimit -d", resource.getrlimit(resource.RLIMIT_DATA)[0], "VmData"))
    return [MemoryLimit(source, size, used.get(kind, 0)) for source, size, kind in limits if size > 0]


@dataclass(frozen=True)
class Footprint:
    """The bytes that a job adds to a process."""

    shared: int
    per_thread: int

    def require(self, threads: int, limits: list[MemoryLimit], where: str = "") -> None:
        """Refuse a job that cannot fit under `limits`."""
        limit = min(limits, key=lambda limit: limit.size - limit.used)
        fitting = (limit.size - limit.used - self.shared) // max(self.per_thread, 1)
        if fitting < threads:
            need = limit.used + self.shared + threads * self.per_thread
            other = f"at most {counted(fitting, 'thread')}" if fitting > 0 else "fewer samples or permutations"
            raise DataError(
                f"The job needs about {_size(need)} of memory on {counted(threads, 'thread')}{where}, "
                f"and {limit.source} allows {_size(limit.size)}. Ask for more memory, or use {other}."
            )


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 2**20:,.0f} MiB" if n_bytes < 10 << 30 else f"{n_bytes / 2**30:,.1f} GiB"
