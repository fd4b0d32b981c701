"""Sharing this machine's cores and cards out among workers."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any

from tui_hpt.cards import visible_name
from tui_hpt.config.preset import Preset
from tui_hpt.engine.messages import Seat
from tui_hpt.errors import InputError
from tui_hpt.machine import default_threads
from tui_hpt.text import counted


def local_seats(preset: Preset, before: Mapping[str, Any], survey: Callable[[], list[int]]) -> list[Seat]:
    """`before` is the machine that a resumed run had, and `survey` lists the cards, the least used first."""
    compute, count = preset.compute, preset.compute.first_workers
    threads = threads_for(preset, before)
    stays_on_cpu = preset.device == before.get("asked") == "auto" and before.get("device") == "cpu"
    device = "cpu" if stays_on_cpu and not (compute.devices or compute.gpus_per_worker) else preset.device
    if count == 1:
        return [Seat(0, device, threads)]
    cards = survey() if device != "cpu" else []
    threads = threads or max(1, default_threads() // count)
    seats = [Seat(number, "cpu", threads, 1 / count, cores=_cores(number, count, threads)) for number in range(count)]
    for seat, taken in zip(seats, (dealt := _deal(preset, cards)), strict=False):
        seat.device, seat.cards = "cuda", ",".join(map(visible_name, taken))
        seat.share = min(compute.gpus_per_worker or 1, 1 / dealt.count(taken))
    return seats


def _deal(preset: Preset, cards: list[int]) -> list[list[int]]:
    """Each worker's cards, or nothing if the workers use none."""
    count, gpus = preset.compute.first_workers, gpus_each(preset, len(cards))
    if not gpus:
        return []
    if cards and preset.compute.gpus_per_worker is None:
        return [[cards[number % len(cards)]] for number in range(count)]
    if (room := fitting(len(cards), gpus)) < count:
        raise InputError(
            f"compute.workers: {count} with {gpus:g} GPUs each can never start. There is room for {room:.0f} on the "
            f"{counted(len(cards), 'GPU')} that may be used here. See compute.gpus_per_worker and compute.devices"
        )
    if gpus >= 1:
        return [cards[int(number * gpus) :][: int(gpus)] for number in range(count)]
    return [[cards[number // int(fitting(1, gpus))]] for number in range(count)]


def threads_for(preset: Preset, before: Mapping[str, Any]) -> int | None:
    """A resumed run keeps its threads, since they decide how sums round."""
    same_workers = before.get("workers", 1) == preset.compute.first_workers
    return preset.compute.threads or (before.get("threads") if same_workers else None)


def gpus_each(preset: Preset, available: float) -> float:
    if preset.compute.gpus_per_worker is not None:
        return preset.compute.gpus_per_worker
    return float(preset.device == "cuda" or (preset.device == "auto" and available > 0))


def fitting(cards: float, gpus: float) -> float:
    """How many workers some cards hold. A share of a card cannot be pieced together from two."""
    if not gpus:
        return math.inf
    return cards // gpus if gpus >= 1 else cards * int(1 / gpus + 1e-9)


def _cores(number: int, count: int, threads: int) -> list[int]:
    """An equal part of all that may be used. With too few to go round, the kernel shares them better."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    each = len(cores) // count
    return cores[number * each :][:each] if each >= threads else []
