"""A grid of variants and choices, each cell repeated under several seeds."""

from itertools import product

from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.journal.events import Add
from tui_hpt.journal.members import Members
from tui_hpt.methods.base import Method
from tui_hpt.work import Work


class Compare(Method):
    """A member's group is its cell. Repeat N has the same first weights and data order in every cell."""

    config: CompareConfig

    def founders(self) -> list[Add]:
        trainings = product(enumerate(self.config.cells(self.preset)), range(self.config.seeds))
        return [
            self.add(member, params, group=cell, repeat=repeat)
            for member, ((cell, (_, _, params)), repeat) in enumerate(trainings)
        ]

    def suggest(self, members: Members, free: int) -> list[Work]:
        return self.budget.each_alone(members)


METHOD = Compare
