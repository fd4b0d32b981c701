"""See a job through from the shell, and print its result."""

import shlex
from functools import partial

from tui_hpt.api.progress import Display, show_progress
from tui_hpt.api.starter import Starter
from tui_hpt.cli import output
from tui_hpt.errors import InputError, Problem
from tui_hpt.hosting import terminal
from tui_hpt.hosting.host import Host
from tui_hpt.journal.runs import Run
from tui_hpt.runner.job import Job

EXIT_STATUS = {"finished": 0, "failed": 1}
STOPPED = 3


def host(*, detach: bool = False) -> Host:
    made = Host()
    if not detach:
        terminal.reserve()
        made.catch_signals()
    return made


def starter(*, detach: bool) -> Starter:
    return Starter(partial(host, detach=detach), output.say, detach)


def follow(job: Job | Run, *, detach: bool, as_json: bool) -> int:
    """Returns the exit status. A run in the place of a job has nothing left to do."""
    if isinstance(job, Run):
        _print_result(job, detach=detach, as_json=as_json)
        return 0
    reference = shlex.quote(job.run.reference)
    if detach:
        job.started.result()
        output.say(f"Running in the background. Watch it with: hpt-tui attach {reference}")
        _print_result(job.run, detach=detach, as_json=as_json)
        return 0
    show_progress(job, Display(output.stderr(), redraws=output.stderr().isatty()))
    if isinstance(problem := job.ended.exception(), Problem):
        if as_json and not isinstance(problem, InputError):
            output.write_run(job.run, as_json=True)
        raise problem
    status = output.write_run(job.run, as_json=as_json)
    if status not in EXIT_STATUS:
        output.say(f"Stopped at a checkpoint. Go on with: hpt-tui resume {reference}")
    return EXIT_STATUS.get(status, STOPPED)


def _print_result(run: Run, *, detach: bool, as_json: bool) -> None:
    if detach and not as_json:
        output.write(run.id)
    else:
        output.write_run(run, as_json=as_json)
