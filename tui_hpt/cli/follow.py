"""See a job through from the shell: a progress bar on a terminal, plain lines in a pipe."""

import contextlib
import os
import shlex
import time
from concurrent.futures import wait

from tui_hpt.cli import output
from tui_hpt.errors import InputError, Problem
from tui_hpt.hosting import terminal
from tui_hpt.hosting.host import Host
from tui_hpt.journal.lock import read_heartbeat
from tui_hpt.runner.job import Job
from tui_hpt.text import plain
from tui_hpt.views import summary
from tui_hpt.views.parts import meter

LINE_SECONDS = 5.0
BAR = 16
EXIT_STATUS = {"finished": 0, "failed": 1}
STOPPED = 3


def host(*, detach: bool = False) -> Host:
    made = Host()
    if not detach:
        terminal.reserve()
        made.catch_signals()
    return made


def follow(job: Job, *, detach: bool, as_json: bool) -> int:
    """Returns the exit status."""
    reference = shlex.quote(job.run.reference)
    if detach:
        job.started.result()
        output.say(f"Running in the background. Watch it with: hpt-tui attach {reference}")
        output.write_run(job.run, as_json=True) if as_json else output.write(job.run.id)
        return 0
    show_progress(job)
    if isinstance(problem := job.ended.exception(), Problem):
        if as_json and not isinstance(problem, InputError):
            output.write_run(job.run, as_json=True)
        raise problem
    status = output.write_run(job.run, as_json=as_json)
    if status not in EXIT_STATUS:
        output.say(f"Stopped at a checkpoint. Go on with: hpt-tui resume {reference}")
    return EXIT_STATUS.get(status, STOPPED)


def show_progress(job: Job) -> None:
    """Returns when the job has ended."""
    on_terminal = output.stderr().isatty()
    due, introduced, last = time.monotonic() + 1, False, ""
    with contextlib.suppress(InputError, OSError):  # Bad input removes the run's folder.
        reader = job.run.read()
        earlier, told = reader.view.started, 0
        while not wait([job.ended], timeout=0.25).done:
            reader.catch_up()
            view, heartbeat = reader.view, read_heartbeat(job.run)
            if not introduced and job.started.done() and (started := view.started) and started is not earlier:
                introduced = True
                _redraw("", on_terminal)
                output.say("\n".join([f"Run {job.run.id} on {started.device}", *summary.notes(view)]))
                told = len(view.notes)
            if introduced and view.notes[told:]:
                _redraw("", on_terminal)
                output.say("\n".join(view.notes[told:]))
                told = len(view.notes)
            line = "paused · " * view.paused + summary.progress(view, heartbeat)
            if on_terminal:
                bar = meter(summary.share_done(view, heartbeat) or 0, BAR)
                _redraw(f"{''.join(part.text for part in bar)} {line}", on_terminal)
            elif time.monotonic() >= due and line != last and (introduced or line.startswith("download")):
                output.say(last := line)
                due = time.monotonic() + LINE_SECONDS
    wait([job.ended])
    _redraw("", on_terminal)


def _redraw(line: str, on_terminal: bool) -> None:
    if on_terminal:
        with contextlib.suppress(OSError):
            columns = os.get_terminal_size(output.stderr().fileno()).columns or 80
            print(f"\r{plain(line)[: columns - 1]}\x1b[K", end="", file=output.stderr(), flush=True)
