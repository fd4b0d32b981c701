"""Synchronous PBT: all members are scored and compared before any goes on."""

import math
from collections import defaultdict, deque

from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.methods.budget import Budget
from tui_hpt.methods.pbt.contest import Contest, Entry, is_broken
from tui_hpt.work import Work


class Synchronous:
    def __init__(self, budget: Budget, window: int) -> None:
        self._budget = budget
        # A copy keeps its own window of scores, which measured better than taking the donor's.
        self._windows: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=window))
        self._settled = 0
        """The last round whose replacements have been decided."""

    def suggest(self, members: Members) -> list[Work]:
        return [] if all(map(is_broken, members.alive())) else self._budget.in_rounds(members)

    def contests(self, members: Members, results: list[Result]) -> list[Contest]:
        for result in results:
            if math.isnan(result.score):
                self._windows[result.member].clear()
            elif result.at % self._budget.interval == 0:
                self._windows[result.member].append(result.score)
        alive = members.alive()
        if len({member.at for member in alive}) != 1 or alive[0].at <= self._settled or all(map(is_broken, alive)):
            return []
        # The last round stays open, so that an extended run equals one that had the budget from the start.
        if self._budget.is_done(alive[0], together=True):
            return []
        self._settled = now = alive[0].at
        if any(map(_was_replaced_in_this_round, alive)):
            return []  # It was decided before a resume.
        entries = [Entry(member, member.weights) for member in alive]
        return [Contest(("round", now), now, entries, {member.id for member in alive})]

    def window(self, members: Members, entry: Entry) -> list[float]:
        return list(self._windows[entry.member.id])

    def ticks_left(self, members: Members) -> None:
        return None


def _was_replaced_in_this_round(member: Member) -> bool:
    return member.is_fresh_copy and member.replaced is not None and member.replaced.reason != "steered"
