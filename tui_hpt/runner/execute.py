"""Carry out a job and see to its end, whatever happens: every failure becomes a message."""

import contextlib
import errno
import time
import traceback
from concurrent.futures import InvalidStateError

from tui_hpt.config.secrets import environment_values, hidden
from tui_hpt.errors import InputError, Problem, cause_of
from tui_hpt.journal.ending import ending
from tui_hpt.journal.events import Amend, Ended
from tui_hpt.journal.lock import LostLock
from tui_hpt.runner.job import HAND_OVER, Halted, Job
from tui_hpt.runner.record import Record, StoreSummary

LONG_START = 60.0
"""Seconds after which whoever detached a run waits no longer to hear that it has started well."""


def execute(job: Job, store_summary: StoreSummary) -> None:
    """The lock is released at the end, unless the run is being handed over."""
    problem = record = None
    try:
        record = Record(job.lock, store_summary)
        _run(job, record)
        if record.view.ended and record.view.ended.status == "failed":
            problem = Problem(ending(record.view))
    except BaseException as error:
        problem = _explain(error, job)
        with contextlib.suppress(Exception):  # Whoever waits for the job must hear of the first error.
            _record_failure(job, record, problem)
    if record:
        record.close()
    if problem or job.halt != HAND_OVER or (record and record.touched and record.view.ended):
        job.lock.release()
    for future in (job.started, job.ended):
        with contextlib.suppress(InvalidStateError):
            if problem:
                future.set_exception(problem)
            else:
                future.set_result(None)


def _run(job: Job, record: Record) -> None:
    from tui_hpt.backend.links import launcher_for, needs_processes

    began, launcher = time.monotonic(), launcher_for(scripts=job.preset.is_script)

    def report(doing: str) -> None:
        job.lock.heartbeat.doing = doing
        job.lock.publish()
        job.take_commands()
        if time.monotonic() - began > LONG_START and not job.started.done():
            job.announce()
        if job.halt:
            raise Halted

    try:
        if needs_processes(job.preset):  # It imports torch while this process imports the rest.
            launcher.start(job.run.log)
        from tui_hpt.runner import loop, startup

        with startup.started(job, record, report) as start:
            loop.Runner(job, record, start).run()
    except Halted:
        _record_halt(job, record)
    finally:
        launcher.close()


def _record_halt(job: Job, record: Record) -> None:
    """It was stopped before it trained. A larger budget that it was given stands, for the next resume."""
    view, is_amended = record.view, job.preset.stored() != record.view.stored_preset
    if is_amended:
        record.append([Amend(job.preset.stored())])
    if job.halt != HAND_OVER and (is_amended or not view.ended):
        record.end(Ended("stopped", str(job.halt), view.seconds, view.member_steps))


def _record_failure(job: Job, record: Record | None, problem: Problem) -> None:
    if not record or isinstance(problem, LostLock):
        return
    view = record.view
    is_detached = job.started.done() and (job.in_background or not view.started)  # So the error is kept.
    if isinstance(problem, InputError) and not record.resumed and not len(view.history) and not is_detached:
        job.run.delete()  # Bad input never became a run.
    elif record.touched or not record.resumed:  # A resume that could not begin leaves the run as it was.
        record.end(Ended("failed", str(problem), view.seconds, view.member_steps))


def _explain(error: BaseException, job: Job) -> Problem:
    if isinstance(error, Problem):
        error.args = (hidden(str(error), environment_values(job.preset.stored())),)
        return error
    again, cause = f"go on with: hpt-tui resume {job.run.reference}", cause_of(error)
    if isinstance(error, OSError) and (cause == "disk" or error.errno == errno.EROFS):
        return Problem(
            f"Cannot write to {job.run.folder}: {error.strerror}. What was saved is intact. Make room, and {again}"
        )
    if cause == "memory":
        return Problem(f"Out of memory. What was saved is intact. Free some, and {again}")
    with contextlib.suppress(OSError), job.run.log.open("a", errors="backslashreplace") as log:
        traceback.print_exception(error, file=log)
    return Problem(f"{type(error).__name__}: {error}\nThe traceback is in {job.run.log}")
