"""Run a tuner over tasks and seeds, and read figures from its traces."""

import math
from pathlib import Path

import numpy as np

from benchmarks.harness import options

SEEDS = 10
FIRST_SEED = 700
"""Figures are reported from this seed on. Tune the search on lower ones."""


class Traces:
    """Scores are arrays of (task, seed, step)."""

    def __init__(self, tuner, suite, *, every=1, seeds=SEEDS, **arguments):
        """On the first of `every` so many tasks. Each task has its own seeds, so that their luck is independent."""
        if not options.curves:
            raise SystemExit("Give --curves, the folder with lcbench, taskset and xgboost")
        numbered = list(enumerate(suite.names(options.curves)))[::every]
        self.names, self.sign = [name for _, name in numbered], 1 if suite.maximize else -1
        own_seeds = range(FIRST_SEED, FIRST_SEED + seeds)
        found = [
            [_trace(tuner, suite(options.curves, name), 1000 * index + seed, arguments) for seed in own_seeds]
            for index, name in numbered
        ]
        self.scores, self.others = np.moveaxis(np.array(found, float), -1, 0)
        merits = np.where(np.isfinite(self.scores), self.sign * self.scores, np.nan)
        self.best = self.sign * np.fmax.accumulate(merits, axis=2)
        """The best validation score so far."""

    def mean(self, step=0):
        """Of the best score by a step, or by the last."""
        return self.best[..., step - 1].mean()

    def test(self, step=0):
        """The mean test score of the evaluations that had been chosen by a step, or by the last."""
        chosen = (self.scores == self.best[..., [step - 1]]).argmax(axis=2)
        return np.take_along_axis(self.others, chosen[..., None], axis=2).mean()

    def steps_to(self, rival, tasks=slice(None)):
        """Until the mean of the best scores reaches the rival's last."""
        return first_to_reach(self.sign * self.best[tasks], self.sign * rival.best[tasks])

    def steps_interval(self, rival):
        """Where 90% of `steps_to` lie when both sides' seeds are drawn again, with replacement."""
        rng = np.random.default_rng(0)
        found = [first_to_reach(self._resampled(rng), rival._resampled(rng)) for _ in range(400)]
        return np.quantile(found, [0.05, 0.95], method="nearest")

    def describe_lead(self, rival, step):
        """Both mean best scores by a step, and by how much ours is better, with the standard error of that."""
        lead, error = mean_difference(*(self.sign * side.best[..., step - 1] for side in (self, rival)))
        return f"{self.mean(step):.4g} against {rival.mean(step):.4g}, a lead of {lead:+.3g} ± {error:.2g}"

    def _resampled(self, rng):
        tasks, seeds, _ = self.best.shape
        return self.sign * self.best[np.arange(tasks)[:, None], rng.integers(seeds, size=(tasks, seeds))]


def first_to_reach(merits, rival_merits):
    """Infinite if it never does."""
    reached = np.flatnonzero(merits.mean(axis=(0, 1)) >= rival_merits[..., -1].mean())
    return reached[0] + 1 if len(reached) else math.inf


def mean_difference(first, second):
    """Of two arrays of (task, seed), with its standard error over seeds."""
    variance = sum(side.var(axis=1, ddof=1).mean() / side.size for side in (first, second))
    return first.mean() - second.mean(), math.sqrt(variance)


def hypervolume(gains):
    """The area that points of (point, 2) dominate, down to the origin."""
    widths, heights = np.maximum(gains[np.argsort(-gains[:, 0])], 0).T
    return float(widths @ np.diff(np.maximum.accumulate(heights), prepend=0))


def _trace(tuner, task, seed, arguments):
    """With --cache, a rival's trace is made only once."""
    if not options.cache or not tuner.__module__.endswith("rivals"):
        return tuner(task, seed, **arguments)
    words = [tuner.__name__, type(task).__name__, task.name, seed, *(f"{key}={arguments[key]}" for key in arguments)]
    path = Path(options.cache) / f"{'-'.join(map(str, words))}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.array(tuner(task, seed, **arguments), float))
    return np.load(path)
