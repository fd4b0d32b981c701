"""Presets and made-up scores for a simulated search."""

from benchmarks.search.simulation import Simulation
from tui_hpt.config.loading import build

PLANE = {"x": "uniform(0, 1)", "y": "uniform(0, 1)"}


def preset_of(params=PLANE, *, steps=27, seed=0, when=None, train=None, workers=1, **method):
    table = {
        "seed": seed,
        "code": {"trainer": "none.py:Trainer", "mutable": list(params)},
        "params": params,
        "when": when or {},
        "train": {"steps": steps, "eval_every": 1, "metric": "score", "direction": "max"} | (train or {}),
        "method": {"name": "search"} | method,
        "compute": {"workers": workers},
    }
    return build(table, "test")


def bowl(params, step):
    """Best at (0.3, 0.7), and rising with the step."""
    return -((params["x"] - 0.3) ** 2) - (params["y"] - 0.7) ** 2 - 0.1 / step


def simulate(preset, score=bowl, *, restart_every=None, **settings):
    return Simulation(preset, score, **settings).run(restart_every=restart_every)
