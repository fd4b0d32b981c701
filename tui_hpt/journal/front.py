"""The Pareto front of a run with several objectives."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tui_hpt.config.goals import Objective
from tui_hpt.journal.members import Result


class Front:
    """The results that meet the requirements, and that no other such result beats or equals in every objective."""

    def __init__(self, objectives: Sequence[Objective] = ()) -> None:
        self._signs = np.array([1.0 if objective.maximize else -1.0 for objective in objectives])
        self._merits = np.empty((0, len(objectives)))
        self._points: list[Result] = []
        self.version = 0
        """Rises with each change."""

    def points(self) -> list[Result]:
        """The best by the first objective comes first."""
        return [self._points[index] for index in np.lexsort(-self._merits.T[::-1])] if self._points else []

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            if not math.isnan(result.score) and not result.shortfall:
                self._add(result)

    def _add(self, result: Result) -> None:
        merits = self._signs * (result.score, *result.others)
        as_good, no_better = (self._merits >= merits).all(axis=1), (self._merits <= merits).all(axis=1)
        for index in np.flatnonzero(as_good):
            if not no_better[index] or _tie_order(self._points[index]) < _tie_order(result):
                return
        self._points = [point for point, beaten in zip(self._points, no_better, strict=True) if not beaten] + [result]
        self._merits = np.vstack([self._merits[~no_better], merits])
        self.version += 1


def _tie_order(result: Result) -> tuple[float, int, int]:
    """As for the winner, so that it is always on the front."""
    return result.loss, result.at, result.member
