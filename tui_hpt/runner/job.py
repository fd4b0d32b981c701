"""One stretch of work on a run, from a start or a resume to an end."""

from concurrent.futures import Future
from dataclasses import dataclass, field

from tui_hpt.config.preset import Preset
from tui_hpt.journal.claim import Claim
from tui_hpt.journal.runs import Run

HAND_OVER = "hand over"
"""The reason for a halt after which another process goes on with the run."""


class Halted(Exception):
    """The job was told to stop before it had anything to save."""


@dataclass
class Job:
    claim: Claim
    preset: Preset
    force: bool = False
    """Resume even though the data or the code has changed."""
    halt: str | None = None
    """Set from any thread or signal handler: why the run should stop at a checkpoint."""
    paused: bool = False
    losses: list[str] = field(default_factory=list)
    """A note on each worker that was lost."""
    started: Future[None] = field(default_factory=Future)
    """Done once training is under way, or with the error that kept it from starting."""
    ended: Future[None] = field(default_factory=Future)
    """Done once this process has no more to do with the run, or with the error that ended it."""

    @property
    def run(self) -> Run:
        return self.claim.run
