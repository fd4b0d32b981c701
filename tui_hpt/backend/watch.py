"""Telling a slow member from a silent one, and how long to wait for either."""

import time

from tui_hpt.backend.crew import Worker
from tui_hpt.engine import messages as m

SILENT_AFTER, SILENT_AT_FIRST = 10.0, 60.0
"""Seconds without a sign of life, at the least, and before any member has shown how long a call takes."""
SILENT_TIMES = 5
"""Times the longest call so far."""
FIRST_CALL, SAVING = 10.0, 30.0
"""The seconds that an ending waits for a call of unknown length, and for a save beyond its usual time."""


class Watch:
    def __init__(self) -> None:
        self.longest_call: float | None = None
        """Of those that train."""
        self.longest_batch = 0.0
        self._longest_save = 0.0
        self._ending: tuple[float, float, float] | None = None

    def note(self, worker: Worker) -> float:
        """A worker has replied. Returns the seconds that it took."""
        seconds = time.monotonic() - worker.since
        if isinstance(worker.command, m.Train | m.Continue):
            self.longest_call = max(self.longest_call or 0, seconds)
        elif isinstance(worker.command, m.Save | m.Export):
            self._longest_save = max(self._longest_save, seconds)
        return seconds

    def silence(self, worker: Worker) -> float | None:
        """For how many seconds a worker has been silent, if that is unusual."""
        if worker.batch and worker.batch.quiet > max(SILENT_AT_FIRST, SILENT_TIMES * self.longest_batch):
            return worker.batch.quiet
        if worker.is_idle or isinstance(worker.command, m.Start):
            return None
        seconds, longest = time.monotonic() - worker.since, self.longest_call
        limit = (
            SILENT_AT_FIRST if longest is None else max(SILENT_AFTER, SILENT_TIMES * max(longest, self._longest_save))
        )
        return seconds if seconds > limit else None

    def is_overdue(self, worker: Worker, timeout: float) -> bool:
        """Whether it has gone for this long without a score."""
        if worker.is_idle:
            return False
        if isinstance(worker.command, m.Start):
            return time.monotonic() - worker.since > timeout + SAVING + 3 * worker.start_seconds
        earlier = worker.batch.seconds if worker.batch and isinstance(worker.command, m.Continue) else 0
        return earlier + time.monotonic() - worker.since > timeout

    def begin_ending(self, shortest: float, longest: float) -> None:
        """From now on, wait for calls that are likely to end, but for no less and no more than these seconds."""
        if not self._ending or time.monotonic() + longest < self._ending[0] + self._ending[2]:
            self._ending = time.monotonic(), shortest, longest

    def is_in_the_way(self, worker: Worker, *, needs_start: bool) -> bool:
        """Whether an ending should wait no longer for this worker's command."""
        if not self._ending or worker.is_idle:
            return False
        began, shortest, longest = self._ending
        start, usual = max(began, worker.since), self.longest_call
        if isinstance(worker.command, m.Test):
            deadline = start + 2 * SAVING + 10 * (usual or 0)
        elif isinstance(worker.command, m.Start):
            deadline = start + SAVING + 3 * worker.start_seconds if needs_start else start
        elif isinstance(worker.command, m.Save | m.Export):
            deadline = start + SAVING + 3 * self._longest_save
        elif usual is None or (worker.batch and worker.batch.again):
            deadline = start + FIRST_CALL + 1.5 * (usual or 0)
        else:
            deadline = min(max(worker.since + 1.5 * usual + 1, start + shortest), start + longest)
        return time.monotonic() > deadline
