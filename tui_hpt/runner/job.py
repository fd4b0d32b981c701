"""One stretch of work on a run, from a start or a resume to an end."""

import contextlib
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field

from tui_hpt.config.preset import Preset
from tui_hpt.journal import commands
from tui_hpt.journal.lock import RunLock
from tui_hpt.journal.runs import Run

HAND_OVER = "hand over"
"""The reason for a halt after which another process goes on with the run."""
FORCED = "asked to stop at once"


class Halted(Exception):
    """The job was told to stop before it had anything to save."""


@dataclass
class Job:
    lock: RunLock
    preset: Preset
    force: bool = False
    """Resume with the data and the code as they are now."""
    halt: str | None = None
    """Set from any thread or signal handler: why the run should stop at a checkpoint."""
    paused: bool = False
    in_background: bool = False
    """Once it has started, nobody may be waiting to hear of an error."""
    started: Future[None] = field(default_factory=Future)
    """Done once training is under way, or with the error that kept it from starting."""
    ended: Future[None] = field(default_factory=Future)
    """Done once this process has no more to do with the run, or with the error that ended it."""

    @property
    def run(self) -> Run:
        return self.lock.run

    def take_commands(self) -> bool:
        """Heed the commands that wait on disk. Returns whether acts of steering wait too."""
        actions, steering_waits = commands.take(self.run)
        for action in actions:
            if action == "force-stop":
                self.halt = FORCED
            elif action == "stop":
                self.halt = self.halt if self.halt == FORCED else "asked to stop"
            else:
                self.paused = action == "pause"
        return steering_waits

    def announce(self) -> None:
        """Training is under way."""
        with contextlib.suppress(InvalidStateError):
            self.started.set_result(None)
