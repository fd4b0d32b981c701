"""Hyperband (Li et al., 2018): halving's brackets, from many short trials to a few long ones."""

from functools import cached_property

from tui_hpt.config.base import Refusal
from tui_hpt.config.methods.hyperband import HyperbandConfig
from tui_hpt.errors import InputError
from tui_hpt.journal.events import Decision
from tui_hpt.methods.halving import Bracket, Halving


class Hyperband(Halving):
    @property
    def config(self) -> HyperbandConfig:
        assert isinstance(self.preset.method, HyperbandConfig)
        return self.preset.method

    @cached_property
    def sizes(self) -> list[tuple[int, int]]:
        shortest = self.clock.ticks(self.config.rung) if self.config.rung else self.interval
        try:
            return self.config.brackets(self.state.horizon, shortest, self.preset.space)
        except Refusal as refusal:
            raise InputError(f"{refusal.key}: {refusal}") from None

    @cached_property
    def brackets(self) -> list[Bracket]:
        eta, longest = self.config.eta, self.state.horizon
        return [
            [(longest // eta ** (cuts - rung), max(1, members // eta ** (rung + 1))) for rung in range(cuts + 1)]
            for members, cuts in self.sizes
        ]

    def begin(self) -> list[Decision]:
        added: list[Decision] = []
        for group, (count, _) in enumerate(self.sizes):
            tried = [*self.setting.tried, *(member.params for member in self.state.members.values())]
            drawn = self.preset.space.sample(self.random("sample", group), count, tried=tried)
            added += [self.add(params, group=group) for params in drawn]
        return added


METHOD = Hyperband
