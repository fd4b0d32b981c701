"""How many steps the search needs to reach the score that a rival ends with."""

import numpy as np

from benchmarks.harness import options
from benchmarks.search import ours, rivals
from benchmarks.search.measure import Traces
from benchmarks.search.tasks import STEPS, LCBench, TaskSet

BUDGET = 20 * STEPS
RIVALS = {"Optuna's default": rivals.optuna_default, "ASHA": rivals.asha}


def _rivals(suite, **arguments):
    return {name: Traces(tuner, suite, budget=BUDGET, **arguments) for name, tuner in RIVALS.items()}


def _print_scores(name, traces):
    scores = ", ".join(f"{traces.mean(step):.4g} at {step}" for step in (BUDGET // 4, BUDGET // 2, BUDGET))
    print(f"    {name}: {scores}; test {traces.test(BUDGET // 4):.4g} at {BUDGET // 4}, {traces.test():.4g} at the end")


def _print_steps(name, traces, rival):
    low, high = traces.steps_interval(rival)
    print(f"    steps to {name}: {traces.steps_to(rival)} ({low:.0f} to {high:.0f})", flush=True)


def one_worker():
    """Validation and test scores, and the steps to each rival's last score with a 90% interval, over ten seeds."""
    for suite in (LCBench, TaskSet):
        print(f"  {suite.__name__}")
        found, others = Traces(ours.simulated, suite, budget=BUDGET), _rivals(suite)
        real = Traces(ours.search, suite, seeds=1, budget=BUDGET)
        np.testing.assert_array_equal(
            real.scores, found.scores[:, :1], "Real runs decide otherwise than simulated ones"
        )
        _print_scores("ours", found)
        _print_scores("random search", Traces(rivals.random_search, suite, budget=BUDGET))
        for name, rival in others.items():
            _print_scores(name, rival)
            _print_steps(name, found, rival)
            for task, task_name in enumerate(found.names):
                ends = (f"{side.best[task, :, -1].mean():.4g}" for side in (found, rival))
                print(f"      {task_name}: {found.steps_to(rival, [task])} steps; ends at {' against '.join(ends)}")


def against_cqr():
    """Syne Tune's ASHA-CQR is slow, so it gets two seeds of six LCBench tasks and of TaskSet, for 500 steps."""
    if not options.syne_python:
        print("  Not run: give --syne-python, an interpreter with syne-tune and huggingface_hub beside .[bench]")
        return
    half = BUDGET // 2
    for suite, every in ((LCBench, 3), (TaskSet, 1)):
        rival = Traces(rivals.asha_cqr, suite, every=every, seeds=2, budget=half)
        found = Traces(ours.simulated, suite, every=every, budget=BUDGET)
        print(f"  {suite.__name__}: {found.describe_lead(rival, half)}")
        _print_steps("ASHA-CQR", found, rival)


def scripts():
    """The same measure where members cannot pause, and their length is not given. Over five seeds."""
    for suite in (LCBench, TaskSet):
        print(f"  {suite.__name__}")
        found = Traces(ours.script, suite, seeds=5, budget=BUDGET)
        _print_scores("ours", found)
        for name, rival in _rivals(suite).items():
            _print_steps(name, found, rival)


def eight_workers():
    """The steps of eight workers together, until they reach what a rival ends with on one. They break off halfway."""
    for suite in (LCBench, TaskSet):
        print(f"  {suite.__name__}")
        found = Traces(ours.simulated, suite, budget=BUDGET, workers=8, until=BUDGET // 2)
        for name, rival in _rivals(suite).items():
            _print_steps(name, found, rival)
