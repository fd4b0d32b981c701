"""The default sampler: expected improvement under Gaussian processes of the values and the length of training."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from threadpoolctl import ThreadpoolController

from tui_hpt.config.hyperparameters import Params
from tui_hpt.journal.members import Members
from tui_hpt.methods.search.acquisition import HypervolumeImprovement, Improvement, log_probability_above
from tui_hpt.methods.search.encoding import Array
from tui_hpt.methods.search.gaussian_process import GaussianProcess, Kernel, fit_kernel
from tui_hpt.methods.search.observations import Sample
from tui_hpt.methods.search.sampler import STARTUP, LearningSampler

_RANDOM_EVERY = 3
"""Where members are stopped early, one in so many is drawn blind: that costs little, and first scores can mislead."""
_OPTIMISM = 2.0
"""For the same reasons, the model's deviations then count this many times."""
_REFIT_GROWTH = 1.4
_AGE_RANGE = math.log(64)
"""Makes the ages about as wide as the unit cube."""
_PARENTS = 5
_UNIFORM, _NEAR_BEST, _NEAR_CANDIDATES = 64, 128, 64
"""How many candidates of each kind there are for one suggestion."""
_STEP_SIZES = (0.1, 0.2, 0.4)
_MOST_REPEATS = 100


class BayesianSampler(LearningSampler):
    _kernels: list[Kernel] = []
    _fitted_on: tuple[int, int] | None = None

    def propose(self, members: Members, numbers: range, first_rung: int) -> list[Params]:
        explores = self.observations.has_curves
        count = sum(not explores or number % _RANDOM_EVERY > 0 for number in numbers)
        if not count or not self.is_ready():
            return []
        # More threads gain nothing on such small matrices, and would take cores from the training.
        with _thread_pools().limit(limits=1, user_api="blas"):
            rng = np.random.default_rng([self.seed, len(members)])
            sample = self.observations.sample(rng, first_rung)
            kernels = self._fit(first_rung)
            models = [GaussianProcess(kernel, *data) for kernel, data in zip(kernels, self._data(sample), strict=True)]
            outlook = functools.partial(_Outlook, models, sample, _OPTIMISM if explores else 1.0, rng)
            under_way = self.under_way(members)

            def judge(points: Array) -> _Outlook:
                return outlook(self._inputs(under_way), self._inputs(points))

            more = 1 + count // 8
            uniform = self.cube.snap(rng.random((more * _UNIFORM, len(self.cube.axes))))
            points = np.vstack([uniform, self._near(_distinct(sample.points, _PARENTS), more * _NEAR_BEST, rng)])
            points = points[np.argsort(-judge(points).promise())[: more * _NEAR_CANDIDATES]]
            points = np.vstack([points, self._near(points[: more * _PARENTS], more * _NEAR_CANDIDATES, rng)])
            return list(self._choose(points, judge(points), count))

    def _choose(self, points: Array, outlook: "_Outlook", count: int) -> Iterator[Params]:
        is_open, promise, repeats = np.ones(len(points), bool), outlook.promise(), 0
        while count and is_open.any() and repeats < _MOST_REPEATS:
            best = int(np.flatnonzero(is_open)[promise[is_open].argmax()])
            is_open[best] = False
            if not self.claim(params := self.cube.decode(points[best])):
                repeats += 1
                continue
            yield params
            if count := count - 1:
                outlook.count_on(best)
                promise = outlook.promise()

    def _near(self, parents: Array, count: int, rng: np.random.Generator) -> Array:
        """Steps beyond a bound end on it, since the best values often lie there."""
        points = parents[rng.integers(len(parents), size=count)]
        sizes = rng.choice(_STEP_SIZES, (count, 1))
        is_redrawn = np.isnan(points) | (self.cube.unordered & (rng.random(points.shape) < sizes))
        moved = points + sizes * rng.standard_normal(points.shape) * ~self.cube.unordered
        return self.cube.snap(np.where(is_redrawn, rng.random(points.shape), moved))

    def _fit(self, first_rung: int) -> list[Kernel]:
        """On the rows up to one of a fixed series of members, so that a resumed run fits the same."""
        scored = STARTUP
        while (more := math.ceil(scored * _REFIT_GROWTH)) <= len(self.observations.first_rows):
            scored = more
        if self._fitted_on != (scored, first_rung):
            rng, rows = np.random.default_rng([self.seed, scored]), self.observations.first_rows[scored - 1] + 1
            self._kernels = [fit_kernel(*data) for data in self._data(self.observations.sample(rng, first_rung, rows))]
            self._fitted_on = scored, first_rung
        return self._kernels

    def _data(self, sample: Sample) -> Iterator[tuple[Array, Array]]:
        """The inputs and the targets of a model for each objective, and of one for the slack."""
        inputs = self._inputs(sample.points, sample.ages)
        for targets in (*sample.merits.T, *([] if sample.slack is None else [sample.slack])):
            is_known = ~np.isnan(targets)
            yield inputs[is_known], targets[is_known]

    def _inputs(self, points: Array, ages: Array | None = None) -> Array:
        """By default, after the longest training."""
        ages = np.zeros(len(points)) if ages is None else ages
        return np.column_stack([self.cube.features(points), ages / _AGE_RANGE])


class _Outlook:
    """What candidates promise, if the members under way score as the models expect (kriging believer)."""

    def __init__(
        self,
        models: list[GaussianProcess],
        sample: Sample,
        optimism: float,
        rng: np.random.Generator,
        under_way: Array,
        candidates: Array,
    ) -> None:
        posteriors = [model.at(np.vstack([candidates, under_way])) for model in models]
        objectives, known = sample.merits.shape[1], sample.merits[sample.is_feasible]
        self._merits, self._slacks = posteriors[:objectives], posteriors[objectives:]
        self._means = np.column_stack([posterior.mean for posterior in self._merits])
        self._count, self._optimism, self._least_slack = len(candidates), optimism, sample.least_slack
        self._improvement: Improvement | None = None
        if len(known):
            self._improvement = Improvement(known) if objectives == 1 else HypervolumeImprovement(known, rng)
        for index in range(len(under_way)):
            self.count_on(len(candidates) + index)

    def count_on(self, index: int) -> None:
        for posterior in (*self._merits, *self._slacks):
            posterior.believe(index)
        if self._improvement and all(slack.mean[index] >= self._least_slack for slack in self._slacks):
            self._improvement.include(self._means[index])

    def promise(self) -> Array:
        """The logarithm of the expected improvement times the chance of meeting the requirements."""
        deviations = self._optimism * np.column_stack([posterior.deviation for posterior in self._merits])
        if self._improvement:
            promise = self._improvement.log_expected(self._means, deviations)
        else:  # Nothing has met the requirements, or all have failed, so look where least is known.
            promise = np.log(deviations[:, 0])
        for slack in self._slacks:
            promise += log_probability_above(slack.mean, slack.deviation, self._least_slack)
        return promise[: self._count]


def _distinct(points: Array, count: int) -> Array:
    """The first so many that differ."""
    return np.array(list({point.tobytes(): point for point in points[: 2 * count]}.values())[:count])


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
