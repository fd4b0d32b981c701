"""The default sampler: expected improvement under Gaussian processes of the values and the length of training."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from threadpoolctl import ThreadpoolController

from tui_hpt.config.hyperparameters import Params
from tui_hpt.journal.members import Members
from tui_hpt.methods.search.encoding import Array
from tui_hpt.methods.search.gaussian_process import GaussianProcess, Kernel, fit_kernel
from tui_hpt.methods.search.observations import Sample
from tui_hpt.methods.search.outlook import Outlook, inputs_of
from tui_hpt.methods.search.sampler import STARTUP, LearningSampler

_RANDOM_EVERY = 3
"""Where members are stopped early, one in so many is drawn blind: that costs little, and first scores can mislead."""
_OPTIMISM = 2.0
"""For the same reasons, the model's deviations then count this many times."""
_REFIT_GROWTH = 1.4
_PARENTS = 5
_UNIFORM, _NEAR_BEST, _NEAR_CANDIDATES = 64, 128, 64
"""How many candidates of each kind there are for one suggestion."""
_STEP_SIZES = (0.1, 0.2, 0.4)
_MOST_REPEATS = 100


class BayesianSampler(LearningSampler):
    _kernels: Sequence[Kernel] = ()
    _fitted_on: tuple[int, int | None] | None = None
    """How many members had been scored, and where the first rung lay."""

    def propose(self, members: Members, numbers: range, first_rung: int | None) -> list[Params]:
        explores = first_rung is not None
        count = sum(not explores or number % _RANDOM_EVERY > 0 for number in numbers)
        if not count or not self.is_ready():
            return []
        # More threads gain nothing on such small matrices, and would take cores from the training.
        with _thread_pools().limit(limits=1, user_api="blas"):
            rng = np.random.default_rng([self.seed, len(members)])
            sample = self.observations.sample(rng, first_rung)
            kernels = self._fit(first_rung)
            models = [GaussianProcess(kernel, *data) for kernel, data in zip(kernels, _data(sample), strict=True)]
            under_way, optimism = self.cube.features(self.under_way(members)), _OPTIMISM if explores else 1.0

            def judge(points: Array) -> Outlook:
                return Outlook(models, sample, self.cube.features(points), under_way, optimism, rng)

            more = 1 + count // 8
            uniform = self.cube.snap(rng.random((more * _UNIFORM, len(self.cube.axes))))
            points = np.vstack([uniform, self._near(_distinct(sample.points, _PARENTS), more * _NEAR_BEST, rng)])
            points = points[np.argsort(-judge(points).promise())[: more * _NEAR_CANDIDATES]]
            points = np.vstack([points, self._near(points[: more * _PARENTS], more * _NEAR_CANDIDATES, rng)])
            return list(self._choose(points, judge(points), count))

    def _choose(self, points: Array, outlook: Outlook, count: int) -> Iterator[Params]:
        """One after another, each allowing for those before it."""
        is_open, promise, repeats = np.ones(len(points), bool), outlook.promise(), 0
        while count and is_open.any() and repeats < _MOST_REPEATS:
            best = int(np.flatnonzero(is_open)[promise[is_open].argmax()])
            is_open[best] = False
            if not self.reserve(params := self.cube.decode(points[best])):
                repeats += 1
                continue
            yield params
            count -= 1
            if count:
                outlook.count_on(best)
                promise = outlook.promise()

    def _near(self, parents: Array, count: int, rng: np.random.Generator) -> Array:
        """Steps beyond a bound end on it, since the best values often lie there."""
        points = parents[rng.integers(len(parents), size=count)]
        sizes = rng.choice(_STEP_SIZES, (count, 1))
        is_redrawn = np.isnan(points) | (self.cube.unordered & (rng.random(points.shape) < sizes))
        moved = points + sizes * rng.standard_normal(points.shape) * ~self.cube.unordered
        return self.cube.snap(np.where(is_redrawn, rng.random(points.shape), moved))

    def _fit(self, first_rung: int | None) -> Sequence[Kernel]:
        """On the rows up to one of a fixed series of members, so that a resumed run fits the same."""
        scored = STARTUP
        while (more := math.ceil(scored * _REFIT_GROWTH)) <= len(self.observations.first_rows):
            scored = more
        if self._fitted_on != (scored, first_rung):
            rng, rows = np.random.default_rng([self.seed, scored]), self.observations.first_rows[scored - 1] + 1
            self._kernels = [fit_kernel(*data) for data in _data(self.observations.sample(rng, first_rung, rows))]
            self._fitted_on = scored, first_rung
        return self._kernels


def _data(sample: Sample) -> Iterator[tuple[Array, Array]]:
    """The inputs and the targets of a model for each objective, and of one for the slack."""
    inputs, columns = inputs_of(sample.features, sample.ages), list(sample.merits.T)
    if sample.slack is not None:
        columns.append(sample.slack)
    for targets in columns:
        is_known = ~np.isnan(targets)
        yield inputs[is_known], targets[is_known]


def _distinct(points: Array, count: int) -> Array:
    """The first so many that differ."""
    return np.array(list({point.tobytes(): point for point in points[: 2 * count]}.values())[:count])


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
