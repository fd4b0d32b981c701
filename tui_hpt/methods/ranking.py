"""Which of two results is better."""

import math
from collections.abc import Iterable

from tui_hpt.journal.members import Member, Result


class Ranking:
    def __init__(self, maximize: bool) -> None:
        self.maximize = maximize

    def merit(self, result: Result) -> float:
        """The score, signed so that higher is better. One that is not finite ranks last."""
        if math.isnan(result.score):
            return -math.inf
        return result.score if self.maximize else -result.score

    def key(self, result: Result) -> tuple[float, float]:
        """Higher is better. Of equal scores, the one with the lower validation loss is."""
        return self.merit(result), -result.loss

    def best_first(self, members: Iterable[Member]) -> list[Member]:
        return sorted(members, key=lambda member: (self.key(member.weights), -member.id), reverse=True)
