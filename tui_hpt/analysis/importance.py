"""Local parameter importance (Biedenkapp et al., 2018) and partial dependence, from random forests."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from tui_hpt.analysis.forest import Forest, Values, pool
from tui_hpt.analysis.trials import Study
from tui_hpt.config.priors import Prior
from tui_hpt.errors import InputError
from tui_hpt.text import counted

FEWEST = 5
TRUSTED_R2 = 0.3
MATTERS = 0.05
_BACKGROUND = 64
"""Trials that partial dependence averages over."""


@dataclass
class Factor:
    """One column: a hyperparameter, one element of a shaped one, or the budget."""

    label: str
    name: str | None
    """Its name under `[params]`; None for the budget."""
    prior: Prior
    grid: Values
    """Raw values, evenly across the prior."""
    column: int = 0
    mean: float = 0.0
    std: float = 0.0
    dependence: Values | None = None
    presses: str | None = None
    """`low` or `high`, where the objective still improves at that bound."""

    @property
    def values(self) -> list[Any]:
        return [self.prior.from_raw(raw) for raw in self.grid.tolist()]


class Importance:
    def __init__(self, study: Study, n_points: int = 20, n_runs: int = 10, seed: int = 0) -> None:
        self.study = study
        if len(study.trials) < FEWEST:
            raise InputError(
                f"It takes at least {FEWEST} finished trials, and there are {len(study.trials)}{left_out(study)}"
            )
        y = np.array([trial.objective for trial in study.trials])
        if y.min() == y.max():
            raise InputError(f"Every trial has the same {study.objective}, so no hyperparameter mattered")
        rng = np.random.default_rng(seed)
        self.factors, x = _encode(study, n_points, rng)
        # Standardised, since trees take a node whose variance is tiny to be pure.
        self._centre, self._scale = float(np.median(y)), float(np.abs(y - np.median(y)).max())
        y = (y - self._centre) / self._scale
        self._sign = 1 if study.maximize else -1
        budgets = np.array([trial.budget or 0 for trial in study.trials])
        self.anchors = study.anchors or [int(np.lexsort((self._sign * y, budgets))[-1])]
        self._background = x[np.sort(rng.permutation(len(x))[:_BACKGROUND])]

        def shares(run: int) -> Values:
            forest = Forest(x, y, [seed, run])
            if not run:
                self._forest = forest
            spreads = np.array([one.var(axis=1).mean() for one in self._sweeps(forest, x[self.anchors])])
            return spreads / spreads.sum() if spreads.sum() > 1e-20 else spreads * np.nan

        with pool(len(y)) as threads:
            runs = np.array(list(threads.map(shares, range(n_runs))))
        if not len(runs := runs[np.isfinite(runs).all(axis=1)]):
            raise InputError(f"Near the best trial, no hyperparameter moves the {study.objective}")
        # A member's rows resemble each other, so it is held out whole.
        groups = np.unique(
            [~at if one.member < 0 else one.member for at, one in enumerate(study.trials)], return_inverse=True
        )[1]
        self.r2 = (self._forest if groups.max() + 1 == len(y) else Forest(x, y, [seed, n_runs], groups)).held_out_r2()
        curves = self._sweeps(self._forest, self._background)
        for factor, mean, std, curve in zip(self.factors, runs.mean(0), runs.std(0), curves, strict=True):
            factor.mean, factor.std = float(mean), float(std)
            factor.dependence = curve.mean(0) * self._scale + self._centre
            factor.presses = self._presses(factor, self._sign * factor.dependence)

    @property
    def trusted(self) -> bool:
        return self.r2 >= TRUSTED_R2

    def ranked(self) -> list[Factor]:
        return sorted(self.factors, key=lambda factor: -factor.mean)

    def pair(self, down: Factor, across: Factor) -> Values:
        """Partial dependence on two factors: (down, across)."""
        points = np.tile(self._background[:32, None, None], (1, len(down.grid), len(across.grid), 1))
        points[..., down.column], points[..., across.column] = down.grid[:, None], across.grid
        return self._forest.predict(points).mean(0) * self._scale + self._centre

    def _sweeps(self, forest: Forest, held: Values) -> list[Values]:
        """For each factor, (held row, grid point) predictions with that factor alone swept."""
        points = np.tile(held[:, None], (1, sum(len(factor.grid) for factor in self.factors), 1))
        ends = np.cumsum([len(factor.grid) for factor in self.factors])
        for factor, end in zip(self.factors, ends, strict=True):
            points[:, end - len(factor.grid) : end, factor.column] = factor.grid
        return np.split(forest.predict(points), ends[:-1], axis=1)

    def _presses(self, factor: Factor, merit: Values) -> str | None:
        if factor.name is None or factor.prior.options or factor.mean < MATTERS or len(merit) < 3:
            return None
        outer, inner = max(1, len(merit) // 7), max(1, len(merit) // 3)
        for side, curve in (("low", merit), ("high", merit[::-1])):
            if curve.argmax() < outer and curve[0] - curve[inner] > 0.05 * np.ptp(curve):
                return side
        return None


def left_out(study: Study) -> str:
    counts = [f"{count:,} {reason}" for reason, count in study.left_out.items() if count]
    return f" ({', '.join(counts)} left out)" * bool(counts)


def _grid(prior: Prior, n_points: int) -> Values:
    if prior.options or (prior.discrete and prior.high - prior.low < n_points):
        steps = np.arange(prior.low, prior.high + 1, dtype=float)
        return np.log10(steps) if prior.log else steps
    steps = np.linspace(*prior.raw_bounds, n_points)
    return (
        np.unique([prior.to_raw(prior.from_raw(raw)) for raw in steps.tolist()]).astype(float)
        if prior.discrete
        else steps
    )


def _encode(study: Study, n_points: int, rng: np.random.Generator) -> tuple[list[Factor], Values]:
    """The factors that vary, and a row of raw values for each trial, followed by what came before it."""
    found: list[tuple[Factor, Values]] = []
    for name, prior in study.priors.items():
        labels = [
            f"{name}[{','.join(map(str, at))}]" if at else name for at in itertools.product(*map(range, prior.shape))
        ]
        raw = np.full((len(study.trials), len(labels)), np.nan)
        for row, trial in enumerate(study.trials):
            if name in trial.params:
                raw[row] = [prior.to_raw(element) for element in prior.elements(trial.params[name])]
        found += [(Factor(label, name, prior, _grid(prior, n_points)), raw[:, at]) for at, label in enumerate(labels)]
    if budgets := [trial.budget for trial in study.trials if trial.budget is not None]:
        prior = Prior("uniform", min(budgets), max(budgets), discrete=True)
        found.append((Factor(study.budget, None, prior, _grid(prior, n_points)), np.array(budgets)))

    factors: list[Factor] = []
    columns = []
    for factor, values in found:
        known = values[np.isfinite(values)]
        if len(known) and known.min() < known.max():
            # Where a value was idle, as momentum is under Adam, a random one stands in: it tells the forest nothing.
            columns.append(np.where(np.isfinite(values), values, rng.choice(known, len(values))))
            factor.column = len(factors)
            factors.append(factor)
    if not any(factor.name for factor in factors):
        raise InputError(f"No hyperparameter varies among the {counted(len(study.trials), 'trial')}")
    return factors, np.column_stack(
        [*columns, np.array([trial.before for trial in study.trials]).reshape(len(study.trials), -1)]
    )
