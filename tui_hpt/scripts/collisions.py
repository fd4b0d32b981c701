"""Files outside the workdirs that one member after another writes to."""

import contextlib
import os
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from tui_hpt.files import home

MOST_ENTRIES, MOST_LOOKS = 3000, 40
_PASSED_OVER = {"__pycache__", "site-packages", "node_modules"}


class Collisions:
    """A file is shared if it changes again once every launch that may have written it first has ended.

    Each worker marks the start of its launch with a file, so that the others know which launches are under way.
    """

    def __init__(self, folder: str, markers: Path, worker: int) -> None:
        self._folder, self._markers, self._marker = Path(folder), markers, markers / str(worker)
        self._markers.mkdir(exist_ok=True)
        self._began, self._looks = time.time(), 0
        self._first: dict[Path, float] = {}
        """When each file was first seen to have been written."""
        self._settled: dict[Path, float] = {}
        """Its time when no launch of then was left."""

    def launching(self) -> None:
        with contextlib.suppress(OSError):
            self._marker.touch()

    def ended(self) -> list[str]:
        """Call when a launch has. Returns a note, once."""
        self._marker.unlink(missing_ok=True)
        self._looks += 1
        if self._looks > MOST_LOOKS:
            return []
        oldest_start, shared = min((when for _, when in _files(self._markers)), default=time.time()), []
        for path, when in _files(self._folder):
            if when < self._began or path.suffix == ".py":
                continue
            if self._settled.get(path, when) != when:
                shared.append(str(path.relative_to(self._folder)))
            elif self._first.setdefault(path, when) < oldest_start:
                self._settled[path] = when
        if not shared:
            return []
        self._looks = MOST_LOOKS
        names = ", ".join(sorted(shared)[:3]) + (", …" if len(shared) > 3 else "")
        return [
            f"Members write to the same files: {names}. What is there may not be the winner's, and members that run "
            "together may read each other's. Give each a folder of its own by putting {workdir} in the command"
        ]


def _files(folder: Path) -> Iterator[tuple[Path, float]]:
    """With the times of their last change, those nearest the top first."""
    waiting, count, ours = deque([folder]), 0, home()
    while waiting:
        with contextlib.suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in entries:
                if (count := count + 1) > MOST_ENTRIES:
                    return
                if entry.name.startswith(".") or entry.name in _PASSED_OVER or Path(entry) == ours:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry))
                elif entry.is_file(follow_symlinks=False):
                    yield Path(entry), entry.stat().st_mtime
