"""Whose fault a failure is. A member is tried again for as long as it may be someone else's."""

import errno
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path

from tui_hpt.errors import Failure, Problem

_TRIES = {"code": 1, "timeout": 1, "crash": 2, "memory": 2, "device": 2, "graph": 2, "signal": 3}
"""A second try has a new process to itself. What kills one piece of work three times is its hunger for memory."""
_DISK_WAITS = (0.5, 1, 2, 4, 8)
_PROBE, _ROOM = 2**24, 2**30
"""Bytes that can be written to a disk that is not full, and that are free on it."""


class Blame:
    def __init__(self, folder: Path) -> None:
        """`folder` is the run's."""
        self._folder = folder
        self.alone: set[int] = set()
        """Members under suspicion, which share no batch until they have been scored."""
        self.quiet_until = 0.0
        """No work begins before this time on the monotonic clock, while the disk is full."""
        self._strikes: Counter[tuple[int, Hashable, bool]] = Counter()
        self._disk_failures = 0
        self._filled_disk: set[int] | None = None
        """The members that were last blamed for a full disk, until another has been scored."""

    def guilty(self, members: Sequence[int], task: Hashable, failure: Failure, *, divisible: bool = True) -> list[int]:
        """The members that fail for good. The others try this `task` again, each alone if it is `divisible`."""
        if failure.cause == "disk":
            if self._waits_for_disk():
                return []
            return self._blame_for_disk(members if divisible else [], failure)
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
        if self._filled_disk and self._filled_disk.isdisjoint(members):
            self._filled_disk = None
        if time.monotonic() > self.quiet_until + 60:
            self._disk_failures = 0

    def _waits_for_disk(self) -> bool:
        """Pause all work a little longer than the last time. Returns False once there has been enough waiting."""
        if time.monotonic() < self.quiet_until:
            return True  # Another worker has just met the same.
        if self._disk_failures >= len(_DISK_WAITS):
            return False
        self.quiet_until = time.monotonic() + _DISK_WAITS[self._disk_failures]
        self._disk_failures += 1
        return True

    def _blame_for_disk(self, members: Sequence[int], failure: Failure) -> list[int]:
        """Where the run's own disk has room, a member has filled some other. If the next does too, none is at fault."""
        if len(members) != 1 or not self._has_room():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if self._filled_disk:
            raise Problem(f"A disk that your code writes to stays full. Make room, and resume the run:\n{failure.text}")
        self._filled_disk, self._disk_failures = set(members), 0
        return list(members)

    def _has_room(self) -> bool:
        """A quota shows only on writing."""
        try:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                file.write(bytes(_PROBE))
                os.fsync(file.fileno())
        except OSError:
            return False
        return shutil.disk_usage(self._folder).free > _ROOM
