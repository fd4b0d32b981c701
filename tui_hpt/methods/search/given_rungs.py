"""Rungs that the preset lists in `method.rungs`, in place of those that the search would choose."""

import math
from collections.abc import Iterable

from tui_hpt.methods.budget import Budget
from tui_hpt.methods.search.rungs import Ladder, ParetoRung, Rung


class GivenLadder(Ladder):
    def __init__(self, budget: Budget, evaluations: Iterable[int], eta: float, *, objectives: int) -> None:
        super().__init__(budget, is_limit_given=True, objectives=objectives)
        self._eta = eta
        self._places = sorted({budget.interval * count for count in evaluations})
        self.rungs = {place: Rung() if objectives == 1 else ParetoRung() for place in self._places}

    @property
    def first(self) -> int:
        return self.next_stop(0)

    def has_rung(self, at: int) -> bool:
        return at in self.rungs and at < self._budget.limit

    def next_stop(self, at: int) -> int:
        return next((place for place in self._places if at < place < self._budget.limit), self._budget.limit)

    def seats(self, at: int, *, can_wait: bool) -> int:
        """Where nobody can wait for rivals, the member on the line goes on too, as in W&B's Hyperband."""
        seats = math.floor(len(self.rungs[at]) / self._eta)
        return seats if can_wait else seats + 1
