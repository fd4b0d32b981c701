"""A run that Python starts has a process of its own. So it changes nothing in the caller's, and outlives it."""

import contextlib
import sys
from concurrent import futures

from tui_hpt.api.progress import Display, show_progress
from tui_hpt.api.starter import Starter
from tui_hpt.errors import InputError
from tui_hpt.hosting.host import Host
from tui_hpt.journal import commands
from tui_hpt.journal.runs import Run
from tui_hpt.runner.job import Job
from tui_hpt.views import summary


def starter(progress: bool) -> Starter:
    say = _display().say if progress else lambda _: None
    return Starter(lambda: Host(awaits_background=True), say, detach=True, for_python=True)


def follow(started: Job | Run, *, wait: bool, progress: bool) -> Run:
    """Returns once the job has ended or, without `wait`, begun. An interrupt stops it, and is raised again."""
    if isinstance(started, Run):
        return started
    display = _display()
    try:
        if wait and progress:
            show_progress(started, display)
        (started.ended if wait else started.started).result()
    except KeyboardInterrupt:
        with contextlib.suppress(InputError, OSError):  # It has just ended.
            commands.send(started.run, "stop")
        display.say(f"Stopping at a checkpoint. Go on with: tui_hpt.load({started.run.reference!r}).resume()")
        futures.wait([started.ended])
        raise
    if wait and progress:
        view = started.run.read().view
        display.say("\n".join([f"Run {started.run.id}: {summary.progress(view, None)}", *summary.findings(view)]))
    return started.run


def _display() -> Display:
    return Display(sys.stderr, redraws=sys.stderr.isatty() or "ipykernel" in sys.modules)
