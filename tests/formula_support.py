"""Presets on `fixtures/formula.py`."""

import shutil
from pathlib import Path

import tomlkit
from support import ROOT

from tui_hpt.config import loading

TABLE = {
    "code": {"trainer": "formula.py:Trainer"},
    "params": {"x": "uniform(0, 1)"},
    "train": {"steps": 9, "eval_every": 1, "metric": "reward", "direction": "max"},
    "method": {"name": "random", "population": 8},
}
TWO_OBJECTIVES = "train.metric=['reward', 'cost']", "train.direction=['max', 'min']"
METHODS = {
    "random": (),
    "search": ("method.name=search", "method.trials=12"),
    "halving": ("method.name=halving", "method.rung=3"),
    "pbt": ("method.name=pbt", "method.exploit=truncation", "params.rate=uniform(0, 0.01)", "code.mutable=['rate']"),
}


def formula(*assignments):
    shutil.copy(ROOT / "tests" / "fixtures" / "formula.py", ".")
    Path("formula.toml").write_text(tomlkit.dumps(TABLE))
    return loading.load(Path("formula.toml"), assignments)
