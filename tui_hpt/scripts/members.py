"""What a worker asks of a kind of script."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from tui_hpt.engine import messages as m
from tui_hpt.work import StateId, Work


class ScriptMembers(ABC):
    """The members that one worker trains with the user's script or function. They run one at a time."""

    @abstractmethod
    def held(self) -> set[StateId]:
        """The states that it can go on from, and that of the work under way."""

    @abstractmethod
    def begin(self, command: m.Train, work: Work, keep: set[StateId]) -> None:
        """Take on a piece of work, which `go_on` then carries out.

        Of the states held so far, only those in `keep` and the one that this work starts from are still wanted.
        """

    @abstractmethod
    def go_on(self) -> m.Trained:
        """Go on with the work for a moment, and return its scores or failures if it has come to its end."""

    @abstractmethod
    def release(self, keep: set[StateId]) -> None:
        """End what is running, and forget what is stored, unless it is in `keep`."""

    def close(self) -> None:
        """End what is running, and forget every state."""
        self.release(set())

    def pause(self) -> None:  # noqa: B027 (a function runs only while it is called)
        """Suspend what is running until the next `go_on`."""

    def files(self) -> Mapping[StateId, Path]:
        """The file of each state that can be saved."""
        return {}
