"""Real trainings of small nets: how much sooner the search has the score that Optuna ends with."""

import math
import time

import numpy as np

from benchmarks.harness import side

PRESET = "digits-search"
DATA = ("digits", "breast-cancer", "diabetes")
SEEDS, STEPS, EVERY, TRAININGS = 5, 2500, 50, 20
MORE = 3
"""The clock is what counts here, so the search may take this many times Optuna's steps."""


def _assignments(data, seed):
    sets = [f"data.source={data}", f"seed={seed}", "device=cpu", "compute.threads=1", "train.metric=loss"]
    sets += [f"train.steps={STEPS}", f"train.eval_every={EVERY}"]
    return [*sets, "method.trials=", f"method.member_steps={MORE * TRAININGS * STEPS}"]


def ours(data, seed):
    """The second at which each evaluation came, and its best validation loss."""
    from tui_hpt.config import library, loading
    from tui_hpt.hosting.host import Host
    from tui_hpt.journal import events, log

    job = Host().start(loading.load(library.find(PRESET).path, _assignments(data, seed)), "clock")
    job.ended.result()
    scores = [event for event in log.events(job.run.journal) if isinstance(event, events.Scores)]
    return [(one.seconds, min(math.inf if loss is None else loss for loss in one.valid["loss"])) for one in scores]


def optuna_default(data, seed):
    """The same net, rows and priors in plain PyTorch, under TPE and the median pruner."""
    import optuna
    import torch

    from benchmarks.others import plain
    from benchmarks.search.rivals import suggest_value
    from tui_hpt.config import library, loading
    from tui_hpt.data import sources

    preset = loading.load(library.find(PRESET).path, _assignments(data, seed))
    space = preset.space
    splits = plain.splits_of(PRESET, _assignments(data, seed))
    scale = sources.load(preset).target_std[0] ** 2  # Our losses are in the target's own units.
    (x, y), trace = splits[0], []
    widths = [x.shape[1], *space.constants["hidden"], 1 if y.is_floating_point() else int(y.max()) + 1]
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    plain.Member(splits, plain.mlp(widths), 1).train(1)  # The first step imports much, and imports are not timed.

    def objective(trial):
        settings = {name: suggest_value(trial, name, prior) for name, prior in space.priors.items()}
        dropout, layers = settings.pop("dropout"), []
        for layer in plain.mlp(widths):
            layers += [layer, torch.nn.Dropout(dropout)] if isinstance(layer, torch.nn.ReLU) else [layer]
        member = plain.Member(splits, torch.nn.Sequential(*layers), space.constants["batch_size"], **settings)
        for step in range(EVERY, STEPS + 1, EVERY):
            member.net.train()
            member.train(EVERY)
            member.net.eval()
            loss = scale * member.evaluate()[1]
            trace.append((time.perf_counter() - began, loss if math.isfinite(loss) else math.inf))
            trial.report(loss, step)
            if len(trace) * EVERY >= TRAININGS * STEPS:
                trial.study.stop()
                raise optuna.TrialPruned
            if not math.isfinite(loss) or (step < STEPS and trial.should_prune()):
                raise optuna.TrialPruned
        return loss

    began = time.perf_counter()
    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)).optimize(objective)
    return trace


def seconds_to(traces, loss):
    """Until the mean over seeds of the best loss so far is this low."""
    for now in np.sort(np.concatenate([trace[:, 0] for trace in traces])):
        if np.mean([trace[trace[:, 0] <= now, 1].min(initial=math.inf) for trace in traces]) <= loss:
            return now
    return math.inf


def by_the_clock():
    """Five seeds on one core, in turn. Optuna has the steps of twenty full trainings."""
    for data in DATA:
        found, rival = [], []
        for seed in range(SEEDS):
            found.append(np.array(side("search.clock:ours", data=data, seed=seed)()))
            rival.append(np.array(side("search.clock:optuna_default", data=data, seed=seed)()))
        ends = [np.mean([[trace[-1, 0], trace[:, 1].min()] for trace in traces], axis=0) for traces in (found, rival)]
        (our_time, our_loss), (their_time, their_loss) = ends
        reached = seconds_to(found, their_loss)
        print(
            f"  {data}: Optuna ends at {their_loss:.4g} in {their_time:.1f} s. Ours has that after {reached:.2f} s, "
            f"{their_time / reached:.1f} times sooner, and ends at {our_loss:.4g} in {our_time:.1f} s",
            flush=True,
        )
