"""Asynchronous successive halving (Li et al., 2020), which stops a member at a rung unless it is among the best."""

import bisect
from collections import defaultdict
from typing import Any

from tui_hpt.config.methods.search import SearchConfig
from tui_hpt.journal.events import Add, Decision, Promote
from tui_hpt.journal.members import Members, Result
from tui_hpt.methods.base import Method
from tui_hpt.methods.decisions import drop, drop_broken
from tui_hpt.methods.samplers import RandomSampler
from tui_hpt.work import Work

ETA = 3


class Search(Method):
    config: SearchConfig

    def __init__(self, *setting: Any) -> None:
        super().__init__(*setting)
        self._rungs: dict[int, list[tuple[float, ...]]] = defaultdict(list)
        self._steps: dict[int, int] = {}

    def founders(self) -> list[Add]:
        return []

    def suggest(self, members: Members, free: int) -> list[Work]:
        idle = (one for one in members.alive() if one.id not in members.busy and not self.budget.is_done(one))
        return [self.budget.work(member) for member in idle if member.at < member.goal or member.row < 0]

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        for result in results:
            self._steps[result.member] = result.step
            bisect.insort(self._rungs[result.at], self.ranking.key(result))
        decisions = drop_broken(members, results)
        for member in members.alive() if not decisions else ():
            if member.row >= 0 and member.at >= member.goal and not self.budget.is_done(member):
                rung = self._rungs[member.at]
                better = len(rung) - bisect.bisect_right(rung, self.ranking.key(member.last))
                is_kept = better * ETA < len(rung)
                decisions.append(Promote([member.id], member.at * ETA) if is_kept else drop(member, "cut"))
        return decisions

    def recruit(self, members: Members, free: int) -> list[Decision]:
        count = min(free * members.stack, self.config.headcount(self.preset, self.budget.clock.ticks) - len(members))
        if count <= 0 or (self.config.member_steps and sum(self._steps.values()) >= self.config.member_steps):
            return []
        sampler = RandomSampler(self.preset.space, self.random("sample", len(members)), self.config.start)
        return [self.add(member, params) for member, params in enumerate(sampler.ask(members, count), len(members))]

    def outcome(self, members: Members) -> str:
        return "diverged" if all(member.diverged for member in members.values()) else "budget"
