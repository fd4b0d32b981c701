"""The list of runs. Each folder caches its summary, which is made again when it is missing or out of date."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import msgspec

from tui_hpt.errors import InputError
from tui_hpt.files import write_atomically
from tui_hpt.journal.lock import is_live
from tui_hpt.journal.runs import Run, all_runs
from tui_hpt.views.summary import Summary, summarize

if TYPE_CHECKING:
    from tui_hpt.journal.view import RunView

CACHE_VERSION = 3
"""Raise it when a summary changes, and the cached ones are made again."""


def store_summary(run: Run, view: RunView, journal_bytes: int, *, live: bool) -> None:
    cached = {"version": CACHE_VERSION, "journal_bytes": journal_bytes, "summary": summarize(run, view, live=live)}
    write_atomically(run.folder / "summary.json", msgspec.json.encode(cached), durable=False)


def listed(run: Run) -> Summary:
    """A run's summary, from its cache where that is current. A run that cannot be opened says why."""
    live = is_live(run)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        cached = msgspec.json.decode((run.folder / "summary.json").read_bytes())
        summary = cached["summary"] | {"id": run.id, "folder": str(run.folder)}
        was_live = summary["status"] in ("running", "paused")
        if cached["version"] == CACHE_VERSION:
            if live:
                return summary if was_live else summary | {"status": "running"}
            if cached["journal_bytes"] == run.journal.stat().st_size and not was_live:
                return summary
    try:
        reader = run.read()
        if not live:
            with contextlib.suppress(OSError):
                store_summary(run, reader.view, reader.offset, live=False)
        return summarize(run, reader.view, live=live)
    except (InputError, OSError) as error:
        unknown = ("name", "preset", "parent", "method", "metric", "device", "score", "best", "lead", "baseline")
        blank = dict.fromkeys((*unknown, "fit", "inherited_best"))
        counts = {"step": 0, "member_steps": 0, "seconds": 0.0, "created": 0.0, "result": {}, "best_so_far": []}
        counts |= {"silent": [], "notes": []}
        return {"id": run.id, "status": "failed", "message": str(error), "folder": str(run.folder)} | blank | counts


def list_runs() -> list[Summary]:
    """Newest first."""
    return sorted(map(listed, all_runs()), key=lambda summary: summary["created"], reverse=True)
