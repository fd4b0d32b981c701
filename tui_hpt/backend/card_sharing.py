"""More workers on a run's card, for as long as they fit and the card has time to spare.

A small model keeps a GPU waiting for Python most of the time. Members that take turns give the same results on any
worker, so others can use those gaps.
"""

import re
import statistics
import time

from msgspec.structs import replace

from tui_hpt import cards
from tui_hpt.backend.crew import Crew, Worker
from tui_hpt.backend.watch import Watch
from tui_hpt.engine import messages as m
from tui_hpt.journal.view import RunView

MOST_WORKERS = 8
FULL_LOAD = 90
"""Percent of the time."""
READING_EVERY, READINGS = 0.25, 8
"""Seconds between readings of the card's load, and how many a decision rests on."""
_SLOWER = 4
"""A member is taken to become at most this many times slower on a shared card."""
_TIMINGS = re.compile(r"latency|time|speed|throughput|fps|(^|[_/])(ms|s|sec|seconds?)$", re.IGNORECASE)


class CardSharing:
    def __init__(self, crew: Crew, view: RunView, watch: Watch) -> None:
        self._crew, self._view, self._watch = crew, view, watch
        preset = view.preset
        is_timed = preset.method.probes or any(map(_TIMINGS.search, preset.train.named_scores))
        is_ours = preset.compute.workers is None and not preset.compute.spread and preset.kind in ("model", "trainer")
        self._is_open = is_ours and not is_timed
        """More workers may yet join."""
        self._is_ours = is_ours
        self._most, self._most_told = MOST_WORKERS, len(crew.workers)
        self._loads: list[int] = []
        self._last_reading = 0.0

    def planned(self, planned: m.Planned) -> None:
        """How stacked members round depends on who shares their block, and so they stay with one worker."""
        self._is_open &= planned.takes_turns

    def read_load(self) -> None:
        """While all workers train."""
        workers = self._crew.workers
        self._is_open &= not self._crew.has_refused
        if not self._is_open or self._crew.joining or time.monotonic() < self._last_reading + READING_EVERY:
            return
        if workers[0].ready and all(worker.batch for worker in workers):
            self._last_reading, load = time.monotonic(), cards.load(workers[0].ready.card)
            if load is None:
                self._is_open = False
            else:
                self._loads.append(load)

    def question(self, worker: Worker) -> m.Measure | None:
        """For a worker between two batches, once more workers would pay."""
        if not self._is_open or len(self._loads) < READINGS or worker.batch or not worker.held:
            return None
        if self._paying() > len(self._crew.workers):
            return m.Measure()
        self._loads = []
        return None

    def grow(self, room_for: int) -> None:
        """`room_for` is the answer to that question."""
        workers, count = self._crew.workers, min(room_for, self._paying())
        self._loads = []
        for number in range(len(workers), count):
            self._crew.invite(replace(workers[0].seat, number=number, share=1 / count, resident=None))
        if count > len(workers):
            for worker in workers:
                worker.seat.share = 1 / count
        self._is_open &= count < min(room_for, self._most)

    def take_notes(self) -> list[str]:
        count = len(self._crew.workers)
        if self._crew.joining or count <= self._most_told:
            return []
        self._most_told = count
        return [f"The GPU has time and room to spare, so {count} workers now share it"]

    def shrink(self) -> None:
        """Memory has run out on the card."""
        self._is_open, self._most = False, max(1, len(self._crew.workers) // 2)

    def is_surplus(self, worker: Worker) -> bool:
        return self._is_ours and worker.seat.number >= self._most

    def _paying(self) -> int:
        """How many workers would keep the card busy, and have members to train."""
        preset, count = self._view.preset, len(self._crew.workers)
        if preset.train.timeout and preset.train.timeout < _SLOWER * (self._watch.longest_call or 0):
            return count
        by_load = int(count * FULL_LOAD / max(1, statistics.mean(self._loads or [FULL_LOAD])))
        by_work = self._most if preset.method.recruits else len(self._view.members.busy)
        return min(by_load, by_work, self._most)
