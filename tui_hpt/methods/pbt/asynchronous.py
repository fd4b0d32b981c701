"""Asynchronous PBT: a member is compared as soon as it is scored, and waits for nobody.

The members share one budget, which is what they would spend in rounds, and the quick ones take more of it.
"""

from itertools import islice

from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.methods.budget import Budget
from tui_hpt.methods.pbt.contest import Contest, Entry, is_broken
from tui_hpt.work import Work


class Asynchronous:
    def __init__(self, budget: Budget, window: int) -> None:
        self._budget, self._window = budget, window
        self._spent = 0
        """Ticks, over all members."""

    def suggest(self, members: Members) -> list[Work]:
        """Those furthest behind have the first claim on what is left of the budget."""
        left, work = self._unclaimed(members), []
        for member in sorted(_idle(members), key=lambda member: member.at):
            if left > 0 and not is_broken(member) and not self._budget.is_done(member, together=True):
                work.append(self._budget.work(member))
                left -= self._next_ticks(member)
        return work

    def contests(self, members: Members, results: list[Result]) -> list[Contest]:
        at = members.history["at"]
        for result in results:
            before = members.earlier_rows[result.row]
            self._spent += result.at - (int(at[before]) if before >= 0 else 0)
        if self._unclaimed(members) <= 0:
            return []
        new_rows = {result.row for result in results}
        # A broken or finished member may have found no donor so far, so it is due until it has one.
        due = [
            member
            for member in _idle(members)
            if _has_own_score(member) and (member.row in new_rows or is_broken(member) or self._is_finished(member))
        ]
        places = sorted({member.at for member in due})
        return [self._contest(members, place, {one.id for one in due if one.at == place}) for place in places]

    def window(self, members: Members, entry: Entry) -> list[float]:
        """Along the line of its weights, since a copy has skipped the steps at which its rivals are taken."""
        rows = list(islice(members.line(entry.result.row), self._window))
        return members.history["score"][rows[::-1]].tolist()

    def ticks_left(self, members: Members) -> int:
        return max(0, len(members) * self._budget.limit - self._spent)

    def _contest(self, members: Members, at: int, judged: set[int]) -> Contest:
        rivals = (one for one in members.alive() if _has_own_score(one) and (one.id in judged or not is_broken(one)))
        entries = [Entry(member, _result_up_to(members, member, at)) for member in rivals]
        finished = [entry for entry in entries if entry.member.id in judged and self._is_finished(entry.member)]
        return Contest(("contest", at, len(members.history)), at, entries, judged, finished)

    def _is_finished(self, member: Member) -> bool:
        return member.at >= self._budget.limit

    def _unclaimed(self, members: Members) -> int:
        return self.ticks_left(members) - sum(self._next_ticks(members[number]) for number in members.busy)

    def _next_ticks(self, member: Member) -> int:
        return self._budget.next_evaluation(member) - member.at


def _idle(members: Members) -> list[Member]:
    return [member for member in members.alive() if member.id not in members.busy]


def _has_own_score(member: Member) -> bool:
    """A copy is neither a rival nor a donor until its new values have been tried."""
    return member.row >= 0 and not member.is_fresh_copy


def _result_up_to(members: Members, member: Member, at: int) -> Result:
    """A member that is further on counts with what its weights scored back then, so that none wins by speed."""
    if member.at <= at:
        return member.weights
    places = members.history["at"]
    for row in members.line(member.row):
        if places[row] <= at or members.earlier_rows[row] < 0:
            break
    return members.result(row)
