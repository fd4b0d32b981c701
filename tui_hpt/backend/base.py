"""What the runner asks of a backend."""

from dataclasses import dataclass, field
from typing import Protocol

from tui_hpt.engine.messages import Reads
from tui_hpt.journal.events import Launched, Stacks
from tui_hpt.work import Score, StateId, Work


@dataclass
class Scored:
    """Some members have trained together and been scored, or have failed."""

    batch: int
    scores: list[Score]
    rates: dict[int, list[float]] = field(default_factory=dict)
    """Each layer's effective learning rate, by member."""
    step_seconds: dict[int, float] = field(default_factory=dict)
    seconds: float = 0.0
    """What the batch took its worker."""
    worker: int = 0


@dataclass
class Read:
    """What the user's code has read of the hyperparameters, now that it has met these members."""

    members: list[int]
    reads: Reads


@dataclass
class Lost:
    """A state that the user's code can neither save nor make again."""

    state: StateId
    error: str


@dataclass
class Finished:
    """A script has ended well, with no score after its last."""

    member: int


Outcome = Scored | Read | Lost | Finished | Launched | Stacks | str
"""Text is a note for the user."""


class Backend(Protocol):
    def free(self) -> int:
        """How many workers have no work."""

    def submit(self, work: list[Work]) -> None:
        """Queue work, one piece for a member at a time."""

    def poll(self, timeout: float) -> list[Outcome]:
        """Keep the workers busy for up to this long, and return what has come of it.

        The table of members must show those outcomes before the next call.
        """

    def stop(self, member: int, *, kill: bool = False) -> bool:
        """Take back a member's work, and return whether that was done.

        Work that has begun is taken back only with `kill`, and only where it can be ended.
        """
