"""The other tuners. Each returns a trace: the pair of scores of every step, in the order in which they came."""

import heapq
import itertools
import json
import math
import random

import optuna

from benchmarks.harness import options, process
from benchmarks.search.tasks import STEPS
from tui_hpt.config.priors import parse_prior

optuna.logging.set_verbosity(optuna.logging.ERROR)


def suggest_value(trial, name, prior):
    if prior.options:
        return trial.suggest_categorical(name, prior.options)
    if prior.discrete:
        return trial.suggest_int(name, int(prior.low), int(prior.high), log=prior.log)
    return trial.suggest_float(name, prior.low, prior.high, log=prior.log)


def suggest(trial, task):
    """Optuna's own way to write the task's space, conditions included."""
    params = {}
    for name, text in task.priors.items():
        if name not in task.when or params["booster"] in task.boosters[name]:
            params[name] = suggest_value(trial, name, parse_prior(text))
    return params


def take_turns(worker, task, budget, workers):
    """Run `worker()` generators, which yield the values and the step that they want next and are sent its score."""
    trace, turns = [], [worker() for _ in range(workers)]
    waiting = [(0.0, number, next(turn)) for number, turn in enumerate(turns)]
    while len(trace) < budget:
        now, number, (params, step) = heapq.heappop(waiting)
        trace.append(task.scores(params, step))
        heapq.heappush(waiting, (now + 1, number, turns[number].send(trace[-1][0])))
    return trace


def optuna_default(task, seed, budget, workers=1):
    """TPE and the median pruner."""
    direction = "maximize" if task.maximize else "minimize"
    study = optuna.create_study(direction=direction, sampler=optuna.samplers.TPESampler(seed=seed))

    def worker():
        while True:
            trial = study.ask()
            params = suggest(trial, task)
            for step in range(1, STEPS + 1):
                score = yield params, step
                trial.report(score, step)
                if not math.isfinite(score) or (step < STEPS and trial.should_prune()):
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    break
            else:
                study.tell(trial, score)

    return take_turns(worker, task, budget, workers)


def asha(task, seed, budget, workers=1):
    """Random draws, and promotion of the best third at 1, 3, 9 and 27 steps (Li et al., 2020)."""
    rng, priors = random.Random(seed), {name: parse_prior(text) for name, text in task.priors.items()}
    stops, drawn = (0, 1, 3, 9, 27, STEPS), []
    rungs, promoted = {stop: [] for stop in stops}, set()

    def next_job():
        for start, end in reversed(list(itertools.pairwise(stops[1:]))):
            for _, number in heapq.nsmallest(len(rungs[start]) // 3, rungs[start]):
                if (number, start) not in promoted:
                    promoted.add((number, start))
                    return number, start, end
        drawn.append({name: prior.sample(rng) for name, prior in priors.items()})
        return len(drawn) - 1, 0, 1

    def worker():
        while True:
            number, start, end = next_job()
            for step in range(start + 1, end + 1):
                score = yield drawn[number], step
            cost = -score if task.maximize else score
            rungs[end].append((cost if math.isfinite(cost) else math.inf, number))

    return take_turns(worker, task, budget, workers)


def random_search(task, seed, budget, workers=1):
    """Every draw is trained in full."""
    rng, priors = random.Random(seed), {name: parse_prior(text) for name, text in task.priors.items()}

    def worker():
        while True:
            params = {name: prior.sample(rng) for name, prior in priors.items()}
            for step in range(1, STEPS + 1):
                yield params, step

    return take_turns(worker, task, budget, workers)


def asha_cqr(task, seed, budget):
    arguments = type(task).__name__, task.folder, task.name, seed, budget
    output, _, _ = process(options.syne_python, "-m", "benchmarks.search.cqr", *arguments)
    return json.loads(output.rpartition("RESULT ")[2])


def _one_score(sampler, task, trials, step, objectives):
    directions = ["maximize" if task.maximize else "minimize", "minimize"][:objectives]
    study, trace = optuna.create_study(directions=directions, sampler=sampler), []
    for _ in range(trials):
        trial = study.ask()
        trace.append(task.scores(suggest(trial, task), step))
        if math.isfinite(trace[-1][0]):
            study.tell(trial, trace[-1][:objectives])
        else:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
    return trace


def tpe(task, seed, trials, step, objectives=1):
    """With one score a trial, which is that at `step`."""
    return _one_score(optuna.samplers.TPESampler(seed=seed), task, trials, step, objectives)


def gp(task, seed, trials, step):
    return _one_score(optuna.samplers.GPSampler(seed=seed), task, trials, step, 1)


def random_trials(task, seed, trials, step):
    return _one_score(optuna.samplers.RandomSampler(seed), task, trials, step, 1)
