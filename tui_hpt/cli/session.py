"""Open the console, and see to its run afterwards, however the console ended."""

import asyncio
import contextlib
import os
import select
import signal
import sys
import threading

from tui_hpt.cli import follow, output
from tui_hpt.config.library import Entry
from tui_hpt.errors import InputError
from tui_hpt.gc_pause import uncollected
from tui_hpt.hosting.host import Host
from tui_hpt.journal.lock import is_live
from tui_hpt.journal.log import read_created
from tui_hpt.journal.runs import Run
from tui_hpt.runner.job import Job
from tui_hpt.views import summary

HAND_OVER_SECONDS = 5


def open_console(preset: Entry | None = None, run: Run | None = None) -> int:
    if run:
        read_created(run.journal)
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("The console needs a terminal. Without one, use: hpt-tui run PRESET (over SSH, pass -t)")
    with uncollected():
        from tui_hpt.console.app import STOP, Console

    host = follow.host()
    host.lasting = True
    app = Console(host, preset, run)

    def on_signal() -> None:
        if host.hung_up:
            # The interface is never returned to: it could block on the dead terminal, or spin reading from it.
            host.wait()
            os._exit(0)
        if app.is_running:
            asyncio.get_running_loop().call_soon_threadsafe(app.exit, STOP)

    host.on_signal = on_signal
    threading.Thread(target=_watch_for_hang_up, args=(os.dup(0),), name="hang-up", daemon=True).start()
    fate = None
    try:
        fate = app.run()
    except Exception as error:
        output.say(f"{type(error).__name__}: {error}")
    host.on_signal = lambda: None
    if not (job := host.busy):
        if app.watched and fate:
            _leave_result(app.watched)
        return follow.STOPPED if host.signalled else app.return_code or 0
    if fate is None:
        output.say("The console has crashed. The run carries on; ctrl+c stops it at a checkpoint.")
    elif fate == STOP:
        host.halt("asked to stop")
    elif moved := _hand_over(host):
        output.say(f"Run {moved.run.id} goes on in the background. Watch it with: hpt-tui attach {moved.run.reference}")
        return 0
    status = follow.follow(job, detach=False, as_json=False)
    return 0 if fate == STOP and not host.signalled else status


def _leave_result(run: Run) -> None:
    """The screen is gone, and this stays in the terminal."""
    with contextlib.suppress(InputError, OSError):  # It may have been deleted.
        if not is_live(run) and (findings := summary.findings(run.read().view)):
            output.write("\n".join([*findings, f"For more: hpt-tui show {run.reference}"]))


def _hand_over(host: Host) -> Job | None:
    """The run in the background, once it is clear that it goes on there. Reading large data is not waited for."""
    output.say("Moving the run to the background…")
    if moved := host.hand_over():
        with contextlib.suppress(TimeoutError):
            moved.started.result(HAND_OVER_SECONDS)
    return moved


def _watch_for_hang_up(terminal: int) -> None:
    """SIGHUP goes to the shell, which may not pass it on."""
    poll = select.poll()
    poll.register(terminal, select.POLLHUP)
    if any(flags & select.POLLHUP for _, flags in poll.poll()):
        os.kill(os.getpid(), signal.SIGHUP)
