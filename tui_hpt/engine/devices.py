"""Which device a worker gets, how many threads, and how much memory."""

import gc
import os
from collections.abc import Collection
from typing import Any

import numpy as np
import threadpoolctl
import torch

from tui_hpt import cards, machine, torch_builds
from tui_hpt.errors import InputError, Problem
from tui_hpt.text import counted

_WORTH_RECLAIMING = 16_000_000


class WrongBuild(InputError):
    """This machine has an NVIDIA card that the installed torch cannot use."""


def take(name: str, allowed: Collection[int] = ()) -> tuple[torch.device, list[str]]:
    """The device that a name stands for here and now, with notes on the choice. Only `auto` ever settles for less."""
    if name not in ("auto", "cuda"):
        return choose(name), []
    found, notes = survey(name, allowed)
    if found:
        return choose(f"cuda:{found[0].number}"), [f"Took cuda:{found[0].number}, {found[0].why}"]
    if name == "auto":
        name = "mps" if torch.backends.mps.is_available() else "cpu"
    return choose(name), notes


def survey(name: str, allowed: Collection[int] = ()) -> tuple[list[cards.Choice], list[str]]:
    """The cards to use, the best first. Where `auto` has to do without this machine's, a note says why."""
    try:
        count = _count_cards()
        if absent := [card for card in allowed if card >= count]:
            raise InputError(f"compute.devices: there is no cuda:{absent[0]}. torch sees {counted(count, 'GPU')} here")
        uuids = {card: uuid(card) for card in allowed or range(count)}
        found = cards.choices(uuids, told=bool(allowed) or "CUDA_VISIBLE_DEVICES" in os.environ) if count else []
        if found:
            _try_kernel(torch.device("cuda", found[0].number))
        return found, []
    except WrongBuild as error:
        if name != "auto" or allowed:
            raise
        return [], [f"Training on the CPU, since {error}"]


def choose(name: str) -> torch.device:
    """A device that is absent is an error, never a quiet run on the CPU."""
    device = torch.device(name)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("device: 'mps' was asked for, but this machine has no Apple GPU that torch can use")
    if device.type == "cuda":
        if (device.index or 0) >= (count := _count_cards()):
            found = f"torch sees {counted(count, 'CUDA GPU') if count else 'no CUDA GPU'} here"
            why = "" if torch.version.cuda else f" (torch {torch.__version__} is built without CUDA)"
            raise InputError(f"device: '{name}' was asked for, but {found}{why}")
        device = torch.device("cuda", device.index or 0)
        _try_kernel(device)
    return device


def uuid(card: int) -> str:
    return str(torch.cuda.get_device_properties(card).uuid)


def _count_cards() -> int:
    """torch counts cards through NVML, which works with any driver. Only starting CUDA shows if they serve."""
    if cards.are_hidden():
        return 0
    if not (count := torch.cuda.device_count()):
        if not torch.backends.cuda.is_built() and (advice := torch_builds.advice(None)):
            raise WrongBuild(f"torch {torch.__version__} is built without CUDA. {advice}")
        return 0
    try:
        torch.cuda.init()
    except RuntimeError as error:
        raise _explained(error, "this machine's GPUs") from None
    return count


def _try_kernel(device: torch.device) -> None:
    try:
        torch.cuda.set_device(device)
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        raise _explained(error, str(device)) from None


def _explained(error: RuntimeError, what: str) -> Problem:
    reason = str(error).strip().partition("\n")[0].partition(". ")[0]
    text = f"torch {torch.__version__} cannot use {what}: {reason}"
    if advice := torch_builds.advice(torch.version.cuda):
        return WrongBuild(f"{text}. {advice}")
    return Problem(f"{text}. To train on the CPU, use --set device=cpu")


def limit_other_threads(threads: int) -> None:
    """NumPy's pool is as large as the machine, and so would be those of libraries and programs yet to start."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    threadpoolctl.threadpool_limits(threads, "blas")


def capacity(device: torch.device) -> int:
    """The bytes that this process could have on a device if it were alone there."""
    return torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else machine.memory()


def available(device: torch.device) -> int:
    """The bytes that it can count on. A host makes room as it is needed, and a card does not."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else machine.memory()


def allocated(device: torch.device) -> tuple[int, int]:
    """The bytes of this process's tensors on a card, now and at the most so far. Other devices do not tell."""
    if device.type != "cuda":
        return 0, 0
    return torch.cuda.memory_allocated(device), torch.cuda.max_memory_allocated(device)


def reclaim(freed: int) -> None:
    """Call when members of this many bytes have been let go, since Python would keep any that hold cycles for long."""
    if freed > _WORTH_RECLAIMING:
        gc.collect()
        torch.cuda.empty_cache()  # Other workers may share the card.


def describe(device: torch.device) -> dict[str, Any]:
    """What decides how arithmetic rounds here."""
    found = {"device": str(device), "threads": torch.get_num_threads(), "processor": _model(device)}
    return found | {"torch": str(torch.__version__), "numpy": np.__version__}


def _model(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.cpu.get_capabilities().get('cpu_name', 'CPU')} ({torch.backends.cpu.get_cpu_capability()})"
