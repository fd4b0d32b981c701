"""What the console needs of whoever runs its jobs. The CLI hands it one."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Protocol

from tui_hpt.config.preset import Preset
from tui_hpt.journal.events import Origin
from tui_hpt.journal.runs import Run


class Job(Protocol):
    ended: Future[None]

    @property
    def run(self) -> Run: ...


class Host(Protocol):
    @property
    def busy(self) -> Job | None: ...

    def start(self, preset: Preset, title: str, *, origin: Origin | None = None, twin: Run | None = None) -> Job: ...

    def resume(self, run: Run, assignments: Iterable[str] = ()) -> Job: ...
