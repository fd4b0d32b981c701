"""Random forests as scikit-learn grows them, without its cost for each tree, which outweighs a small fit."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

TREES = 100
MOST_ROWS = 2000
"""A tree draws no more rows than this, so that the time levels off for long histories."""
_MOST_VALUES = 4_000_000
"""Of the points that are predicted at once."""


class Forest:
    def __init__(self, x: Values, y: Values, seed: int | list[int], groups: NDArray[np.intp] | None = None) -> None:
        """Each tree is fitted to a bootstrap sample of the rows or, with `groups`, of whole groups of rows."""
        from sklearn import config_context
        from sklearn.tree import DecisionTreeRegressor

        self._x, self._y = np.ascontiguousarray(x, np.float32), y
        self._groups = np.arange(len(y)) if groups is None else groups
        count = int(self._groups.max()) + 1
        draws = max(1, min(count, MOST_ROWS * count // len(y)))
        rng, splitter = np.random.default_rng(seed), np.random.RandomState(np.random.MT19937(seed))
        self._trees, self._drawn = [], []
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for _ in range(TREES):
                drawn = rng.integers(count, size=draws)
                weights = np.bincount(drawn, minlength=count)[self._groups]
                rows = np.flatnonzero(weights)
                tree = DecisionTreeRegressor(random_state=splitter)
                tree.fit(self._x[rows], y[rows], sample_weight=weights[rows].astype(float), check_input=False)
                self._trees.append(tree.tree_)
                self._drawn.append(drawn)

    def predict(self, x: Values) -> Values:
        points = np.ascontiguousarray(x.reshape(-1, x.shape[-1]), np.float32)
        return (sum(tree.predict(points) for tree in self._trees) / TREES).reshape(x.shape[:-1])  # type: ignore[union-attr]

    def sweep(self, held: Values, grids: dict[int, Values]) -> list[Values]:
        """For each column, (held row, grid point) predictions with that column alone swept over its grid."""
        swept: list[Values] = []
        held = np.ascontiguousarray(held, np.float32)
        at_once = max(1, _MOST_VALUES // (held.size * max(map(len, grids.values()))))
        unswept = [tree.predict(held) for tree in self._trees] if len(grids) > at_once else []
        for first in range(0, len(grids), at_once):
            columns = list(grids)[first : first + at_once]
            ends = np.cumsum([len(grids[column]) for column in columns])
            points = np.tile(held[:, None], (1, ends[-1], 1))
            for column, end in zip(columns, ends, strict=True):
                points[:, end - len(grids[column]) : end, column] = grids[column]
            total = np.zeros(points.shape[:2])
            for place, tree in enumerate(self._trees):
                if unswept and not np.isin(tree.feature, columns, kind="table").any():
                    total += unswept[place]
                else:
                    total += tree.predict(points.reshape(-1, held.shape[1])).reshape(total.shape)
            swept += np.split(total / TREES, ends[:-1], axis=1)
        return swept

    def held_out_r2(self) -> float:
        """R² of each row's prediction by the trees that never saw it, nor any row of its group."""
        total, votes = np.zeros(len(self._y)), np.zeros(len(self._y))
        for tree, drawn in zip(self._trees, self._drawn, strict=True):
            unseen = ~np.isin(self._groups, drawn)
            total += unseen * tree.predict(self._x).ravel()
            votes += unseen
        known = votes > 0
        if not known.any() or not (spread := self._y[known].var()):
            return 0.0
        return float(1 - np.mean((total[known] / votes[known] - self._y[known]) ** 2) / spread)


def pool(rows: int) -> ThreadPoolExecutor:
    """Growing a tree releases the interpreter's lock, but only large ones take long enough to gain by it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return ThreadPoolExecutor(min(cores, 8) if rows > 500 else 1)
