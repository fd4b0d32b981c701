"""Random forests as scikit-learn grows them, without its cost for each tree, which outweighs a small fit."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

TREES = 100
MOST_ROWS = 2000
"""A tree draws no more rows than this, so that the time levels off for long histories."""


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
