"""The NVIDIA cards and their users, through NVML. With no driver there are none."""

import functools
import math
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import psutil

from tui_hpt.errors import Problem

UNKNOWN = "?"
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

    @property
    def free(self) -> int:
        return (self.total or 0) - (self.used or 0)

    @property
    def users(self) -> set[str]:
        """Who keeps it from being idle."""
        return set() if self.idle else {process.user for process in self.others} or {UNKNOWN}


def are_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def visible_name(card: int) -> str:
    """The name in CUDA_VISIBLE_DEVICES for cuda:N."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[card].strip() if visible else str(card)


def may_be_present() -> bool:
    """Much quicker than asking NVML."""
    return not are_hidden() and shutil.which("nvidia-smi") is not None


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


def load(uuid: str | None) -> int | None:
    """The percentage of the last moment in which some kernel ran on a card, if it is a card and tells."""
    if uuid is None:
        return None
    import pynvml

    try:
        return int(pynvml.nvmlDeviceGetUtilizationRates(_handle(uuid)).gpu)
    except pynvml.NVMLError:
        return None


@functools.cache
def _handle(uuid: str) -> Any:
    """NVML stays open from here on, since opening it takes far longer than a reading."""
    import pynvml

    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")


class Choice(NamedTuple):
    number: int
    """CUDA's, as in cuda:N."""
    why: str


def choices(uuids: dict[int, str], *, told: bool) -> list[Choice]:
    """Which of CUDA's cards to use: idle ones first, and then by free memory.

    Unless the user has `told` us to use these, cards with other people's work are left alone. One whose users NVML does
    not name, as in a container, is the last resort.
    """
    known = {gpu.uuid: gpu for gpu in gpus()}
    found = {number: known.get(uuid) for number, uuid in uuids.items()}
    users = {number: gpu.users - {_own_name()} if gpu and not told else set() for number, gpu in found.items()}
    usable = [number for number in found if not users[number]]
    usable = usable or [number for number in found if users[number] == {UNKNOWN}]
    if found and not usable:
        names = ", ".join(sorted(set().union(*users.values()) - {UNKNOWN}))
        raise Problem(
            f"Every GPU has other people's work on it ({names}). To share one, name it with --set compute.devices=[0]. "
            "To train on the CPU, use --set device=cpu"
        )

    def judged(number: int) -> tuple[float, Choice]:
        if not (gpu := found[number]):
            return 0, Choice(number, "of which NVML knows nothing")
        if gpu.idle:
            return -math.inf, Choice(number, f"nvidia-smi's GPU {gpu.index}, which is idle")
        return -gpu.free, Choice(number, f"nvidia-smi's GPU {gpu.index}, which has the most free memory; none is idle")

    return [choice for _, choice in sorted(map(judged, usable))]


def _own_name() -> str:
    return psutil.Process().username()


def _process(pid: int, memory: int | None) -> Process:
    try:
        process = psutil.Process(pid)
        return Process(pid, process.username(), process.name(), memory)
    except psutil.Error:
        return Process(pid, UNKNOWN, UNKNOWN, memory)
