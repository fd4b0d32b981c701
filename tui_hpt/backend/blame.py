"""Whose fault a failure is. A member is tried again for as long as it may be someone else's."""

import errno
import os
import time
from collections import Counter
from collections.abc import Hashable, Sequence

from tui_hpt.errors import Failure

_TRIES = {"code": 1, "timeout": 1, "crash": 2, "memory": 2, "device": 2, "signal": 3}
"""A second try has a new process to itself. What kills one piece of work three times is its hunger for memory."""
_DISK_WAITS = (0.5, 1, 2, 4, 8)


class Blame:
    def __init__(self) -> None:
        self.alone: set[int] = set()
        """Members under suspicion, which share no batch until they have been scored."""
        self.quiet_until = 0.0
        """No work begins before this time on the monotonic clock, while the disk is full."""
        self._strikes: Counter[tuple[int, Hashable, bool]] = Counter()
        self._disk_failures = 0

    def guilty(self, members: Sequence[int], task: Hashable, failure: Failure, *, divisible: bool = True) -> list[int]:
        """The members that fail for good. The others try this `task` again, each alone if it is `divisible`."""
        if failure.cause == "disk":
            self._wait_for_disk()
            return []
        from_outside = failure.cause == "signal"
        self._strikes.update((member, task, from_outside) for member in members)
        struck_out = [one for one in members if self._strikes[one, task, from_outside] >= _TRIES[failure.cause]]
        if divisible and (failure.shared or len(members) > 1) and (struck_out or not from_outside):
            for member in members:
                del self._strikes[member, task, from_outside]
            struck_out = []
        elif from_outside:
            return struck_out
        self.alone.update(members if divisible else ())
        return struck_out

    def clear(self, members: Sequence[int]) -> None:
        """They have been scored, or have failed for good."""
        self.alone.difference_update(members)
        if time.monotonic() > self.quiet_until + 60:
            self._disk_failures = 0

    def _wait_for_disk(self) -> None:
        if time.monotonic() < self.quiet_until:
            return  # Another worker has just met the same.
        if self._disk_failures >= len(_DISK_WAITS):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self.quiet_until = time.monotonic() + _DISK_WAITS[self._disk_failures]
        self._disk_failures += 1
