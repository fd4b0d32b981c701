"""The learning-rate range test (Smith, 2017): raise the rate after each minibatch, until the loss diverges."""

import math
from collections.abc import Mapping

from tui_hpt.analysis.range_test import has_diverged, smooth_next
from tui_hpt.config.methods.lr_find import LrFindConfig
from tui_hpt.errors import InputError
from tui_hpt.journal.events import Decision
from tui_hpt.methods.base import Member, Method, Plan, Scored

DEFAULT_STEPS = 300


class LrFind(Method):
    """A member is a sweep. Its score is its last training loss, and its window is [first, best, smoothed]."""

    @property
    def config(self) -> LrFindConfig:
        assert isinstance(self.preset.method, LrFindConfig)
        return self.preset.method

    @property
    def factor(self) -> float:
        config = self.config
        return config.factor or math.exp(self._reach / max(1, self.state.horizon - 1))

    @property
    def _reach(self) -> float:
        return math.log(self.config.lr_end) - math.log(self.config.lr_start)

    def _steps_to_end(self) -> int:
        return int(self._reach / math.log(self.factor) + 1e-6) + 1

    def default_budget(self) -> int:
        return self._steps_to_end() if self.config.factor else DEFAULT_STEPS

    def begin(self) -> list[Decision]:
        params = self.preset.space.complete({}) | {"lr": self.config.lr_start}
        return [self.add(params, repeat=repeat) for repeat in range(self.config.seeds)]

    def plan(self) -> Plan | None:
        self.interval, self.budget = 1, min(self.budget, self._steps_to_end())
        plan = super().plan()
        if plan:
            members = [self.state.members[number] for number in plan.targets]
            rate = math.exp(math.log(self.config.lr_start) + members[0].at * math.log(self.factor))
            if members[0].at and members[0].params["lr"] != rate:
                plan.decisions.append(self.retune(members, {"lr": rate}, "sweep"))
        return plan

    def value(self, score: Scored) -> float:
        if "loss" not in score.train and not score.error:
            raise InputError("The range test needs a loss: return the mean loss from the trainer's train()")
        return score.train.get("loss", math.nan)

    def observe(self, scores: Mapping[int, Scored]) -> list[Decision]:
        decisions = super().observe(scores)
        for member in map(self.state.members.__getitem__, scores):
            if member.alive:
                first, best, smoothed = member.window or [member.score] * 3
                smoothed = smooth_next(smoothed, member.score, member.at, self.config.smoothing)
                member.window = [first, min(best, smoothed), smoothed]
                if has_diverged(smoothed, best, first):
                    decisions.append(self.drop(member, "diverged"))
        return decisions

    def standing(self, member: Member) -> None:
        return None

    def outcome(self) -> str:
        if not any(member.window for member in self.state.members.values()):
            return "diverged"
        return "budget" if self.alive() else "swept"


METHOD = LrFind
