"""What the console needs of whoever runs its jobs. The CLI hands it one."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Protocol

from tui_hpt.config.preset import Preset
from tui_hpt.journal.events import Origin
from tui_hpt.journal.runs import Run


class Job(Protocol):
    """A run that the host has taken on."""

    ended: Future[None]

    @property
    def run(self) -> Run:
        """The run that it trains."""


class Host(Protocol):
    @property
    def busy(self) -> Job | None:
        """The job that is training in this process, if there is one."""

    def start(self, preset: Preset, title: str, *, origin: Origin | None = None, twin: Run | None = None) -> Job:
        """Create a run of a preset, start it, and return its job without waiting for it.

        `origin` says which run it derives from. It trains with the copy of the code that a `twin` has.
        """

    def resume(self, run: Run, assignments: Iterable[str] = ()) -> Job:
        """Go on with a run, its preset amended by `key=value` assignments, and return its job without waiting."""
