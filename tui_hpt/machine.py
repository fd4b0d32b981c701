"""The cores that this process may use, and the GPUs and their users through NVML. With no driver there are none."""

import contextlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

MOST_THREADS = 16
"""The default takes no more: stacked steps are too short to share out further, and the server is shared."""
BUSY_LOAD = 10
BUSY_SHARE = 0.1
"""In a container NVML hides others' processes, so load and memory above these count as use too."""


@dataclass(frozen=True)
class Process:
    pid: int
    user: str
    name: str
    memory: int | None


@dataclass(frozen=True)
class Gpu:
    """A reading that the card does not offer is None."""

    index: int
    """NVML's number, as nvidia-smi shows it. CUDA has its own, so the two are matched by `uuid`."""
    uuid: str
    name: str
    load: int | None
    used: int | None
    total: int | None
    processes: list[Process]

    @property
    def others(self) -> list[Process]:
        return [process for process in self.processes if process.pid != os.getpid()]

    @property
    def idle(self) -> bool:
        if self.processes:
            return not self.others
        return (self.load or 0) < BUSY_LOAD and (self.used or 0) <= BUSY_SHARE * (self.total or 0)


def gpus() -> list[Gpu]:
    import pynvml

    def ask(query: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return query(*arguments)
        except pynvml.NVMLError:
            return None

    ask(pynvml.nvmlInit)
    found = []
    for index in range(ask(pynvml.nvmlDeviceGetCount) or 0):
        if (card := ask(pynvml.nvmlDeviceGetHandleByIndex, index)) is None:
            continue
        rates, memory = ask(pynvml.nvmlDeviceGetUtilizationRates, card), ask(pynvml.nvmlDeviceGetMemoryInfo, card)
        running = ask(pynvml.nvmlDeviceGetComputeRunningProcesses, card) or []
        found.append(
            Gpu(
                index,
                (ask(pynvml.nvmlDeviceGetUUID, card) or "").removeprefix("GPU-"),
                ask(pynvml.nvmlDeviceGetName, card) or "GPU",
                getattr(rates, "gpu", None),
                getattr(memory, "used", None),
                getattr(memory, "total", None),
                [_process(one.pid, one.usedGpuMemory) for one in running],
            )
        )
    ask(pynvml.nvmlShutdown)
    return found


def by_use(uuids: list[str]) -> list[tuple[int, str]]:
    """The cards that CUDA shows, by its numbers: idle ones first, then by free memory. Each with its state."""
    known = {gpu.uuid: gpu for gpu in gpus()}

    def judged(index: int) -> tuple[float, int, str]:
        if not (gpu := known.get(uuids[index])):
            return 0, index, "of which NVML knows nothing"
        if gpu.idle:
            return -math.inf, index, f"nvidia-smi's GPU {gpu.index}, which is idle"
        why = f"nvidia-smi's GPU {gpu.index}, which has the most free memory; none is idle"
        return (gpu.used or 0) - (gpu.total or 0), index, why

    return [(index, why) for _, index, why in sorted(map(judged, range(len(uuids))))]


def default_threads() -> int:
    """The cores that affinity, the container's quota and OMP_NUM_THREADS leave us."""
    limits = [psutil.cpu_count(logical=False) or 1, MOST_THREADS]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for quota, *period in cgroup_limits("cpu.max"):
        limits.append(math.ceil(int(quota) / int(period[0])))
    if (asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]).isdecimal() and int(asked):
        limits.append(int(asked))
    return min(limits)


def cgroup_limits(name: str) -> list[list[str]]:
    """The limits of this name on our control group and those above it."""
    found = []
    with contextlib.suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        for group in (own, *own.parents):
            with contextlib.suppress(OSError):
                found.append(Path(f"/sys/fs/cgroup{group}", name).read_text().split())
    return [words for words in found if words and words[0] != "max"]


def _process(pid: int, memory: int | None) -> Process:
    try:
        process = psutil.Process(pid)
        return Process(pid, process.username(), process.name(), memory)
    except psutil.Error:
        return Process(pid, "?", "?", memory)
