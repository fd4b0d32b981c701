"""What the search itself costs: idle workers, and the time for a suggestion."""

import time
from pathlib import Path

import numpy as np

from benchmarks.harness import options, spread
from benchmarks.search.ours import run_whole
from benchmarks.search.simulation import Simulation
from tui_hpt.config.loading import build

WORKERS, SECONDS = 8, 60


def _preset(params, train, method, workers=1, seed=0):
    table = {
        "seed": seed,
        "device": "cpu",
        "code": {"trainer": f"{Path(__file__).with_name('sleeper.py')}:Trainer"},
        "params": params,
        "train": {"eval_every": 1, "metric": "score", "direction": "max"} | train,
        "method": {"name": "search"} | method,
        "compute": {"workers": workers},
    }
    return build(table, "benchmark")


def busy_share():
    """The share of a minute's search that eight workers spend inside `train`, where a step takes 0.1 to 1 s."""
    params = {"seconds": "loguniform(0.1, 1)", "x": "uniform(0, 1)", "y": "uniform(0, 1)"}
    shares = []
    for seed in range(options.repeats):
        view = run_whole(_preset(params, {"steps": 27, "max_time": SECONDS}, {}, WORKERS, seed))
        began, ended = view.history["valid_began"], view.history["valid_ended"]
        end = began.min() + SECONDS
        shares.append((np.minimum(ended, end) - np.minimum(began, end)).sum() / WORKERS / SECONDS)
    print(f"  {spread(shares, '.1%')}")


def suggestion():
    """The time to choose a new member, after 10,000 finished ones with 30 hyperparameters."""
    params = {f"x{index}": "uniform(0, 1)" for index in range(24)}
    params |= {f"count{index}": "uniform(1, 8, discrete=True)" for index in range(3)}
    params |= {f"kind{index}": "choices(['a', 'b', 'c'])" for index in range(3)}

    def score(values, step):
        return -sum((values[f"x{index}"] - 0.3) ** 2 for index in range(8)) - 1 / step

    run = Simulation(_preset(params, {"steps": 9}, {"trials": 10_000, "sampler": "random"}), score).run()
    run.preset = _preset(params, {"steps": 9}, {"trials": 10_300})
    run.recruiting_seconds.clear()
    began = time.perf_counter()
    run.run()
    took = 1000 * np.array(run.recruiting_seconds)
    print(f"  median {np.median(took):.1f} ms, 99% under {np.quantile(took, 0.99):.1f} ms, longest {took.max():.1f} ms")
    print(f"  resuming and 300 more members: {time.perf_counter() - began:.1f} s")
