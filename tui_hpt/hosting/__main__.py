"""The background process of a detached run. `host._spawn` starts it."""

import contextlib
import json
import os
import sys
from concurrent.futures import Future
from pathlib import Path

from tui_hpt.config.loading import build
from tui_hpt.hosting import terminal
from tui_hpt.hosting.host import Host
from tui_hpt.journal.lock import RunLock
from tui_hpt.journal.runs import Run
from tui_hpt.machine import spin_briefly
from tui_hpt.runner.job import Job


def main(folder: str, lock_descriptor: int, answering: int) -> None:
    def answer(outcome: Future[None]) -> None:
        error = outcome.exception()
        with contextlib.suppress(BrokenPipeError):
            os.write(answering, f"{json.dumps([getattr(error, 'exit_status', 0), str(error)])}\n".encode())

    spin_briefly()
    for descriptor in (lock_descriptor, answering):
        os.set_inheritable(descriptor, False)
    request = json.load(sys.stdin)
    preset = build(request["preset"], "the run's preset")
    job = Job(
        RunLock(Run(Path(folder)), lock_descriptor),
        preset,
        request["force"],
        paused=request["paused"],
        in_background=True,
    )
    job.started.add_done_callback(answer)
    host = Host()
    terminal.reserve()
    host.catch_signals()
    host.submit(job)
    host.wait()
    answer(job.ended)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
