"""The GPUs of this machine and who is using them, through NVML. With no driver there are none."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil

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


def _process(pid: int, memory: int | None) -> Process:
    try:
        process = psutil.Process(pid)
        return Process(pid, process.username(), process.name(), memory)
    except psutil.Error:
        return Process(pid, "?", "?", memory)
