"""One stretch of work on a run, from a start or a resume to an end, and what a resume may change."""

from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field

from tui_hpt.config.loading import build, differences
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError
from tui_hpt.journal.claim import Claim
from tui_hpt.journal.runs import Run

BUDGET = ("train.steps", "train.epochs", "train.patience", "train.max_time")
_MAY_CHANGE = (*BUDGET, "device", "compute.", "checkpoint.")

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
    started: Future[None] = field(default_factory=Future)
    """Done once training is under way, or with the error that kept it from starting."""
    ended: Future[None] = field(default_factory=Future)
    """Done once this process has no more to do with the run, or with the error that ended it."""

    @property
    def run(self) -> Run:
        return self.claim.run


def amend(preset: Preset, assignments: Iterable[str]) -> Preset:
    """A run's preset with the changes that a resume allows."""
    amended = build(preset.stored(), "the run's preset", assignments)
    if refused := [key for key in differences(preset, amended) if not key.startswith(_MAY_CHANGE)]:
        raise InputError(
            f"{', '.join(refused)}: cannot change on a resume. It may change {', '.join(BUDGET)}, device, "
            "[compute] and [checkpoint]. For other changes, use branch"
        )
    if amended.train.interval != preset.train.interval:  # A budget in other units must not move the evaluations.
        return build(amended.stored(), "the run's preset", [f"train.eval_every={preset.train.interval}"])
    return amended
