"""Time and memory as a run grows, through the commands, the console and Python."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil
import tomlkit

from benchmarks.harness import PROGRAM, in_turn, ours
from benchmarks.terminal import Terminal
from tui_hpt.files import home

LARGE = Path(__file__).with_name("presets") / "large.py"


def _whole(*command):
    """Its time, and the most that any of its processes has held apart from mapped files."""

    def run():
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                held = [one.memory_info() for one in (process, *process.children(recursive=True))]
                peak = max(peak, *(one.rss - one.shared for one in held))
            time.sleep(0.05)
        if process.returncode:
            raise SystemExit(f"{command} failed")
        return {"seconds": time.perf_counter() - start, "memory": peak}

    return run


def _preset(**table):
    (path := home() / "growth.toml").write_text(tomlkit.dumps(table))
    return path


def _function(names, **method):
    params = {f"p{at}": "uniform(0, 1)" for at in range(names)}
    return _preset(code={"objective": f"{LARGE}:score"}, params=params, train={"direction": "min"}, method=method)


def one_resident():
    """Members that wait on disk, with one on the device at a time."""
    settings = "method.name=random", "compute.resident=1", "train.steps=20", "train.eval_every=10"
    in_turn({f"{count} members": ours("digits-pbt", *settings, f"method.population={count}") for count in (64, 512)})


def wide_report():
    """`export report` for 64 members with 500 hyperparameters."""
    _whole(PROGRAM, "run", _function(500, name="random", population=64))()
    in_turn({"report": _whole(PROGRAM, "export", "latest", "report", "--out", home() / "report.html")})


def large_state():
    """One trainer with 500 MB of state."""
    train = {"metric": "loss", "steps": 3, "eval_every": 1}
    preset = _preset(code={"trainer": f"{LARGE}:Trainer"}, params={"lr": 0.1}, train=train)
    resume = _whole(PROGRAM, "resume", "latest", "--set", "train.steps=5")
    in_turn({"a run": _whole(PROGRAM, "run", preset), "its resume": resume}, repeats=1)


def three_ways():
    """A search over a function of four values that takes no time, as whole processes."""

    def in_the_console(preset):
        with Terminal(preset) as terminal:
            start = time.perf_counter()
            terminal.see("mnist-pbt")
            terminal.type("r")
            terminal.see("Next:")
            return {"seconds": time.perf_counter() - start}

    for trials in (50, 500):
        preset = _function(4, name="search", trials=trials)
        sides = {f"{trials} trials, the command": _whole(PROGRAM, "run", preset)}
        sides["Python"] = _whole(sys.executable, "-c", f"import tui_hpt; tui_hpt.run({str(preset)!r})")
        in_turn(sides | {"the console": lambda preset=preset: in_the_console(preset)})


BENCHES = [one_resident, wide_report, large_state, three_ways]
