"""The writing end of a run: its journal, the view folded from it, and the summary that lists read."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from tui_hpt.journal import events as ev
from tui_hpt.journal.lock import RunLock
from tui_hpt.journal.log import Writer
from tui_hpt.journal.runs import Run

if TYPE_CHECKING:
    from tui_hpt.journal.view import RunView

SUMMARY_SECONDS = 2.0


class StoreSummary(Protocol):
    def __call__(self, run: Run, view: RunView, journal_bytes: int, *, live: bool) -> None:
        """Cache what lists show of a run whose journal is this long."""


class Record:
    def __init__(self, lock: RunLock, store_summary: StoreSummary) -> None:
        self._lock, self._store_summary = lock, store_summary
        self._reader = lock.run.read()
        self._writer = Writer(lock.run.journal, self._reader.offset)
        self._opened_at = self._reader.offset
        self.resumed = self._opened_at > self._reader.first_line
        self._summary_due = 0.0

    @property
    def view(self) -> RunView:
        return self._reader.view

    @property
    def offset(self) -> int:
        return self._writer.offset

    @property
    def touched(self) -> bool:
        return self.offset > self._opened_at

    def append(self, events: Sequence[ev.Event]) -> None:
        self._lock.verify()
        self._writer.append(events)
        for event in events:
            self.view.apply(event)

    def end(self, event: ev.Ended) -> None:
        self.append([event])
        self.sync()
        self.refresh_summary(now=True)

    def sync(self) -> None:
        self._lock.verify()
        self._writer.sync()

    def refresh_summary(self, *, now: bool = False) -> None:
        if now or time.monotonic() >= self._summary_due:
            start = time.monotonic()
            with contextlib.suppress(OSError):  # It is only a cache.
                self._store_summary(self._lock.run, self.view, self.offset, live=not self.view.ended)
            self._summary_due = start + max(SUMMARY_SECONDS, 200 * (time.monotonic() - start))

    def close(self) -> None:
        self._writer.close()
