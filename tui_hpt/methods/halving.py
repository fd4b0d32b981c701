"""Successive halving: train all for a rung, stop the worse part, and go on with the rest."""

from functools import cached_property

from tui_hpt.config.methods.halving import HalvingConfig
from tui_hpt.journal.events import Decision, Rung
from tui_hpt.methods.base import Member, Plan
from tui_hpt.methods.random_search import RandomSearch

Bracket = list[tuple[int, int]]
"""Where each rung ends, and how many members it lets through."""


class Halving(RandomSearch):
    """Members are grouped by bracket, of which plain halving has one. Its last survivors train to the budget."""

    @cached_property
    def brackets(self) -> list[Bracket]:
        config = self.preset.method
        assert isinstance(config, HalvingConfig)
        length = self.clock.ticks(config.rung) if config.rung else self.interval
        bracket: Bracket = []
        members = config.population
        while members > 1:
            members = max(1, members // config.eta)
            bracket.append((length * (config.eta ** len(bracket) if config.grow else len(bracket) + 1), members))
        return [bracket]

    def default_budget(self) -> int:
        return self.brackets[0][-1][0]

    def plan(self) -> Plan | None:
        alive = self.alive()
        for group, bracket in enumerate(self.brackets):
            members = [member for member in alive if member.group == group]
            passed = int(self.state.numbers.get(f"rungs {group}", 0))
            end, kept = bracket[passed] if passed < len(bracket) else (self.budget, None)
            goal = min(end, self.budget)
            if any(member.at < goal for member in members):
                # A wave finishes the rung before the next is loaded.
                waves = ([member for member in wave if member.at < goal] for wave in self.waves(members))
                return self.advance(next(filter(None, waves)), goal)
            if members and kept and goal == end:
                self.state.numbers[f"rungs {group}"] = passed + 1
                return Plan(self._cut(group, end, kept))
        return None

    def _cut(self, group: int, end: int, kept: int) -> list[Decision]:
        start = max([at for at, _ in self.brackets[group] if at < end], default=0)
        ranked = self.ranked(one for one in self.state.members.values() if one.group == group and one.at > start)
        survivors = [member for member in ranked if member.alive][:kept]
        step = max(self.steps(member) for member in survivors)
        rung = Rung(step, end, group, [one.id for one in ranked], [one.score for one in ranked], len(survivors))
        line = self.merit(survivors[-1])
        losers = [member for member in ranked if member.alive][kept:]
        return [rung, *(self.drop(member, "cut", line - self.merit(member)) for member in losers)]

    def standing(self, member: Member) -> list[float] | None:
        """The latest rung first: an early loser's score never beats a finalist's."""
        ends = [end for end, _ in self.brackets[member.group]]
        if member.at > ends[-1]:
            return [ends[-1], self.merit(member), -member.loss]
        return [member.at, self.merit(member), -member.loss]

    def remaining(self) -> int:
        total = 0.0
        alive = self.alive()
        for group, bracket in enumerate(self.brackets):
            members = [member for member in alive if member.group == group]
            count, start = len(members), 0
            for end, kept in [*bracket[int(self.state.numbers.get(f"rungs {group}", 0)) :], (self.budget, 0)]:
                end = min(end, self.budget)
                steps = [self.steps(member, max(0, end - max(start, member.at))) for member in members]
                total += count * sum(steps) / max(1, len(steps))
                count, start = min(count, kept), end
        return round(total)


METHOD = Halving
