"""Tuning an unchanged script, against Optuna starting a subprocess for each trial. Each side has every core."""

import csv
import io
import json
import sys
import time

import numpy as np

from benchmarks.harness import CORES, PROGRAM, in_turn, options, process, side
from benchmarks.peers import PRESETS
from tui_hpt.journal import runs

SCRIPT = str(PRESETS / "train.py")
PRIORS = {
    "lr": "loguniform(1e-5, 1)",
    "decay": "loguniform(1e-4, 1)",
    "dropout": "uniform(0, 0.7)",
    "width": "loguniform(8, 128, discrete=True)",
}
TRIALS, SECONDS = 16 * CORES, 60


def _tune(*arguments, epochs=50):
    """The whole process's seconds."""
    command = sys.executable, SCRIPT, f"--epochs={epochs}", *(f"--{name}~{prior}" for name, prior in PRIORS.items())
    fixed = "--metric", "val_loss", "--workers", CORES, "--set", "device=cpu"
    return process(PROGRAM, "tune", *fixed, *arguments, "--", *command)[1]


def same_trials(epochs=50):
    """The same values, each trained to its end, as whole processes. Both sides must get the very same scores."""
    found = {}

    def ours():
        seconds = _tune("--trials", TRIALS, "--set", "method.name=random", epochs=epochs)
        rows = list(csv.DictReader(io.StringIO(process(PROGRAM, "export", "latest", "trials")[0])))
        found["values"] = [{name: json.loads(row[name]) for name in PRIORS} for row in rows]
        found["scores"] = sorted(float(row["valid_val_loss"]) for row in rows)
        return {"seconds": seconds}

    def optuna():
        given = {"script": SCRIPT, "seed": 0, "given": found["values"], "epochs": epochs}
        result = side("others.optuna_processes:tune", whole=True, **given)()
        if result["scores"] != found["scores"]:
            raise SystemExit(f"The scores differ:\n{result['scores']}\n{found['scores']}")
        return result

    in_turn({"ours": ours, "Optuna": optuna})


def short_trials():
    """The same with ten epochs, where importing takes longer than training."""
    same_trials(epochs=10)


def same_score():
    """When our best score so far, as a mean over seeds, reaches the one that Optuna's defaults have after a minute."""
    times, ours, theirs = np.arange(1, 10 * SECONDS + 1) / 10, [], []

    def best_so_far(seen):
        return [min((score for when, score in seen if when <= now), default=np.inf) for now in times]

    for seed in range(options.repeats):
        theirs.append(
            best_so_far(side("others.optuna_processes:tune", script=SCRIPT, seed=seed, seconds=SECONDS)()["seen"])
        )
        whole = _tune("--time", SECONDS // 2, "--set", f"seed={seed}")
        events = list(map(json.loads, runs.find("latest").journal.read_text().splitlines()))
        outside = whole - events[-1]["seconds"]  # Our start and our end both count as if they came first.
        scores = [
            (one["seconds"], one["valid"].get("val_loss", [None])[0]) for one in events if one["type"] == "scores"
        ]
        ours.append(best_so_far([(outside + when, score) for when, score in scores if score is not None]))
    goal, mean = np.mean(theirs, axis=0)[-1], np.mean(ours, axis=0)
    print(f"  Optuna has {goal:.4f} after {SECONDS} s, and we have {mean[-1]:.4f} after {SECONDS // 2} s")
    if mean[-1] <= goal:
        print(f"  We reach its score after {times[mean <= goal][0]} s; ratio {SECONDS / times[mean <= goal][0]:.1f}")


def long_trials():
    """What we add to three trials of a minute, which print a score every second, as a whole process."""
    source = "import time\nfor step in range(60):\n    time.sleep(1)\n    print('val_loss', 1 / (1 + step))"
    command = sys.executable, "-c", source
    start = time.perf_counter()
    process(*command)
    alone = time.perf_counter() - start
    settings = "--metric", "val_loss", "--trials", 3, "--set", "method.name=random"
    print(f"  {process(PROGRAM, 'tune', *settings, '--', *command, '--lr~uniform(0, 1)')[1] / (3 * alone) - 1:.2%}")


BENCHES = [same_trials, short_trials, same_score, long_trials]
