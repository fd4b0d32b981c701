"""A grid of variants and choices, each cell repeated under several seeds."""

from functools import cached_property
from itertools import product

from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.journal.events import Add, Decision
from tui_hpt.journal.members import Members, Result
from tui_hpt.methods.base import Method
from tui_hpt.methods.decisions import drop_broken
from tui_hpt.methods.timetable import Timetable
from tui_hpt.work import Work


class Compare(Method):
    """A member's group is its cell. Repeat N has the same first weights and data order in every cell."""

    config: CompareConfig

    @cached_property
    def timetables(self) -> list[Timetable]:
        """One for each cell."""
        changes = [variant.changes for variant in self.config.variants] or [[]]
        rows = zip(changes, self.config.spaces(self.preset), strict=True)
        return [Timetable(listed, space, self.budget) for listed, space in rows for _ in space.grid()]

    def founders(self) -> list[Add]:
        trainings = product(enumerate(self.config.cells(self.preset)), range(self.config.seeds))
        return [
            self.add(member, params, group=cell, repeat=repeat)
            for member, ((cell, (_, _, params)), repeat) in enumerate(trainings)
        ]

    def suggest(self, members: Members, free: int) -> list[Work]:
        return [self.timetables[one.group].work(one) for one in self.budget.able_to_go_on(members)]

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        if broken := drop_broken(members, results):
            return broken
        return [change for one in members.alive() for change in self.timetables[one.group].due(members, one)]


METHOD = Compare
