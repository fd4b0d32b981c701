"""A grid of variants and choices, each cell repeated under several seeds."""

from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.journal.events import Decision
from tui_hpt.methods.base import Member, Method


class Compare(Method):
    """A member's group is its cell. Repeat N has the same first weights and data order in every cell."""

    probes = True

    def begin(self) -> list[Decision]:
        config = self.preset.method
        assert isinstance(config, CompareConfig)
        return [
            self.add(params, group=cell, repeat=repeat)
            for cell, (_, _, params) in enumerate(config.cells(self.preset))
            for repeat in range(config.seeds)
        ]

    def standing(self, member: Member) -> None:
        """The winner comes from the best cell, and not from the best score."""

    def rivals(self, scored: list[Member]) -> list[list[Member]]:
        return [[member] for member in scored]


METHOD = Compare
