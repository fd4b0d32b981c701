"""Presets on `fixtures/script.py`."""

import shutil
import sys
from pathlib import Path

from support import ROOT

from tui_hpt.config import loading, readiness

LR = "loguniform(1e-4, 1)"
FOUR = "params.k=choices([0, 1, 2, 3])", "method.start=[{k = 0}, {k = 1}, {k = 2}, {k = 3}]"
PAUSING = "--out {workdir} --epochs {until}"


def script():
    if not Path("script.py").exists():
        shutil.copy(ROOT / "tests" / "fixtures" / "script.py", ".")
    return [sys.executable, "script.py"]


def with_command(command, *assignments):
    table = {
        "code": {"command": command},
        "params": {"lr": LR},
        "train": {"metric": "val_loss"},
        "method": {"name": "random", "population": 4},
    }
    return readiness.ready(loading.build(table, "test", assignments, Path.cwd()), "test")


def with_script(arguments="", *assignments):
    return with_command(" ".join([*script(), arguments]), *assignments)
