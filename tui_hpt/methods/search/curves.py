"""Learning curves, and whether one can still catch the leader's."""

import bisect
import math
import operator
from collections.abc import Iterable

from tui_hpt.journal.members import Result
from tui_hpt.methods.ranking import Ranking

Standing = tuple[float, ...]
"""As from `Ranking.key`: minus the shortfall, the merit in each objective, and minus the validation loss."""

_TREND_FROM = 6
"""Evaluations. Before that, a curve that is about to take off looks like one that never will."""
_TREND_SPAN = 3
"""The trend is measured since the member was this many times younger."""
_TREND_REACH = 4
"""It is carried on until the member is at most this many times older."""
_TREND_MARGIN = 1.5
"""It counts this many times, since stopping a winner costs more than training a loser."""


def dominates(first: Standing, second: Standing) -> bool:
    """Nearer to the requirements or, as near, no worse in any objective. Of equal scores the lower loss wins."""
    if first[0] != second[0]:
        return first[0] > second[0]
    return first > second and all(map(operator.ge, first[1:-1], second[1:-1]))


class Curve:
    """One member's best standing so far, at each of its evaluations."""

    def __init__(self) -> None:
        self._places: list[int] = []
        self._bests: list[Standing] = []

    @property
    def best(self) -> Standing:
        return self._bests[-1]

    def extend(self, at: int, standing: Standing) -> None:
        if self._bests:
            best = max(self.best, standing)
            if standing[0] == self.best[0]:  # With several objectives, each keeps its own best.
                best = (*map(max, standing[:-1], self.best[:-1]), best[-1])
            standing = best
        self._places.append(at)
        self._bests.append(standing)

    def best_by(self, at: int) -> Standing:
        return self._bests[max(0, bisect.bisect_right(self._places, at) - 1)]

    def can_catch(self, leader: "Curve", end: int) -> bool:
        """It has kept up with the leader so far, or its trend would take it past the leader's best by the `end`.

        The first test spares curves that rise late, as they do when a schedule lowers the learning rate.
        """
        if len(self._places) < _TREND_FROM or not dominates(leader.best_by(self._places[-1]), self.best):
            return True
        return not dominates(leader.best, self._projected(end))

    def _projected(self, end: int) -> Standing:
        """Along a straight line in the logarithm of time, which flatters a curve that levels off."""
        earlier = len(self._places) // _TREND_SPAN - 1
        then, now = self._places[earlier], self._places[-1]
        ahead = math.log(min(max(end, now) / now, _TREND_REACH)) / math.log(max(now / then, 2))
        nearness, *merits = (
            value + _TREND_MARGIN * ahead * (value - before) if math.isfinite(before) else value
            for value, before in zip(self.best[:-1], self._bests[earlier], strict=False)
        )
        return min(nearness, 0.0), *merits, self.best[-1]


class Curves(dict[int, Curve]):
    """By member."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self._leaders: list[Curve] = []
        """The best curve or, with several objectives, the Pareto front."""

    def note(self, result: Result) -> Curve:
        """The result must have a score."""
        curve = self.setdefault(result.member, Curve())
        curve.extend(result.at, self._ranking.key(result))
        rivals = [leader for leader in self._leaders if leader is not curve]
        if not any(rival.best == curve.best or dominates(rival.best, curve.best) for rival in rivals):
            self._leaders = [curve, *(rival for rival in rivals if not dominates(curve.best, rival.best))]
        return curve

    def is_hopeless(self, member: int, end: int) -> bool:
        return not all(self[member].can_catch(leader, end) for leader in self._leaders)

    def best_of(self, members: Iterable[int]) -> int | None:
        """The earlier of equals."""
        return max(members, key=lambda member: (self[member].best, -member), default=None)
