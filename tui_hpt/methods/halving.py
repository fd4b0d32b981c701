"""Successive halving: train all for a rung, stop the worse part, and go on with the rest."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tui_hpt.config.methods.halving import Bracket, HalvingConfig
from tui_hpt.journal.events import Decision, Rung
from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.methods.decisions import drop, drop_broken
from tui_hpt.methods.random_search import RandomSearch
from tui_hpt.work import Work


class _Stage(NamedTuple):
    """Where a bracket stands."""

    group: int
    alive: list[Member]
    start: int
    rungs: Bracket
    """Those that have not ended."""


class Halving(RandomSearch):
    """Members are grouped by bracket, of which plain halving has one. Its last survivors train to the budget."""

    config: HalvingConfig

    @cached_property
    def brackets(self) -> list[Bracket]:
        return [self.config.bracket(self.preset, self.budget.clock.ticks)]

    def suggest(self, members: Members, free: int) -> list[Work]:
        """A later bracket begins only where workers would otherwise stand idle."""
        work: list[Work] = []
        for stage in self._stages(members):
            goal = min(stage.rungs[0][0], self.budget.limit) if stage.rungs else self.budget.limit
            behind = [member for member in stage.alive if member.at < goal]
            if len(work) < free or any(member.at or member.id in members.busy for member in behind):
                work += [self.budget.work(member, goal) for member in behind if member.id not in members.busy]
        return work

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        if broken := drop_broken(members, results):
            return broken
        for stage in self._stages(members):
            if stage.rungs and all(member.at >= stage.rungs[0][0] for member in stage.alive):
                return self._cut(members, stage)
        return []

    def remaining(self, members: Members) -> int:
        return sum(self.budget.steps_through(stage.alive, stage.rungs) for stage in self._stages(members))

    def _stages(self, members: Members) -> Iterator[_Stage]:
        """Of the brackets that have members left."""
        alive: dict[int, list[Member]] = {}
        for member in members.alive():
            alive.setdefault(member.group, []).append(member)
        ended = {rung.group: rung.at for rung in members.rungs}
        for group in sorted(alive):
            start = ended.get(group, 0)
            yield _Stage(group, alive[group], start, [rung for rung in self.brackets[group] if rung[0] > start])

    def _cut(self, members: Members, stage: _Stage) -> list[Decision]:
        end, kept = stage.rungs[0]
        ranked = self.ranking.best_first(
            member for member in members.values() if member.group == stage.group and member.at > stage.start
        )
        alive = [member for member in ranked if not member.dropped]
        survivors, losers = alive[:kept], alive[kept:]
        step = max(member.last.step for member in survivors)
        scores = [member.last.score for member in ranked]
        rung = Rung(step, end, stage.group, [member.id for member in ranked], [*scores], len(survivors))
        line = self.ranking.merit(survivors[-1].last)
        margins = [None if member.last.shortfall else line - self.ranking.merit(member.last) for member in losers]
        return [rung, *(drop(member, "cut", margin) for member, margin in zip(losers, margins, strict=True))]


METHOD = Halving
