"""The sampler by itself: each trial gives one score, so nothing can be stopped early."""

import numpy as np

from benchmarks.search import ours, rivals
from benchmarks.search.measure import Traces, hypervolume, mean_difference
from benchmarks.search.tasks import STEPS, LCBench, TaskSet, XGBoost

TRIALS = (30, 100)
XGBOOST_SEEDS = 5


def _compare(suite, name, tuner, *, step, every=1, rival_seeds=10, seeds=10):
    settings = {"every": every, "trials": TRIALS[-1], "step": step}
    found, rival = (
        Traces(ours.one_score, suite, seeds=seeds, **settings),
        Traces(tuner, suite, seeds=rival_seeds, **settings),
    )
    for trials in TRIALS:
        print(f"  {suite.__name__}, {name}, {trials} trials: {found.describe_lead(rival, trials)}", flush=True)


def one_score_tpe():
    """Against Optuna's TPE, where a trial's only score is that after a full training."""
    for suite in (LCBench, TaskSet):
        _compare(suite, "TPE", rivals.tpe, step=STEPS)


def one_score_gp():
    """Optuna's GP is slow, so it gets two seeds of six LCBench tasks and of TaskSet."""
    for suite, every in ((LCBench, 3), (TaskSet, 1)):
        _compare(suite, "GP", rivals.gp, step=STEPS, every=every, rival_seeds=2)


def conditions():
    """XGBoost's accuracy, where the booster decides which of 14 hyperparameters are used."""
    _compare(XGBoost, "TPE", rivals.tpe, step=1, rival_seeds=XGBOOST_SEEDS, seeds=XGBOOST_SEEDS)


def two_objectives():
    """XGBoost's accuracy and training time. Hypervolume is a share of that of all runs on the task together."""
    settings = {"seeds": XGBOOST_SEEDS, "trials": TRIALS[-1], "step": 1, "objectives": 2}
    sides = [Traces(tuner, XGBoost, **settings) for tuner in (ours.one_score, rivals.tpe)]
    drawn = Traces(rivals.random_trials, XGBoost, seeds=1, trials=300, step=1)
    reference = np.median(_merits(drawn), axis=2, keepdims=True)
    gains = np.array([_merits(side) - reference for side in sides])  # (side, task, seed, trial, objective)
    wholes = [hypervolume(gains[:, task].reshape(-1, 2)) for task in range(gains.shape[1])]
    for trials in TRIALS:
        shares = np.zeros(gains.shape[:3])
        for side, task, seed in np.ndindex(shares.shape):
            shares[side, task, seed] = hypervolume(gains[side, task, seed, :trials]) / wholes[task]
        lead, error = mean_difference(*shares)
        print(
            f"  {trials} trials: {shares[0].mean():.3f} against TPE's {shares[1].mean():.3f}, {lead:+.3f} ± {error:.3f}"
        )


def _merits(traces):
    return np.stack([traces.scores, -traces.others], axis=-1)
