"""Run a preset unbroken, then again with SIGKILL at seeded moments and a resume after each.

A moment is a count of the calls that the worker thread has made, into Python or C, so it can fall anywhere:
in a step, a journal write, or between the files of a checkpoint. Each attempt is a fork, which saves importing
torch again.
"""

import json
import mmap
import os
import random
import signal
import sys
import threading

import scipy.special  # noqa: F401
import torch.utils.serialization  # noqa: F401

from tui_hpt.backend import links
from tui_hpt.config.loading import build
from tui_hpt.engine.worker import worker  # noqa: F401
from tui_hpt.hosting.host import Host
from tui_hpt.journal import runs
from tui_hpt.outputs.listing import listed
from tui_hpt.runner import loop  # noqa: F401

KILLS = 20
links.SLICE = 0  # A chance to save after every step.
shared = memoryview(mmap.mmap(-1, 8)).cast("q")


def attempt(run, moment=None, from_launch=False, inside=None):
    """Returns whether it was killed, at the `moment` or at the first call `inside` a function of that name."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    host, shared[0] = Host(), 0

    def count(frame, event, arg):
        if event in ("call", "c_call") and "tui_hpt" in frame.f_code.co_filename:
            job = host._job
            if threading.current_thread().name == "worker" and (from_launch or job.started.done()):
                shared[0] += 1
                if shared[0] == moment or frame.f_code.co_qualname == inside:
                    os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(count)
    error = host.resume(run).ended.exception()
    if error:
        print(error, file=sys.stderr, flush=True)
    os._exit(0)


def is_half_saved(run):
    named = "".join(path.read_text() for path in run.checkpoints.glob("*.json"))
    return any(path.name not in named for path in run.checkpoints.glob("states/*"))


def kill_often(broken, rng, calls):
    moments = [0, *sorted(rng.sample(range(1, calls), KILLS))]
    report = {"statuses": [], "in_checkpoint": 0}
    for index in range(KILLS):
        while_starting = index % 7 == 3
        moment = rng.randrange(1, 1500) if while_starting else moments[index + 1] - moments[index]
        is_saving = index == 5  # States have been written, and their manifest has not.
        if attempt(broken, None if is_saving else moment, while_starting, "Checkpoints.write" if is_saving else None):
            report["statuses"].append(listed(broken)["status"])
            report["in_checkpoint"] += is_half_saved(broken)
    return report


def main(preset):
    unbroken = runs.create(preset, "unbroken")
    attempt(unbroken)
    calls = shared[0]
    # A run's calls include its polls, which vary with the load. One that ends before its last kill is tried again.
    for share in (0.8, 0.5, 0.25):
        broken = runs.create(preset, "broken")
        report = kill_often(broken, random.Random(preset.method.name), int(calls * share))
        if listed(broken)["status"] != "finished":
            break
    attempt(broken)
    print(json.dumps(report | {"folders": [str(unbroken.folder), str(broken.folder)]}))


main(build(json.loads(sys.argv[1]), "test", ["checkpoint.every=1e-6"]))
