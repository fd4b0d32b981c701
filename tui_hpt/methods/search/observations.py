"""What a sampler learns from: each member's scores at the first rung and at its latest evaluation."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_hpt.methods.search.acquisition import directions, normal_quantile, reach
from tui_hpt.methods.search.encoding import Array, Cube

_MOST_POINTS = 128
"""A model's cost grows with the cube of this."""
_RAW_SHARE = 0.3
_RAW_FROM = 0.6
"""Ranks hide how far the best stand out. So targets are in part the raw scores, cut off below this quantile."""


class Sample(NamedTuple):
    """Some of the observations, best first. A score that is unknown is NaN."""

    points: Array
    features: Array
    """The points as a model takes them."""
    ages: Array
    """The logarithm of the training behind each score, as a share of the longest: 0 at that, and negative before."""
    merits: Array
    """(observation, objective), with a mean of 0 and a deviation of 1 over all observations."""
    slack: Array | None
    """How well the requirements are met, on a like scale, if there are any."""
    least_slack: float
    """What meets them."""
    is_feasible: NDArray[np.bool_]
    has_failed: NDArray[np.bool_]


class Observations:
    """A row for each result, and a point for each member and inherited trial."""

    def __init__(self, cube: Cube, objectives: int, *, has_requirements: bool) -> None:
        self._cube, self._objectives, self._has_requirements = cube, objectives, has_requirements
        self._points = np.empty((64, len(cube.axes)))
        self._latest_rows: dict[int, int] = {}
        self._owners, self._next_rows = array("q"), array("q")
        self._places, self._scores = array("d"), array("d")
        self.first_rows: list[int] = []
        """Of each owner, in the order in which they were first scored."""

    def __len__(self) -> int:
        return len(self._owners)

    def add(self, owner: int, point: Array | None, at: float, merits: Sequence[float], slack: float) -> None:
        """`point` is needed with an owner's first row. `at` is infinite at the end of a training.

        A failure's merits are minus infinity. The slack is negative where a requirement is missed.
        """
        if point is None:
            self._next_rows[self._latest_rows[owner]] = len(self)
            index = self._owners[self._latest_rows[owner]]
        else:
            index = len(self.first_rows)
            if index == len(self._points):
                self._points = np.vstack([self._points, np.empty_like(self._points)])
            self._points[index] = point
            self.first_rows.append(len(self))
        self._latest_rows[owner] = len(self)
        self._owners.append(index)
        self._next_rows.append(2**62)
        self._places.append(at)
        self._scores.extend((*merits, slack))

    def finish(self, owner: int) -> None:
        """The owner's latest row has proved to be the end of its training."""
        self._places[self._latest_rows[owner]] = math.inf

    def has(self, owner: int) -> bool:
        return owner in self._latest_rows

    def sample(self, rng: np.random.Generator, first_rung: int | None, rows: int | None = None) -> Sample:
        """From the first so many rows. Of too many, it takes the best half and a random half."""
        rows = rows or len(self)
        places = np.array(self._places[:rows])
        chosen = np.flatnonzero((np.array(self._next_rows[:rows]) >= rows) | (places == first_rung))
        longest = places[np.isfinite(places)].max(initial=1.0)
        scores = np.frombuffer(self._scores).reshape(-1, self._objectives + 1)[chosen]
        merits = np.column_stack([_standardized(_warped(column)) for column in scores[:, :-1].T])
        is_feasible = (scores[:, -1] >= 0) & ~np.isnan(merits).any(axis=1)
        slack, least_slack = None, 0.0
        if self._has_requirements:
            # The bound is ranked among the slacks, just below those that lie on it.
            ranked = _standardized(_normal_scores(np.append(scores[:, -1], -math.ulp(0))))
            slack, least_slack = ranked[:-1], ranked[-1]
        order = _best_first(merits, slack, is_feasible, rng)
        if len(order) > _MOST_POINTS:
            half = _MOST_POINTS // 2
            order = np.append(order[:half], order[half + np.sort(rng.choice(len(order) - half, half, replace=False))])
        points = self._points[np.frombuffer(self._owners, np.int64)[chosen[order]]]
        return Sample(
            points,
            self._cube.features(points),
            np.log(np.minimum(places[chosen[order]], longest) / longest),
            merits[order],
            None if slack is None else slack[order],
            least_slack,
            is_feasible[order],
            scores[order, 0] == -math.inf,
        )


def _best_first(
    merits: Array, slack: Array | None, is_feasible: NDArray[np.bool_], rng: np.random.Generator
) -> NDArray[np.intp]:
    """The feasible by merit or by nearness to the Pareto front, and then the others by slack."""
    quality = merits[:, 0]
    if merits.shape[1] > 1 and is_feasible.any():
        reached = reach(np.nan_to_num(merits), directions(merits.shape[1], rng))
        quality = (reached / (reached[is_feasible].max(axis=0) + 1e-9)).max(axis=1)
    if slack is None and is_feasible.all():
        return np.argsort(-quality, kind="stable")
    nearness = np.where(is_feasible, np.inf, 0.0 if slack is None else slack)
    return np.lexsort((-quality, -nearness))


def _warped(scores: Array) -> Array:
    finite = scores[np.isfinite(scores)]
    if not len(finite):
        return _normal_scores(scores)
    # Halved, so that the difference of two finite numbers is finite.
    gains = np.maximum(scores / 2 - np.quantile(finite, _RAW_FROM, method="higher") / 2, 0)
    gains /= np.nanmax(gains) or 1.0
    return (1 - _RAW_SHARE) * _normal_scores(scores) + _RAW_SHARE * _standardized(gains)


def _normal_scores(scores: Array) -> Array:
    """The normal quantiles of the ranks. Equal scores share theirs, and NaN stays."""
    is_known, result = ~np.isnan(scores), scores.copy()
    _, groups, counts = np.unique(scores[is_known], return_inverse=True, return_counts=True)
    result[is_known] = normal_quantile((counts.cumsum() - counts / 2) / max(1, len(groups)))[groups]
    return result


def _standardized(values: Array) -> Array:
    known = values[~np.isnan(values)]
    return (values - known.mean()) / (known.std() + 1e-9) if len(known) else values
