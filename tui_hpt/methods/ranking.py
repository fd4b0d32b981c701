"""Which of two results is better, and which is a run's winner."""

import math
from collections.abc import Iterable

from tui_hpt.journal.members import Member, Result
from tui_hpt.journal.view import RunView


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


class Judge:
    """The winner is the best result ever scored."""

    def __init__(self, ranking: Ranking) -> None:
        self.ranking = ranking

    def standing(self, view: RunView, result: Result) -> tuple[float, ...]:
        """What the winner is chosen by, higher being better."""
        return self.ranking.key(result)

    def winner(self, view: RunView, results: list[Result]) -> Result | None:
        """The best of these results, among which is the winner so far. The earlier of equals wins."""
        sound = [result for result in results if not math.isnan(result.score)]
        return max(sound, key=lambda result: (self.standing(view, result), -result.at, -result.member), default=None)


class NoJudge(Judge):
    def winner(self, view: RunView, results: list[Result]) -> None:
        return None
