"""One configuration, with early stopping and, if the preset lists any, changes of its values along the way."""

from functools import cached_property

from tui_hpt.config.methods.single import TrainConfig
from tui_hpt.journal.events import Add, Decision
from tui_hpt.journal.members import Members, Result
from tui_hpt.methods.base import Method
from tui_hpt.methods.decisions import drop_broken
from tui_hpt.methods.timetable import Timetable
from tui_hpt.work import Work


class Single(Method):
    config: TrainConfig

    @cached_property
    def timetable(self) -> Timetable:
        return Timetable(self.config.changes, self.preset.space, self.budget)

    def founders(self) -> list[Add]:
        return [self.add(0, self.preset.space.complete({}))]

    def suggest(self, members: Members, free: int) -> list[Work]:
        return list(map(self.timetable.work, self.budget.able_to_go_on(members)))

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        if members[0].diverged or members[0].dropped:
            return drop_broken(members, results)
        return self.timetable.due(members, members[0])


METHOD = Single
