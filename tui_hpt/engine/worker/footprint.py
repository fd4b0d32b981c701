"""How much of its machine a worker takes, and so how many like it there is room for."""

import contextlib
import time

import psutil
import torch

from tui_hpt import machine
from tui_hpt.engine import devices
from tui_hpt.engine.worker.packing import Packing

CONTEXT_BYTES = 1_000_000_000
"""About what CUDA and its libraries take of a card in each process."""
HOST_SHARE = 0.5
"""Of the host's memory, for all of a run's workers."""


class Footprint:
    def __init__(self, device: torch.device) -> None:
        """Make it once the data is on the device."""
        self._data_bytes = devices.allocated(device)[0]
        self._began, self._cpu_seconds = time.monotonic(), _use_of_host()[0]

    def room_for(self, packing: Packing, card_bytes: int) -> int:
        """How many workers fit into these bytes of a card with a member each, and into the host's cores and memory."""
        cpu_seconds, host_bytes = _use_of_host()
        busy_cores = max(1, round((cpu_seconds - self._cpu_seconds) / (time.monotonic() - self._began)))
        on_card = CONTEXT_BYTES + self._data_bytes + packing.largest_peak()
        on_host = min(machine.cores() // busy_cores, int(HOST_SHARE * machine.memory() / host_bytes))
        return min(card_bytes // on_card, on_host)


def _use_of_host() -> tuple[float, int]:
    """The CPU seconds and the memory of this process and of those that it has started, such as a DataLoader's."""
    seconds, memory = 0.0, 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
            memory += process.memory_info().rss
    return seconds, memory
