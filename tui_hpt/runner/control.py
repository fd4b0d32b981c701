"""What pauses or ends a run from outside its method: commands, signals and the time limit."""

import math
import time

from tui_hpt.backend.pool import Pool
from tui_hpt.journal import events as ev
from tui_hpt.runner.job import FORCED, Job
from tui_hpt.runner.progress import Progress
from tui_hpt.runner.record import Record
from tui_hpt.runner.steering import Steering

POLL = 0.2
"""Seconds between looks at the commands, and between reports of progress."""
SLOW_START = 3.0
"""Seconds after which a first step that has neither ended nor failed counts as a start."""
_AFTER_SIGNAL = 20.0
"""The longest wait for the user's code after SIGTERM, which a scheduler soon follows with SIGKILL."""
_OVERRUN = 0.05
"""The share of the time limit by which a call under way may run over it."""


class Control:
    def __init__(self, job: Job, record: Record, pool: Pool, progress: Progress, steering: Steering) -> None:
        self._job, self._record, self._pool, self._progress, self._steering = job, record, pool, progress, steering
        self._began, self._polled = time.monotonic(), -math.inf
        self._member_steps_before = record.view.member_steps
        self.ending: tuple[str, str] | None = None
        """The status and the reason, once the run is winding down. With no reason, it is the method's."""

    @property
    def is_over(self) -> bool:
        return self.ending is not None and self._pool.is_settled

    def finish(self) -> None:
        self.ending = "finished", ""
        self._pool.wind_down(conclude=True)

    def attend(self) -> bool:
        """Call between any two polls of the backend. Returns whether acts of steering have come."""
        job, is_due = self._job, time.monotonic() - self._polled >= POLL
        if is_due:
            self._polled = time.monotonic()
            self._steering.is_wanted = job.take_commands()
            self._progress.publish("saving" if self.ending else "")
        if not job.started.done() and self._has_started():
            job.announce()
        if job.halt:
            self._halt(job.halt)
        elif self._is_late():
            overrun = max(1.0, _OVERRUN * self._progress.seconds)
            self.ending = self.ending or ("finished", "max_time")
            self._pool.wind_down(1.0, overrun, conclude=True)
        if not self.ending or self._record.view.paused:
            self._pause(job.paused and not self.ending)
        return is_due and self._steering.is_wanted

    def _has_started(self) -> bool:
        view = self._record.view
        has_trained = view.member_steps + self._pool.member_steps_under_way() > self._member_steps_before
        return has_trained or view.paused or time.monotonic() - self._began > SLOW_START

    def _is_late(self) -> bool:
        """The first interval may go on while it makes headway, so that there is a result."""
        view = self._record.view
        if not (limit := view.preset.train.max_time) or self._progress.seconds < limit:
            return False
        return bool(len(view.history)) or not self._pool.is_making_headway()

    def _halt(self, reason: str) -> None:
        if self.ending == ("stopped", reason):
            return
        self.ending = "stopped", reason
        if reason == FORCED:
            self._pool.wind_down(0, 0, conclude=False)
        else:
            self._pool.wind_down(3.0, _AFTER_SIGNAL if reason == "SIGTERM" else math.inf, conclude=False)

    def _pause(self, wanted: bool) -> None:
        """A run reads as paused once all is saved."""
        if not self.ending:
            self._pool.holding = wanted
        if wanted != self._record.view.paused and (self._pool.is_settled or not wanted):
            if wanted:
                self._progress.pause()
            else:
                self._progress.go_on()
            self._record.append([ev.Paused(wanted)])
            self._record.refresh_summary(now=True)
