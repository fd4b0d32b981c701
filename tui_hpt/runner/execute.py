"""Carry out a job and see to its end, whatever happens: every failure becomes a message."""

import contextlib
import traceback
from concurrent.futures import InvalidStateError

from tui_hpt import usercode
from tui_hpt.errors import InputError, Problem
from tui_hpt.garbage import uncollected
from tui_hpt.journal.claim import LostClaim
from tui_hpt.journal.events import Ended
from tui_hpt.runner.job import HAND_OVER, Halted, Job
from tui_hpt.runner.record import Record
from tui_hpt.views.summary import ending

MOST_LOSSES = 3
"""Of workers between the same two evaluations. Beyond that it is no accident."""


def execute(job: Job) -> None:
    """The claim is released at the end, unless the run is being handed over."""
    problem = record = None
    try:
        record = Record(job.claim)
        while not _run(job, record):
            record.close()
            record = Record(job.claim)
        if record.view.ended and record.view.ended.status == "failed":
            problem = Problem(ending(record.view))
    except BaseException as error:  # sys.exit() in a user's code must not end the thread in silence.
        problem = _explain(error, job)
        with contextlib.suppress(OSError, Problem):
            _record_failure(job, record, problem)
    if record:
        record.close()
    if problem or job.halt != HAND_OVER or (record and record.touched and record.view.ended):
        job.claim.release()
    for future in (job.started, job.ended):
        with contextlib.suppress(InvalidStateError):
            future.set_exception(problem) if problem else future.set_result(None)


def _run(job: Job, record: Record) -> bool:
    """False if a worker was lost, and the run is to go on from its last checkpoint."""
    job.claim.pulse.doing = "loading torch"
    job.claim.publish()
    from tui_hpt.runner.reading import Reading

    reading = Reading(job.preset)
    with uncollected():
        from tui_hpt.engine.population import WorkerLost
        from tui_hpt.runner.loop import Runner

    try:
        with contextlib.closing(reading):
            Runner(job, record, reading).run()
    except Halted:
        if job.halt != HAND_OVER and not record.view.started:
            record.end(Ended("stopped", str(job.halt), 0, 0))
    except WorkerLost as loss:
        view = record.view
        if job.halt:  # A scheduler's SIGTERM reaches the workers too.
            record.end(Ended("stopped", job.halt, view.seconds, view.member_steps))
            return True
        job.losses.append(f"{loss} after {view.member_steps:,} member-steps. The run went on from its last checkpoint")
        if job.losses.count(job.losses[-1]) < MOST_LOSSES:
            return False
        raise Problem(f"{loss} {MOST_LOSSES} times at the same point. See {job.run.log}") from None
    return True


def _record_failure(job: Job, record: Record | None, problem: Problem) -> None:
    if not record or isinstance(problem, LostClaim):
        return
    view = record.view
    if isinstance(problem, InputError) and not record.resumed and not len(view.history):
        job.run.delete()  # Bad input never became a run.
    elif record.touched or not record.resumed:  # A resume that could not begin leaves the run as it was.
        record.end(Ended("failed", str(problem), view.seconds, view.member_steps))


def _explain(error: BaseException, job: Job) -> Problem:
    if isinstance(error, Problem):
        return error
    again = f"go on with: hpt-tui resume {job.run.reference}"
    if isinstance(error, OSError) and usercode.is_out_of_disk(error):
        return Problem(
            f"Cannot write to {job.run.folder}: {error.strerror}. What was saved is intact. Make room, and {again}"
        )
    if usercode.is_out_of_memory(error):
        return Problem(
            f"Out of memory. What was saved is intact. Free some, or hold fewer members at once, and {again} "
            "--set compute.resident=N"
        )
    with contextlib.suppress(OSError), job.run.log.open("a", errors="backslashreplace") as log:
        traceback.print_exception(error, file=log)
    return Problem(f"{type(error).__name__}: {error}\nThe traceback is in {job.run.log}")
