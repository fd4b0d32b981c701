"""A grid of variants and choices, each cell repeated under several seeds."""

from itertools import product

from tui_hpt.analysis import comparison
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.journal.events import Add, Decision
from tui_hpt.journal.members import Members, Result
from tui_hpt.journal.view import RunView
from tui_hpt.methods.base import Method
from tui_hpt.methods.decisions import drop_broken
from tui_hpt.methods.ranking import Judge
from tui_hpt.work import Work


class Compare(Method):
    """A member's group is its cell. Repeat N has the same first weights and data order in every cell."""

    def founders(self) -> list[Add]:
        config = self.preset.method
        assert isinstance(config, CompareConfig)
        trainings = product(enumerate(config.cells(self.preset)), range(config.seeds))
        return [
            self.add(member, params, group=cell, repeat=repeat)
            for member, ((cell, (_, _, params)), repeat) in enumerate(trainings)
        ]

    def suggest(self, members: Members, free: int) -> list[Work]:
        return self.budget.each_alone(members)

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        return drop_broken(members, results)

    def judge(self) -> Judge:
        return _BestCell(self.ranking)


class _BestCell(Judge):
    def winner(self, view: RunView, results: list[Result]) -> Result | None:
        """From the cell that the verdict names, since the best score is only the luckiest seed's."""
        member = comparison.winner(view)
        return None if member is None else view.members[member].last


METHOD = Compare
