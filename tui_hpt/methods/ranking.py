"""Which of two results is better."""

import math
import operator
from collections.abc import Iterable

from tui_hpt.config.goals import Objective
from tui_hpt.journal.members import Member, Result


class Ranking:
    def __init__(self, maximize: bool, others: Iterable[Objective] = ()) -> None:
        """`others` are the objectives after the first."""
        self.maximize = maximize
        self._other_signs = [1 if objective.maximize else -1 for objective in others]

    def merit(self, result: Result) -> float:
        """The score, signed so that higher is better. One that is not finite ranks last."""
        if math.isnan(result.score):
            return -math.inf
        return result.score if self.maximize else -result.score

    def merits(self, result: Result) -> tuple[float, ...]:
        """The same for every objective."""
        if math.isnan(result.score):
            return (-math.inf,) * (1 + len(self._other_signs))
        return self.merit(result), *map(operator.mul, self._other_signs, result.others)

    def key(self, result: Result) -> tuple[float, ...]:
        """Higher is better: first by how near the requirements are, then by the scores, then by validation loss."""
        if self._other_signs:
            return -result.shortfall, *self.merits(result), -result.loss
        return -result.shortfall, self.merit(result), -result.loss

    def best_first(self, members: Iterable[Member]) -> list[Member]:
        return sorted(members, key=lambda member: (self.key(member.weights), -member.id), reverse=True)
