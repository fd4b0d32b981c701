"""Changes of a member's values at the times that a preset gives."""

from collections.abc import Sequence

from tui_hpt.config.methods.changes import Change
from tui_hpt.config.space import Space
from tui_hpt.journal.events import Decision, Retune
from tui_hpt.journal.members import Member, Members
from tui_hpt.methods.budget import Budget
from tui_hpt.work import Work


class Timetable:
    def __init__(self, changes: Sequence[Change], space: Space, budget: Budget) -> None:
        self._budget = budget
        self._changes = [(budget.clock.ticks(change.at), space.all_typed(change.params)) for change in changes]

    def work(self, member: Member) -> Work:
        """Its training up to the next evaluation or change."""
        return self._budget.work(member, min([self._budget.limit, *(at for at, _ in self._changes if at > member.at)]))

    def due(self, members: Members, member: Member) -> list[Decision]:
        """The changes at the place where it stands, unless it has had new values since it was scored."""
        if not self._changes or member.row < 0 or self._budget.is_done(member):
            return []
        if member.config != members.history["config"][member.row]:
            return []
        return [Retune(member.last.step, [member.id], new, "preset") for at, new in self._changes if at == member.at]
