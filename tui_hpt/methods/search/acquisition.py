"""How much a candidate promises. Merits are standardized, and higher is better."""

import math

import numpy as np

from tui_hpt.methods.search.encoding import Array

_DIRECTIONS = 24
_DRAWS = 12
_REFERENCE = -1.0
"""The merit from which hypervolume is counted: a deviation below the mean."""

_GRID = np.linspace(-8, 6, 1401)
_CDF = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _GRID])
_LOG_IMPROVEMENT = np.log(_GRID * _CDF + np.exp(-(_GRID**2) / 2) / math.sqrt(2 * math.pi))


def normal_quantile(shares: Array) -> Array:
    return np.interp(shares, _CDF, _GRID)


def log_probability_above(mean: Array, deviation: Array, bound: float) -> Array:
    z = (mean - bound) / deviation
    return np.log(np.interp(z, _GRID, _CDF)) + _left_tail(z)


def log_expected_improvement(mean: Array, deviation: Array, best: float) -> Array:
    z = (mean - best) / deviation
    right_tail = np.log(np.maximum(z, _GRID[-1]) / _GRID[-1])
    return np.log(deviation) + np.interp(z, _GRID, _LOG_IMPROVEMENT) + _left_tail(z) + right_tail


def _left_tail(z: Array) -> Array:
    """Keeps the order of candidates that lie beyond the tables."""
    return (_GRID[0] ** 2 - np.minimum(z, _GRID[0]) ** 2) / 2


def directions(objectives: int, rng: np.random.Generator) -> Array:
    """Unit vectors, uniform over those with no negative part."""
    vectors = np.abs(rng.standard_normal((_DIRECTIONS, objectives))) + 1e-9
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def reach(merits: Array, rays: Array) -> Array:
    """How far each ray from the reference point runs inside what a point dominates: (…, objective) to (…, ray)."""
    gains = np.maximum(merits - _REFERENCE, 0)
    found = gains[..., :1] / rays[:, 0]
    for objective in range(1, rays.shape[1]):
        np.minimum(found, gains[..., objective, None] / rays[:, objective], out=found)
    return found


class Improvement:
    """The expected gain over the best so far. Arrays are (candidate, objective)."""

    def __init__(self, known: Array) -> None:
        self._best = float(known.max())

    def include(self, merits: Array) -> None:
        """Count on one more point."""
        self._best = max(self._best, float(merits[0]))

    def log_expected(self, mean: Array, deviation: Array) -> Array:
        return log_expected_improvement(mean[:, 0], deviation[:, 0], self._best)


class HypervolumeImprovement(Improvement):
    """For several objectives. A volume is in proportion to the mean power of its reach along random rays."""

    def __init__(self, known: Array, rng: np.random.Generator) -> None:
        self._objectives = known.shape[1]
        self._rays = directions(self._objectives, rng)
        draws = rng.standard_normal((_DRAWS // 2, 1, self._objectives))
        self._draws = np.vstack([draws, -draws])
        self._front = reach(known, self._rays).max(axis=0)

    def include(self, merits: Array) -> None:
        self._front = np.maximum(self._front, reach(merits, self._rays))

    def log_expected(self, mean: Array, deviation: Array) -> Array:
        reached = reach(mean + deviation * self._draws, self._rays)
        gain = np.maximum(reached**self._objectives - self._front**self._objectives, 0).mean(axis=(0, 2))
        nearest = (reached - self._front).max(axis=(0, 2))  # Orders those that gain in no draw.
        return np.log(gain + 1e-12) + np.minimum(nearest, 0)
