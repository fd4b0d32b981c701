"""Optuna's tree-structured Parzen estimator as a search's sampler."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from tui_hpt.config.hyperparameters import Params
from tui_hpt.journal.members import Members
from tui_hpt.methods.search.encoding import Array
from tui_hpt.methods.search.sampler import LearningSampler


class TpeSampler(LearningSampler):
    """TPE goes by the order of trials alone. Giving it ours takes care of failures, requirements and fronts."""

    def propose(self, members: Members, numbers: range, first_rung: int | None) -> list[Params]:
        if not numbers or not self.is_ready():
            return []
        rng = np.random.default_rng([self.seed, len(members)])
        with _quietly():
            # A new study each time, so that a resumed run gets the same suggestions.
            sampler = optuna.samplers.TPESampler(seed=int(rng.integers(2**31)), n_startup_trials=0)
            study = optuna.create_study(sampler=sampler, direction="minimize")
            ranked = self.observations.sample(rng, first_rung=None).points
            study.add_trials(self._trial(point, value=rank) for rank, point in enumerate(ranked))
            study.add_trials(self._trial(point, state=TrialState.RUNNING) for point in self.under_way(members))
            distributions = {str(axis): self._distribution(axis) for axis in range(len(self.cube.axes))}
            found = [self._decode(study.ask(distributions).params) for _ in numbers]
        return [params for params in found if self.reserve(params)]

    def _distribution(self, axis: int) -> BaseDistribution:
        if self.cube.unordered[axis]:
            return CategoricalDistribution(range(len(self.cube.axes[axis].options)))
        return FloatDistribution(0, 1)

    def _trial(self, point: Array, **outcome: Any) -> optuna.trial.FrozenTrial:
        values = {
            str(index): int(share * len(axis.options)) if axis.is_unordered else min(max(share, 0.0), 1.0)
            for index, (axis, share) in enumerate(zip(self.cube.axes, point.tolist(), strict=True))
            if not math.isnan(share)
        }
        return create_trial(
            params=values, distributions={name: self._distribution(int(name)) for name in values}, **outcome
        )

    def _decode(self, values: dict[str, Any]) -> Params:
        shares = [
            (values[str(index)] + 0.5) / len(axis.options) if axis.is_unordered else values[str(index)]
            for index, axis in enumerate(self.cube.axes)
        ]
        return self.cube.decode(np.array(shares))


@contextmanager
def _quietly() -> Iterator[None]:
    """Optuna announces each new study on standard error, where the console is."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
