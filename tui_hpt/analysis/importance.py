"""Local parameter importance (Biedenkapp et al., 2018) and partial dependence, from random forests."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.analysis import divergence
from tui_hpt.analysis.forest import Forest, Values, pool
from tui_hpt.analysis.trials import ANCHORS, Study
from tui_hpt.config.priors import Prior
from tui_hpt.config.space import identity
from tui_hpt.errors import InputError
from tui_hpt.journal.events import Params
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
    element: int = 0
    """Its place among the elements of a shaped value."""
    column: int = 0
    mean: float = 0.0
    std: float = 0.0
    dependence: Values | None = None
    presses: str | None = None
    """`low` or `high`, where the objective still improves at that bound, and there is room beyond it."""
    safe: tuple[float, float] = (-math.inf, math.inf)
    """The raw values between which a prior stays clear of where trials diverged."""
    active: NDArray[np.bool_] | None = None
    """For a hyperparameter under `[when]`, the trials in which it was active."""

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
        self._sign = 1 if study.maximize else -1
        y = np.array([trial.objective for trial in study.trials])
        self.diverged = np.array([trial.diverged for trial in study.trials]) | ~np.isfinite(y)
        """For each trial, whether it diverged or its score exploded."""
        self.diverged |= divergence.exploded(np.where(self.diverged, np.nan, -self._sign * y), study.ordinary)
        if self.diverged.all():
            raise InputError("Every trial diverged, so there are no scores to explain")
        self.worst = -self._sign * divergence.worst(-self._sign * y[~self.diverged])
        """The objective that those count with."""
        y[self.diverged] = self.worst
        if y.min() == y.max():
            raise InputError(f"Every trial has the same {study.objective}, so no hyperparameter mattered")
        rng = np.random.default_rng(seed)
        self.factors, x = _encode(study, n_points, rng)
        # Standardised, since trees take a node whose variance is tiny to be pure.
        self._centre, self._scale = float(np.median(y)), float(np.abs(y - np.median(y)).max())
        y = (y - self._centre) / self._scale
        self.anchors = study.anchors or _best_trials(study, self._sign * y, self.diverged)
        shuffled = rng.permutation(len(x))
        self._background = x[np.sort(shuffled[:_BACKGROUND])]
        # A value that the best trial does not use cannot matter near it.
        used = np.array([np.ones(len(x)) if one.active is None else one.active for one in self.factors])[
            :, self.anchors
        ]

        def shares(run: int) -> Values:
            forest = Forest(x, y, [seed, run])
            if not run:
                self._forest = forest
            spreads = (np.array([one.var(axis=1) for one in self._sweeps(forest, x[self.anchors])]) * used).mean(1)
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
        _mark_safe_ranges(study, self.factors, self.diverged)
        for factor, mean, std, curve in zip(self.factors, runs.mean(0), runs.std(0), curves, strict=True):
            factor.mean, factor.std = float(mean), float(std)
            if factor.active is not None:
                held = x[shuffled[factor.active[shuffled]][:_BACKGROUND]]
                [curve] = self._forest.sweep(held, {factor.column: factor.grid})
            factor.dependence = curve.mean(0) * self._scale + self._centre
            factor.presses = self._presses(factor)

    @property
    def trusted(self) -> bool:
        return self.r2 >= TRUSTED_R2

    def merit(self, factor: Factor) -> Values:
        """Its partial dependence, signed so that higher is better."""
        assert factor.dependence is not None
        return self._sign * factor.dependence

    def best_near(self, factor: Factor) -> Any:
        """Its best value, with no more digits than the grid supports. None if it does not matter, or is not known.

        Where the best option is itself None, that is the text "None".
        """
        if not self.trusted or factor.mean < MATTERS:
            return None
        merit, prior = self.merit(factor), factor.prior
        level = np.flatnonzero(merit == merit.max())
        place = int(level[len(level) // 2])
        value = factor.values[place]
        if prior.options:
            return "None" if value is None else value
        reach = np.abs(np.delete(factor.grid, place) - factor.grid[place]).min() / 2
        for digits in range(1, 13):
            rounded = type(value)(float(f"{value:.{digits}g}"))
            if prior.element.contains(rounded) and abs(prior.to_raw(rounded) - factor.grid[place]) < reach:
                return rounded
        return value

    def ranked(self) -> list[Factor]:
        return sorted(self.factors, key=lambda factor: -factor.mean)

    def pair(self, down: Factor, across: Factor) -> Values:
        """Partial dependence on two factors: (down, across)."""
        points = np.tile(self._background[:32, None, None], (1, len(down.grid), len(across.grid), 1))
        points[..., down.column], points[..., across.column] = down.grid[:, None], across.grid
        return self._forest.predict(points).mean(0) * self._scale + self._centre

    def _sweeps(self, forest: Forest, held: Values) -> list[Values]:
        """For each factor, (held row, grid point) predictions with that factor alone swept."""
        return forest.sweep(held, {factor.column: factor.grid for factor in self.factors})

    def _presses(self, factor: Factor) -> str | None:
        merit = self.merit(factor)
        if not self.trusted or factor.name is None or factor.prior.options or factor.mean < MATTERS or len(merit) < 3:
            return None
        outer, inner = max(1, len(merit) // 7), max(1, len(merit) // 3)
        for side, curve in (("low", merit), ("high", merit[::-1])):
            if curve.argmax() < outer and curve[0] - curve[inner] > 0.05 * np.ptp(curve):
                return side if self._has_room(factor, side) else None
        return None

    def _has_room(self, factor: Factor, side: str) -> bool:
        """Whether values beyond a bound are valid, and not known to diverge."""
        prior = factor.prior
        bottom, top = prior.raw_bounds
        if prior.ends_by_nature(side):
            return False
        if factor.safe[0] >= bottom if side == "low" else factor.safe[1] <= top:
            return False
        if not self.study.space:
            return True
        bound, outward = (prior.low, -1) if side == "low" else (prior.high, 1)
        beyond = int(bound) + outward if prior.discrete else math.nextafter(bound, outward * math.inf)
        try:
            self.study.space.checked(str(factor.name), prior.fill(lambda: beyond))
        except ValueError:
            return False
        return True


def _best_trials(study: Study, merit: Values, diverged: NDArray[np.bool_]) -> list[int]:
    """The best configuration at the highest budget: by the mean over its repeats, and then by validation loss.

    Where several are still level all count, so that the order of the trials decides nothing.
    """
    repeats: dict[tuple[float, str], list[int]] = {}
    for at, trial in enumerate(study.trials):
        repeats.setdefault((trial.budget or 0, identity(trial.params)), []).append(at)
    standings = {}
    for (budget, _), places in sorted(repeats.items()):
        losses = [math.inf if (loss := study.trials[at].loss) is None else loss for at in places]
        mean = math.fsum(merit[places]) / len(places)
        standings[places[0]] = (not diverged[places].any(), budget, round(mean, 12), -sum(losses) / len(places))
    top = max(standings.values())
    level = [at for at, standing in standings.items() if standing == top]
    return level[:: math.ceil(len(level) / ANCHORS)]


def _mark_safe_ranges(study: Study, factors: list[Factor], diverged: NDArray[np.bool_]) -> None:
    ranged = [factor for factor in factors if factor.name and not factor.prior.options]
    if not ranged or not (diverged.any() or study.diverged_outside):
        return
    fates = [(trial.params, fate) for trial, fate in zip(study.trials, diverged.tolist(), strict=True)]
    fates += [(params, True) for params in study.diverged_outside]
    # One that survived many rungs or intervals is still only one.
    fates = list({(identity(params), fate): (params, fate) for params, fate in fates}.values())
    raw = np.array([[_raw(factor, params) for factor in ranged] for params, _ in fates])
    bottoms, tops = np.split(divergence.safe_tops(np.hstack([-raw, raw]), np.array([fate for _, fate in fates])), 2)
    for factor, bottom, top in zip(ranged, bottoms.tolist(), tops.tolist(), strict=True):
        factor.safe = -bottom, top


def _raw(factor: Factor, params: Params) -> float:
    """A factor's raw value, inside its prior or not; NaN where it has none."""
    try:
        return float(factor.prior.to_raw(factor.prior.elements(params[str(factor.name)])[factor.element]))
    except (KeyError, ValueError, TypeError):
        return math.nan


