"""Syne Tune's ASHA-CQR. It runs under the interpreter that has Syne Tune, and our dependencies beside it."""

import json
import math
import sys

from syne_tune import config_space
from syne_tune.backend.trial_status import Trial
from syne_tune.optimizer.baselines import ASHACQR

from benchmarks.search.tasks import STEPS, SUITES
from tui_hpt.config.priors import parse_prior

FAILED = 10.0
"""Its model takes no NaN, so a loss that is not finite counts as this."""


def domain(prior):
    if prior.discrete:
        return (config_space.lograndint if prior.log else config_space.randint)(int(prior.low), int(prior.high))
    return (config_space.loguniform if prior.log else config_space.uniform)(prior.low, prior.high)


def search(task, seed, budget):
    space = {name: domain(parse_prior(text)) for name, text in task.priors.items()}
    scheduler = ASHACQR(space, "score", "step", STEPS, do_minimize=not task.maximize, random_seed=seed)
    trace = []
    for number in range(budget):
        trial = Trial(number, scheduler.suggest().config, creation_time=None)
        scheduler.on_trial_add(trial)
        for step in range(1, STEPS + 1):
            trace.append(task.scores(trial.config, step))
            score = trace[-1][0] if math.isfinite(trace[-1][0]) else FAILED
            if scheduler.on_trial_result(trial, {"score": score, "step": step}) == "STOP":
                break
        if len(trace) >= budget:
            break
    return trace[:budget]


if __name__ == "__main__":
    suite, folder, name, seed, budget = sys.argv[1:]
    print("RESULT", json.dumps(search(SUITES[suite](folder, name), int(seed), int(budget))))
