"""Presets on `fixtures/troubled.py`, and finding the processes that a run has left."""

import contextlib
import os
import shutil
from pathlib import Path

import psutil
import tomlkit
from support import ROOT

from tui_hpt.config import loading

TABLE = {
    "code": {"trainer": "troubled.py:Trainer"},
    "data": {"trouble": "none"},
    "params": {"k": "choices([0, 1, 2, 3])"},
    "train": {"steps": 8, "eval_every": 2, "metric": "loss"},
    "method": {"name": "random", "population": 4, "start": [{"k": k} for k in range(4)]},
}
PBT = "method.name=pbt", "method.exploit=truncation", "params.lr=loguniform(0.01, 0.5)", "code.mutable=['lr']"


def troubled_file():
    shutil.copy(ROOT / "tests" / "fixtures" / "troubled.py", ".")
    Path("troubled.toml").write_text(tomlkit.dumps(TABLE))
    return "troubled.toml"


def troubled(*assignments):
    return loading.load(Path(troubled_file()), assignments)


def processes():
    """Those that this test has started, however they have been cut loose."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            ours = process.environ().get("HPT_TUI_HOME") == os.environ["HPT_TUI_HOME"]
            # The launcher that the tests share has the environment of whichever test needed it first.
            is_shared = process.ppid() == os.getpid() and "tui_hpt.engine.worker.serve" in process.cmdline()
            if ours and not is_shared and process.pid != os.getpid() and process.status() != "zombie":
                found.append(process)
    return found
