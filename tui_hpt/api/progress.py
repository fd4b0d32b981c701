"""A job's progress: a bar that is redrawn in place, or plain lines where the output is a pipe."""

import contextlib
import os
import time
from concurrent.futures import wait
from typing import TextIO

from tui_hpt.errors import InputError
from tui_hpt.journal.lock import read_heartbeat
from tui_hpt.runner.job import Job
from tui_hpt.text import plain
from tui_hpt.views import summary
from tui_hpt.views.parts import meter

LINE_SECONDS = 5.0
BAR = 16
_NOTEBOOK_COLUMNS = 100


class Display:
    """Nobody may be listening any more, and that must not end a run."""

    def __init__(self, stream: TextIO, *, redraws: bool) -> None:
        self._stream, self.redraws = stream, redraws
        self._drawn = 0

    @property
    def columns(self) -> int:
        try:
            return (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1
        except OSError:
            return _NOTEBOOK_COLUMNS

    def say(self, message: str) -> None:
        self.clear()
        self._write(f"{plain(message, multiline=True)}\n")

    def redraw(self, line: str) -> None:
        line = plain(line).ljust(self._drawn)[: self.columns]
        self._write(f"\r{line}")
        self._drawn = len(line.rstrip())

    def clear(self) -> None:
        if self._drawn:
            self.redraw("")
            self._write("\r")

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            print(text, end="", file=self._stream, flush=True)


def show_progress(job: Job, display: Display) -> None:
    """Returns when the job has ended."""
    due, introduced, last = time.monotonic() + 1, False, ""
    with contextlib.suppress(InputError, OSError):  # Bad input removes the run's folder.
        reader = job.run.read()
        earlier, told = reader.view.started, 0
        while not wait([job.ended], timeout=0.25).done:
            reader.catch_up()
            view, heartbeat = reader.view, read_heartbeat(job.run)
            if not introduced and job.started.done() and (started := view.started) and started is not earlier:
                introduced = True
                display.say("\n".join([f"Run {job.run.id} on {started.device}", *summary.notes(view)]))
                told = len(view.notes)
            if introduced and view.notes[told:]:
                display.say("\n".join(view.notes[told:]))
                told = len(view.notes)
            state = "paused · " if view.paused else ""
            if display.redraws:
                bar = "".join(part.text for part in meter(summary.share_done(view, heartbeat) or 0, BAR))
                room = display.columns - BAR - len(state) - 1
                display.redraw(f"{bar} {state}{summary.progress(view, heartbeat, room)}")
                continue
            line = state + summary.progress(view, heartbeat)
            if time.monotonic() >= due and line != last and (introduced or line.startswith("download")):
                display.say(last := line)
                due = time.monotonic() + LINE_SECONDS
    wait([job.ended])
    display.clear()
