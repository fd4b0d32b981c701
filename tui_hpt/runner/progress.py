"""The run's clock, and what it tells those who watch: its speed, the time left, its workers and its silent members."""

import math
import time
from collections import deque

from tui_hpt.config.base import UNTIL_IT_ENDS
from tui_hpt.journal.lock import RunLock
from tui_hpt.runner.record import Record
from tui_hpt.runner.startup import Start


class Progress:
    def __init__(self, lock: RunLock, record: Record, start: Start) -> None:
        self._lock, self._record, self._start = lock, record, start
        self._origin = start.began - record.view.seconds
        self._paused_at: float | None = None
        self._planned_at = -1
        self._recent: deque[tuple[float, int]] = deque(maxlen=100)

    @property
    def seconds(self) -> float:
        """Of training, over all the run's resumes and without its pauses."""
        return round((self._paused_at or time.monotonic()) - self._origin, 4)

    def pause(self) -> None:
        self._paused_at = time.monotonic()

    def go_on(self) -> None:
        if self._paused_at:
            self._origin += time.monotonic() - self._paused_at
            self._paused_at = None

    def publish(self, doing: str = "") -> None:
        view, heartbeat, pool = self._record.view, self._lock.heartbeat, self._start.pool
        heartbeat.doing = doing or ("training again what was not saved" if pool.is_remaking() else "")
        heartbeat.seconds, heartbeat.member_steps = self.seconds, view.member_steps + pool.member_steps_under_way()
        heartbeat.step = max(view.step, pool.furthest_step())
        if view.version != self._planned_at:  # It goes through every member.
            heartbeat.planned = view.member_steps + self._start.method.remaining(view.members)
            self._planned_at = view.version
        heartbeat.silent = view.silent = pool.silent()
        if view.preset.compute.spread or len(self._start.crew.workers) > 1:
            heartbeat.workers = self._start.crew.described()
        self._recent.append((heartbeat.seconds, heartbeat.member_steps))
        since, steps_then = self._recent[0]
        if heartbeat.seconds > since and heartbeat.member_steps > steps_then:
            heartbeat.speed = (heartbeat.member_steps - steps_then) / (heartbeat.seconds - since)
            by_budget = (heartbeat.planned - heartbeat.member_steps) / heartbeat.speed
            if view.clock.limit(view.preset) == UNTIL_IT_ENDS and heartbeat.planned >= UNTIL_IT_ENDS:
                by_budget = math.inf  # No member has shown yet how long a training is.
            left = min(by_budget, (view.preset.train.max_time or math.inf) - heartbeat.seconds)
            heartbeat.left = max(0, left) if left < math.inf else None
        self._lock.publish()
        self._record.refresh_summary()
