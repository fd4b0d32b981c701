"""Which device a run gets, how many threads, and how much memory."""

import os
from collections.abc import Collection
from typing import Any

import numpy as np
import psutil
import threadpoolctl
import torch

from tui_hpt.errors import InputError
from tui_hpt.machine import by_use, cgroup_limits
from tui_hpt.text import counted


def cards(allowed: Collection[int] = ()) -> list[tuple[int, str]]:
    """The GPUs that may be used, the least used first, each with a word on its state."""
    count = torch.cuda.device_count()
    if absent := [card for card in allowed if card >= count]:
        raise InputError(f"compute.devices: there is no cuda:{absent[0]}. torch sees {counted(count, 'GPU')} here")
    uuids = [str(torch.cuda.get_device_properties(card).uuid) for card in range(count)]
    return [(card, why) for card, why in by_use(uuids) if not allowed or card in allowed] if count else []


def resolve(name: str, allowed: Collection[int] = ()) -> tuple[str, list[str]]:
    """What `auto` or `cuda` stands for here and now, and a note that says which GPU that is."""
    for card, why in cards(allowed)[:1] if name in ("auto", "cuda") else ():
        return f"cuda:{card}", [f"Took cuda:{card}, {why}"]
    return name if name != "auto" else "mps" if torch.backends.mps.is_available() else "cpu", []


def choose(name: str) -> torch.device:
    """A device that is absent is an error, never a quiet run on the CPU."""
    device = torch.device(name)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("device: 'mps' was asked for, but this machine has no Apple GPU that torch can use")
    if device.type == "cuda":
        if (device.index or 0) >= (count := torch.cuda.device_count()):
            found = f"torch sees {count or 'no'} CUDA GPU{'s' * (count > 1)} here"
            why = f" (torch {torch.__version__} is built without CUDA)" * (torch.version.cuda is None)
            raise InputError(f"device: '{name}' was asked for, but {found}{why}")
        device = torch.device("cuda", device.index or 0)
        torch.cuda.set_device(device)
    return device


def limit_other_threads(threads: int) -> None:
    """NumPy's pool is as large as the machine, and so would be those of libraries and programs yet to start."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    threadpoolctl.threadpool_limits(threads, "blas")


def memory(device: torch.device) -> int:
    """The bytes that this process could have on a device."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    return min([psutil.virtual_memory().total, *(int(limit) for limit, *_ in cgroup_limits("memory.max"))])


def describe(device: torch.device) -> dict[str, Any]:
    """What decides how arithmetic rounds here."""
    found = {"device": str(device), "threads": torch.get_num_threads(), "processor": _model(device)}
    return found | {"torch": str(torch.__version__), "numpy": np.__version__}


def _model(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.cpu.get_capabilities().get('cpu_name', 'CPU')} ({torch.backends.cpu.get_cpu_capability()})"
