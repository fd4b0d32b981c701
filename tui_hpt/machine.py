"""The cores and the memory that this process may use."""

import contextlib
import math
import os
from pathlib import Path

import psutil

MOST_THREADS = 16
"""The default takes no more: stacked steps are too short to share out further, and the server is shared."""
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """Those that affinity and the container's quota leave us."""
    limits = [psutil.cpu_count(logical=False) or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    quotas = _cgroup_limits("", "cpu.max") + _cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([*limits, *(math.ceil(quota / period) for quota, period in quotas)])


def default_threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return min(cores(), int(asked) if asked.isdecimal() and int(asked) else MOST_THREADS, MOST_THREADS)


def spin_briefly() -> None:
    """Call before torch is imported, here or in a process that this one starts.

    OpenMP's threads would spin for milliseconds while they wait for each other. Beside other people's work that takes
    the very core that they are waiting for. Not to spin at all costs a run on its own a third of its speed.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def memory() -> int:
    """The machine's bytes, or the limit of the container or the job."""
    limits = _cgroup_limits("", "memory.max") + _cgroup_limits("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for [limit] in limits)])


def _cgroup_limits(controller: str, *files: str) -> list[list[int]]:
    """The numbers in these files, for our control group and each above it that has such a limit.

    Version 1 has a tree for each `controller`. Version 2 has one for all, whose controller is "".
    """
    found = []
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if controller not in controllers.split(","):
                continue
            for group in (Path(own), *Path(own).parents):
                folder = _GROUPS / controller / group.relative_to("/")
                with contextlib.suppress(OSError, ValueError):  # With no limit, version 2 says "max".
                    found.append([int(word) for file in files for word in (folder / file).read_text().split()])
    return [numbers for numbers in found if numbers and numbers[0] > 0]
