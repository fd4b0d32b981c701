"""How long a command takes to do its first useful thing."""

import subprocess
import sys
import time

from benchmarks.harness import PROGRAM, in_turn, options, process
from benchmarks.terminal import Terminal


def _command(*words):
    return lambda: {"seconds": process(*words)[1]}


IMPORT_TORCH = _command(sys.executable, "-c", "import os, torch; os._exit(0)")


def commands():
    """Commands that need no torch."""
    process(PROGRAM, "run", "digits-pbt", "--set", "train.steps=2000")
    lines = ["--help", "check mnist-pbt", "runs", "show latest"]
    in_turn({"import torch": IMPORT_TORCH} | {line: _command(PROGRAM, *line.split()) for line in lines})


def first_step():
    """`run --detach` returns once the first steps are taken. It starts Python twice, so `run` alone is sooner."""

    def detached(*words):
        def run():
            start = time.perf_counter()
            subprocess.run([PROGRAM, "run", *words, "--detach"], check=True, capture_output=True)
            seconds = time.perf_counter() - start
            process(PROGRAM, "stop", "latest")
            return {"seconds": seconds}

        return run

    mnist = "mnist-pbt", "--set", f"data.path={options.mnist}"
    sides = {"digits-pbt, detached": detached("digits-pbt"), "mnist-pbt, detached": detached(*mnist)}
    one_step = "--set", "train.steps=1"
    sides["digits-pbt, a whole run of one step"] = _command(PROGRAM, "run", "digits-pbt", *one_step)
    sides["mnist-pbt, a whole run of one step"] = _command(PROGRAM, "run", *mnist, *one_step)
    in_turn({"import torch": IMPORT_TORCH} | sides)


def first_frame():
    """Until the console shows the presets."""

    def frame():
        with Terminal() as terminal:
            return {"seconds": terminal.see("mnist-pbt")}

    in_turn({"import torch": IMPORT_TORCH, "first frame": frame})


BENCHES = [commands, first_step, first_frame]
