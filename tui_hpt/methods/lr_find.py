"""The learning-rate range test (Smith, 2017): raise the rate after each minibatch, until the loss diverges."""

import math
from collections import defaultdict
from typing import Any

from tui_hpt.analysis.range_test import Sweep
from tui_hpt.config.methods.lr_find import LrFindConfig
from tui_hpt.journal.events import Add, Decision, Retune
from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.methods.base import Method
from tui_hpt.methods.decisions import drop, drop_broken
from tui_hpt.work import Work


class LrFind(Method):
    """A member is a sweep, and its score is its last training loss."""

    config: LrFindConfig

    def __init__(self, *setting: Any) -> None:
        super().__init__(*setting)
        self._growth = self.config.growth(self.budget.horizon)
        self._steps = self.config.steps_to_end(self._growth)
        self._sweeps: dict[int, Sweep] = defaultdict(lambda: Sweep(self.config.smoothing))

    def founders(self) -> list[Add]:
        params = self.preset.space.complete({}) | {"lr": self.config.lr_start}
        return [self.add(repeat, params, repeat=repeat) for repeat in range(self.config.seeds)]

    def suggest(self, members: Members, free: int) -> list[Work]:
        return [member.work(member.last.step + 1) for member in self._going_on(members)]

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        decisions = drop_broken(members, results)
        for result in (result for result in results if not math.isnan(result.score)):
            if self._sweeps[result.member].diverges_with(result.score) and not members[result.member].dropped:
                decisions.append(drop(members[result.member], "diverged"))
        if decisions:
            return decisions
        at_step: dict[int, list[Member]] = {}
        for member in self._going_on(members):
            at_step.setdefault(member.last.step, []).append(member)
        for step, sweeps in at_step.items():
            rate = math.exp(math.log(self.config.lr_start) + step * math.log(self._growth))
            if step and (behind := [member.id for member in sweeps if member.params["lr"] != rate]):
                decisions.append(Retune(step, behind, {"lr": rate}, "sweep"))
        return decisions

    def remaining(self, members: Members) -> int:
        return sum(min(self.budget.limit, self._steps) - member.at for member in members.alive())

    def outcome(self, members: Members) -> str:
        if not self._sweeps:
            return "diverged"
        return "budget" if members.alive() else "swept"

    def _going_on(self, members: Members) -> list[Member]:
        end = min(self.budget.limit, self._steps)
        return [one for one in members.alive() if one.last.at < end and one.id not in members.busy]


METHOD = LrFind
