"""Which result is a run's winner."""

import math

from tui_hpt.analysis import comparison
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.journal.members import Result
from tui_hpt.journal.view import RunView
from tui_hpt.methods.base import Method
from tui_hpt.methods.halving import Halving
from tui_hpt.methods.ranking import Ranking


class Judge:
    """The winner is the best result ever scored, of those that meet the requirements."""

    def __init__(self, ranking: Ranking) -> None:
        self.ranking = ranking

    def standing(self, view: RunView, result: Result) -> tuple[float, ...]:
        """What the winner is chosen by, higher being better."""
        return self.ranking.key(result)

    def winner(self, view: RunView, results: list[Result]) -> Result | None:
        """The best of these results, among which is the winner so far. The earlier of equals wins."""
        sound = [result for result in results if not math.isnan(result.score) and not result.shortfall]
        return max(sound, key=lambda result: (self.standing(view, result), -result.at, -result.member), default=None)


class _NoJudge(Judge):
    def winner(self, view: RunView, results: list[Result]) -> None:
        return None


class _LatestRung(Judge):
    def __init__(self, method: Halving) -> None:
        super().__init__(method.ranking)
        self._last_rungs = [bracket[-1][0] for bracket in method.brackets]

    def standing(self, view: RunView, result: Result) -> tuple[float, ...]:
        """The latest rung first: an early loser's score never beats a finalist's."""
        member = view.members[result.member]
        last_rung = self._last_rungs[member.group]
        is_complete = member.done and result.row == member.row
        return last_rung if is_complete else min(result.at, last_rung), *self.ranking.key(result)


class _BestCell(Judge):
    def winner(self, view: RunView, results: list[Result]) -> Result | None:
        """From the cell that the verdict names, since the best score is only the luckiest seed's."""
        row = comparison.winning_row(view)
        return None if row is None else view.members.result(row)


def judge_for(method: Method) -> Judge:
    if isinstance(method, Halving):
        return _LatestRung(method)
    if isinstance(method.config, CompareConfig):
        return _BestCell(method.ranking)
    return Judge(method.ranking) if method.config.ranks else _NoJudge(method.ranking)