def left_out(study: Study) -> str:
    counts = [f"{count:,} {reason}" for reason, count in study.left_out.items() if count]
    return f" ({', '.join(counts)} left out)" if counts else ""


def _grid(prior: Prior, n_points: int) -> Values:
    if prior.options or (prior.discrete and prior.high - prior.low < n_points):
        steps = np.arange(prior.low, prior.high + 1, dtype=float)
        return np.log10(steps) if prior.log else steps
    steps = np.linspace(*prior.raw_bounds, n_points)
    return (
        np.unique([prior.to_raw(prior.from_raw(raw)) for raw in steps.tolist()]).astype(float)
        if prior.spacing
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
        found += [
            (Factor(label, name, prior, _grid(prior, n_points), at), raw[:, at]) for at, label in enumerate(labels)
        ]
    if budgets := [trial.budget for trial in study.trials if trial.budget is not None]:
        prior = Prior("uniform", math.floor(min(budgets)), math.ceil(max(budgets)), discrete=True)
        found.append((Factor(study.budget, None, prior, _grid(prior, n_points)), np.array(budgets)))

    factors: list[Factor] = []
    columns = []
    for factor, values in found:
        known = values[np.isfinite(values)]
        if len(known) and known.min() < known.max():
            # Where a value was idle, as momentum is under Adam, a random one stands in: it tells the forest nothing.
            columns.append(np.where(np.isfinite(values), values, rng.choice(known, len(values))))
            factor.column = len(factors)
            if study.space and factor.name in study.space.activity.texts:
                factor.active = np.isfinite(values)
            factors.append(factor)
    if not any(factor.name for factor in factors):
        raise InputError(f"No hyperparameter varies among the {counted(len(study.trials), 'trial')}")
    return factors, np.column_stack(
        [*columns, np.array([trial.before for trial in study.trials]).reshape(len(study.trials), -1)]
    )
