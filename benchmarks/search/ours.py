"""Our search on a task, with default settings. Each function returns a trace, as those of the rivals do."""

import math
import shutil
from pathlib import Path

import numpy as np

from benchmarks.search.simulation import Simulation
from benchmarks.search.tasks import STEPS
from tui_hpt.config.loading import build
from tui_hpt.hosting.host import Host


def preset_for(task, seed, method, *, steps=STEPS, objectives=1, workers=1):
    """Without `steps` it is that of a script, which can only be simulated."""
    directions = ["max" if task.maximize else "min", "min"]
    goal = {"metric": ["score", "other"][:objectives], "direction": directions[:objectives]}
    table = {
        "seed": seed,
        "device": "cpu",
        "code": {"trainer": f"{Path(__file__).with_name('replay.py')}:Trainer"},
        "data": {"task": {"suite": type(task).__name__, "folder": str(task.folder), "name": task.name}},
        "params": task.priors,
        "when": task.when,
        "train": {"steps": steps, "eval_every": 1} | goal,
        "method": {"name": "search"} | method,
        "compute": {"workers": workers},
    }
    if not steps:
        table |= {"code": {"command": "python train.py"}, "data": {}, "train": goal}
    return build(table, "benchmark")


def run_whole(preset):
    """The view of a real run, with its worker processes, its journal and its checkpoints."""
    job = Host().start(preset, "benchmark")
    job.ended.result()
    view = job.run.read().view
    shutil.rmtree(job.run.folder)
    return view


def search(task, seed, budget):
    return _trace(run_whole(preset_for(task, seed, {"member_steps": budget})).history)


def simulated(task, seed, budget, workers=1, until=math.inf):
    """The same decisions without the processes, so that any number of workers can run at one speed.

    `until` breaks the search off after so many steps, without its knowing beforehand.
    """
    preset = preset_for(task, seed, {"member_steps": budget}, workers=workers)
    return _simulate(preset, task.scores, until=until)


def script(task, seed, budget):
    """Its members cannot pause, and it is not told how long they train."""
    return _simulate(preset_for(task, seed, {"member_steps": budget}, steps=None), task.scores, length=STEPS)


def one_score(task, seed, trials, step, objectives=1):
    """A trial's only score is that at `step`."""
    preset = preset_for(task, seed, {"trials": trials}, steps=1, objectives=objectives)
    return _simulate(preset, lambda params, _: task.scores(params, step))


def _simulate(preset, scores, *, until=math.inf, length=math.inf):
    def named(params, step):
        return dict(zip(("score", "other"), scores(params, step), strict=True))

    return _trace(Simulation(preset, named, length=length).run(results=until).members.history)


def _trace(history):
    return np.column_stack([history["valid_score"], history["valid_other"]])
