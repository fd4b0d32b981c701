"""Hyperband (Li et al., 2018): halving's brackets, from many short trials to a few long ones."""

from functools import cached_property

from tui_hpt.config.methods.halving import Bracket
from tui_hpt.config.methods.hyperband import HyperbandConfig
from tui_hpt.journal.events import Add
from tui_hpt.journal.members import Members
from tui_hpt.methods.halving import Halving
from tui_hpt.methods.samplers import RandomSampler


class Hyperband(Halving):
    config: HyperbandConfig  # type: ignore[assignment]

    @cached_property
    def sizes(self) -> list[tuple[int, int]]:
        """Each bracket's members and cuts."""
        shortest = self.budget.clock.ticks(self.config.rung) if self.config.rung else self.budget.interval
        return self.config.brackets(self.budget.horizon, shortest, self.preset.space)

    @cached_property
    def brackets(self) -> list[Bracket]:
        eta, longest = self.config.eta, self.budget.horizon
        return [
            [(longest // eta ** (cuts - rung), max(1, members // eta ** (rung + 1))) for rung in range(cuts + 1)]
            for members, cuts in self.sizes
        ]

    def founders(self) -> list[Add]:
        added, drawn = [], Members()
        for group, (count, _) in enumerate(self.sizes):
            sampler = RandomSampler(self.preset.space, self.random("sample", group), tried=self.tried)
            for params in sampler.ask(drawn, count):
                added.append(self.add(len(drawn), params, group=group))
                drawn.apply(added[-1])
        return added


METHOD = Hyperband
