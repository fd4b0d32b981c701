"""How often to write to disk, so that it takes a small share of the time whatever the size."""

import time

SOONEST, USUAL = 1.0, 30.0
"""Seconds between saves."""
SMALL_SHARE, LARGEST_SHARE = 0.01, 0.03
"""Of the time. Saves come sooner than usual where they take a small share, and later where they would take too much."""


class Rhythm:
    def __init__(self, every: float | None, soonest: float = SOONEST) -> None:
        self._every, self._soonest = every, soonest
        self.done(0)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def done(self, cost: float) -> None:
        gap = max(self._soonest, min(USUAL, cost / SMALL_SHARE), cost / LARGEST_SHARE)
        self._next = time.monotonic() + (self._every or gap)
