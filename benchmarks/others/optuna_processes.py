"""Optuna around an unchanged script: a subprocess for each trial, on every core, with its scores read as they come."""

import os
import subprocess
import sys
import time

import optuna

from benchmarks.harness import CORES

optuna.logging.set_verbosity(optuna.logging.ERROR)


def tune(script, seed, given=None, seconds=None, epochs=50):
    """Train the `given` values to their ends, or search with Optuna's defaults for some `seconds`."""
    start, seen = time.perf_counter(), []

    def objective(trial):
        values = {
            "lr": trial.suggest_float("lr", 1e-5, 1, log=True),
            "decay": trial.suggest_float("decay", 1e-4, 1, log=True),
            "dropout": trial.suggest_float("dropout", 0, 0.7),
            "width": trial.suggest_int("width", 8, 128, log=True),
        }
        command = [sys.executable, "-u", script, *(f"--{name}={value}" for name, value in values.items())]
        command.append(f"--epochs={epochs}")
        scores = []
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"OMP_NUM_THREADS": "1"}) as child:
            for step, line in enumerate(child.stdout, 1):
                trial.report(score := float(line.split()[-1]), step)
                scores.append(score)
                seen.append((time.perf_counter() - start, score))
                if trial.should_prune():
                    child.kill()
                    raise optuna.TrialPruned
        return min(scores)

    pruner = optuna.pruners.NopPruner() if given else optuna.pruners.MedianPruner()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner)
    for values in given or ():
        study.enqueue_trial(values)
    study.optimize(objective, n_trials=given and len(given), timeout=seconds, n_jobs=CORES)
    return {"seen": seen, "scores": sorted(trial.value for trial in study.trials) if given else []}
