"""The two hosts of a run: this process's worker thread, and a background process."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait

from tui_hpt.config.amending import amend
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, Problem
from tui_hpt.hosting import terminal
from tui_hpt.journal import commands, runs
from tui_hpt.journal.events import Origin
from tui_hpt.journal.lock import RunLock
from tui_hpt.journal.runs import Run
from tui_hpt.outputs.listing import store_summary
from tui_hpt.runner.execute import execute
from tui_hpt.runner.job import HAND_OVER, Job

# All torch work of a process stays on one long-lived thread: once a second thread has run a parallel
# operation, small steps take three times as long.
_jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()


def _work() -> None:
    while True:
        job = _jobs.get()
        with contextlib.suppress(OSError):
            terminal.print_to(job.run.log)
        execute(job, store_summary)


_worker = threading.Thread(target=_work, name="worker", daemon=True)


class Host:
    def __init__(self, *, awaits_background: bool = False) -> None:
        """With `awaits_background`, a job in the background has `ended` only when its run has."""
        self._awaits_background = awaits_background
        self._job: Job | None = None
        self.hung_up = False
        self._signal: str | None = None
        self.lasting = False
        """It may take many jobs, and hand one over. Some then get a process of their own from the start: Ray reads its
        settings only once, a user's own method is imported only once, and a script would have to start again."""
        self.on_signal: Callable[[], None] = lambda: None

    @property
    def signalled(self) -> bool:
        return self._signal is not None

    @property
    def busy(self) -> Job | None:
        """The job on the worker thread."""
        return self._job if self._job and not self._job.ended.done() else None

    def start(
        self,
        preset: Preset,
        title: str,
        name: str | None = None,
        *,
        origin: Origin | None = None,
        twin: Run | None = None,
        detach: bool = False,
    ) -> Job:
        return self.submit(Job(RunLock(runs.create(preset, title, name, origin, twin)), preset), detach=detach)

    def resume(self, run: Run, assignments: Iterable[str] = (), *, detach: bool = False, force: bool = False) -> Job:
        from tui_hpt.journal import steering  # It needs NumPy, which a new run imports later and on another thread.

        view = run.read().view
        preset = amend(view.preset, assignments)
        steering.check_budget(view, preset)
        run.refuse_links()
        lock = RunLock(run)
        commands.take(run)  # Those were meant for a process that is gone.
        return self.submit(Job(lock, preset, force), detach=detach)

    def submit(self, job: Job, *, detach: bool = False) -> Job:
        """A job that finds the worker thread busy goes to the background."""
        needs_a_process = job.preset.compute.address or job.preset.is_script or job.preset.method.files()
        if detach or self.busy or (self.lasting and needs_a_process):
            return _spawn(job, is_awaited=self._awaits_background)
        self._job = job
        job.halt = job.halt or self._signal  # It may have come while there was no job to halt.
        if not _worker.ident:
            _worker.start()
        _jobs.put(job)
        return job

    def halt(self, reason: str) -> None:
        if job := self.busy:
            job.halt = reason

    def wait(self) -> None:
        while job := self.busy:
            wait([job.ended], timeout=0.2)  # In turns, since a signal that another thread took wakes nobody.

    def hand_over(self) -> Job | None:
        """Move the worker thread's run to the background, through a checkpoint."""
        if not (job := self.busy):
            return None
        job.halt = job.halt or HAND_OVER
        self.wait()
        job.ended.result()
        if not job.lock.held:
            return None
        return _spawn(Job(job.lock, job.preset, job.force, paused=job.paused))

    def catch_signals(self) -> None:
        """A hang-up lets the run go on; ctrl+c and SIGTERM stop it at a checkpoint. Call from the main thread."""

        def on_hang_up(*_: object) -> None:
            self.hung_up = True
            terminal.let_go()
            self.on_signal()

        def on_stop(number: int, _: object) -> None:
            if number == signal.SIGINT and (job := self.busy) and job.halt:
                os._exit(3)  # A second ctrl+c does not wait for a long step. The last checkpoint stands.
            self._signal = signal.Signals(number).name
            self.halt(self._signal)
            self.on_signal()

        signal.signal(signal.SIGHUP, on_hang_up)
        signal.signal(signal.SIGINT, on_stop)
        signal.signal(signal.SIGTERM, on_stop)


def _spawn(job: Job, *, is_awaited: bool = False) -> Job:
    """The child inherits the lock, so the run always has a writer. It answers through a pipe at its start and end."""
    answer, answering = os.pipe()
    descriptor = job.lock.descriptor
    with job.run.log.open("ab") as log:
        # Not multiprocessing, which cannot spawn from inside Textual. -P keeps the current folder off the path.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "tui_hpt.hosting", str(job.run.folder), str(descriptor), str(answering)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=(descriptor, answering),
            start_new_session=True,
        )
    os.close(answering)
    job.lock.release(handed_over=True)
    assert child.stdin
    with contextlib.suppress(BrokenPipeError), child.stdin:
        child.stdin.write(
            json.dumps({"preset": job.preset.stored(), "force": job.force, "paused": job.paused}).encode()
        )

    def listen() -> None:
        with os.fdopen(answer) as pipe:
            _settle(job.started, line := pipe.readline(), job.run)
            _settle(job.ended, pipe.readline() if is_awaited and not job.started.exception() else line, job.run)
        child.wait()

    threading.Thread(target=listen, name="child", daemon=True).start()
    return job


def _settle(future: Future[None], answer: str, run: Run) -> None:
    status, message = json.loads(answer) if answer else (1, f"The background process died. See {run.log}")
    if status:
        future.set_exception((InputError if status == InputError.exit_status else Problem)(message))
    else:
        future.set_result(None)
