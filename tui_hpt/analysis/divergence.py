"""Divergence as the worst score: which finite scores have exploded, and what stands in for them."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_EXPLOSION = 100
"""Scores have exploded if the worst is this many times the size of a good one."""
_FENCE = 10
"""Those beyond this many times are then taken to have."""
_MARGIN = 0.1
"""How far the stand-in lies beyond the worst real score, as a share of the real scores' range."""


def exploded(costs: Values, ordinary: float = 1.0) -> NDArray[np.bool_]:
    """Which costs (lower is better) are finite, but so large that they would hide all differences among the rest.

    A cost of the size `ordinary`, such as that of a constant guess, never counts.
    """
    tame = np.unique(costs[np.isfinite(costs)])
    # Once is not enough where most have exploded, since the quartile is then one of them.
    while len(tame) > 1:
        quartile = tame[len(tame) // 4]
        size = max(abs(quartile), abs(tame[0]), ordinary / _FENCE)
        if tame[-1] - quartile <= _EXPLOSION * size:
            break
        tame = tame[tame - quartile <= _FENCE * size]
    return np.isfinite(costs) & (costs > tame.max(initial=-np.inf))


def worst(costs: Values) -> float:
    """The cost that a divergence gets: a little worse than all of these."""
    spread = np.ptp(costs) or np.abs(costs).max() or 1
    return float(costs.max() + _MARGIN * spread)


def safe_tops(values: Values, diverged: NDArray[np.bool_]) -> Values:
    """For each column of these (trial, column) values, how high it may go clear of divergence; infinite if freely.

    Divergences are put down to the column whose top holds the most of them, and what is left to the next. So one
    that a high rate explains sets no limit to another value. One that nothing explains stops a column near whose top
    it lies from going higher.
    """
    sound, unexplained = values[~diverged], values[diverged]
    walls = np.full(values.shape[1], np.inf)
    while len(unexplained):
        counts, starts = np.array([_wall(*pair) for pair in zip(sound.T, unexplained.T, strict=True)]).T
        if counts.max() <= 0:
            break
        walls = np.where(counts == counts.max(), np.minimum(starts, walls), walls)
        unexplained = unexplained[~(unexplained >= walls).any(axis=1)]
    tops = np.full(len(walls), np.inf)
    for column, wall in enumerate(walls):
        if not len(inside := sound[sound[:, column] < wall, column]):
            continue
        if np.isfinite(wall):
            tops[column] = inside.max() + (wall - inside.max()) / 4
        elif (unexplained[:, column] >= inside.max() - np.ptp(inside) / 5).any():
            tops[column] = inside.max()
    return tops


def _wall(sound: Values, diverged: Values) -> tuple[float, float]:
    """By how many the diverged trials can outnumber the sound ones from some value up, and the lowest such value."""
    sound, starts = np.sort(sound[np.isfinite(sound)]), np.sort(diverged[np.isfinite(diverged)])
    leads = (len(starts) - np.searchsorted(starts, starts)) - (len(sound) - np.searchsorted(sound, starts))
    # A value below every sound one says nothing about the top.
    leads[starts <= sound.min(initial=np.inf)] = 0
    if not len(leads):
        return 0, np.inf
    return float(leads.max()), float(starts[leads.argmax()])
