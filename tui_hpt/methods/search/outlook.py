"""What each candidate for a new member promises, by the models of the scores."""

import math

import numpy as np

from tui_hpt.methods.search.acquisition import HypervolumeImprovement, Improvement, log_probability_above
from tui_hpt.methods.search.encoding import Array
from tui_hpt.methods.search.gaussian_process import GaussianProcess, distances
from tui_hpt.methods.search.observations import Sample

_AGE_RANGE = math.log(64)
"""Makes the ages about as wide as the unit cube."""
_NEAR_FAILURE = -1e6
"""Added to the promise of a candidate whose nearest observation is a failure, so that it comes after the others."""


def inputs_of(features: Array, ages: Array | float) -> Array:
    """A model's inputs: the features of the values, and the age."""
    return np.column_stack([features, np.broadcast_to(ages, len(features)) / _AGE_RANGE])


class Outlook:
    """It takes the members under way to score as the models expect (kriging believer).

    A mean is that after the longest training, which is what counts. A deviation is that after the shortest, which is
    what a new member would reveal: the other would stay wide however often the same values were tried and stopped.
    """

    def __init__(
        self,
        models: list[GaussianProcess],
        sample: Sample,
        candidates: Array,
        under_way: Array,
        optimism: float,
        rng: np.random.Generator,
    ) -> None:
        """There is a model for each objective, and then one for the slack if there are requirements."""
        features, objectives = np.vstack([candidates, under_way]), sample.merits.shape[1]
        means = np.column_stack([model.mean(inputs_of(features, 0)) for model in models])
        self._merits, self._slacks = means[:, :objectives], means[:, objectives:]
        self._spreads = [model.spread(inputs_of(features, sample.ages.min())) for model in models]
        self._count, self._optimism, self._least_slack = len(candidates), optimism, sample.least_slack
        self._penalties = np.zeros(len(features))
        if sample.has_failed.any():
            self._penalties[sample.has_failed[distances(features, sample.features).argmin(axis=1)]] = _NEAR_FAILURE
        self._improvement: Improvement | None = None
        if len(known := sample.merits[sample.is_feasible]):
            self._improvement = Improvement(known) if objectives == 1 else HypervolumeImprovement(known, rng)
        for index in range(len(candidates), len(features)):
            self.count_on(index)

    def count_on(self, index: int) -> None:
        """This candidate will be tried."""
        for spread in self._spreads:
            spread.observe(index)
        if self._improvement and (self._slacks[index] >= self._least_slack).all():
            self._improvement.include(self._merits[index])

    def promise(self) -> Array:
        """The logarithm of the expected improvement times the chance of meeting the requirements."""
        deviations = np.column_stack([spread.deviation for spread in self._spreads])
        if self._improvement:
            promise = self._improvement.log_expected(
                self._merits, self._optimism * deviations[:, : self._merits.shape[1]]
            )
        else:  # Nothing has met the requirements, or all have failed, so look where least is known.
            promise = np.log(deviations[:, 0])
        if self._slacks.size:
            promise += log_probability_above(self._slacks[:, 0], deviations[:, -1], self._least_slack)
        return (promise + self._penalties)[: self._count]
