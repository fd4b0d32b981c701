"""Optuna around plain PyTorch. For speed it has a process for each core, joined by its journal storage."""

import os
import tempfile

import optuna
import torch
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from benchmarks.harness import CORES
from benchmarks.others import plain

optuna.logging.set_verbosity(optuna.logging.ERROR)


def _train(trial, member, steps, every, on_score=lambda score: None):
    best = -1
    for step in range(every, steps + 1, every):
        member.train(every)
        score = member.evaluate()[0]
        best = max(best, score)
        on_score(score)
        trial.report(score, step)
        if step < steps and trial.should_prune():
            raise optuna.TrialPruned
    return best


def small_nets(preset, trials, steps, every, halving):
    data = plain.splits_of(preset)

    def objective(trial):
        lr = trial.suggest_float("lr", 1e-4, 0.1, log=True)
        return _train(trial, plain.Member(data, plain.mlp([64, 32, 32, 10]), 32, "adam", lr=lr), steps, every)

    with tempfile.TemporaryDirectory() as folder:

        def study(seed):
            return optuna.create_study(
                study_name="nets",
                storage=JournalStorage(JournalFileBackend(os.path.join(folder, "journal"))),  # noqa: PTH118
                direction="maximize",
                sampler=optuna.samplers.RandomSampler(seed),
                pruner=optuna.pruners.SuccessiveHalvingPruner(every, 2) if halving else optuna.pruners.NopPruner(),
                load_if_exists=True,
            )

        study(0)
        _, seconds = plain.on_every_core(lambda seed: study(seed).optimize(objective, trials // CORES), range(CORES))
        done = study(0)
        return {"seconds": seconds, "score": done.best_value, "work": sum(trial.last_step for trial in done.trials)}


def tpe(preset, assignments, seeds, steps, every, budget):
    """TPE with the Hyperband pruner, which Optuna's docs pair it with. The test score of the best weights seen."""
    data = plain.splits_of(preset, assignments)
    outputs = 1 if data[0][1].is_floating_point() else int(data[0][1].max()) + 1

    def work(seed):
        torch.manual_seed(seed)
        state = {"spent": 0, "valid": -2, "test": None}

        def objective(trial):
            lr, momentum = trial.suggest_float("lr", 1e-5, 1, log=True), trial.suggest_float("momentum", 0.1, 0.95)
            member = plain.Member(data, plain.mlp([data[0][0].shape[1], 64, 64, outputs]), 64, lr=lr, momentum=momentum)

            def on_score(score):
                state["spent"] += every
                if score > state["valid"]:
                    state.update(valid=score, test=member.evaluate(data[2])[0])
                if state["spent"] >= budget:
                    trial.study.stop()
                    raise optuna.TrialPruned

            return _train(trial, member, steps, every, on_score)

        sampler, pruner = optuna.samplers.TPESampler(seed=seed), optuna.pruners.HyperbandPruner(every, steps)
        optuna.create_study(study_name=str(seed), direction="maximize", sampler=sampler, pruner=pruner).optimize(
            objective
        )
        return state["test"]

    return plain.on_every_core(work, range(seeds))[0]
