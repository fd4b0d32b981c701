"""Settings of the learning-rate range test."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any, Literal

from pydantic import Field

from tui_hpt.config.base import Refusal
from tui_hpt.config.methods.base import PATIENCE, MethodConfig, Ticks, refuse_patience, refuse_priors
from tui_hpt.config.setup import Setup

SWEEP_STEPS = 300


class LrFindConfig(MethodConfig):
    """The learning-rate range test: raise the rate after each minibatch and watch the loss."""

    module = "lr_find"
    takes_requirements = False
    retunes, ranks = True, False
    name: Literal["lr-find"] = "lr-find"
    lr_start: float = Field(1e-5, gt=0)
    """The first rate."""
    lr_end: float = Field(10.0, gt=0)
    """The sweep ends here, if the loss has not diverged and the budget has not run out."""
    factor: float | None = Field(None, gt=1)
    """Multiplies the rate after each step. By default it reaches `lr_end` at the budget, or in 300 steps."""
    seeds: int = Field(5, gt=0, le=1000)
    """Sweeps, each from its own weights and data order."""
    smoothing: float = Field(0.98, ge=0, lt=1)
    """Decay of the moving average of the loss."""

    def check(self, preset: Setup) -> None:
        if self.lr_start >= self.lr_end:
            raise Refusal("method.lr_start", f"should be below lr_end, which is {self.lr_end:g}")
        if "lr" in preset.params:
            raise Refusal("params.lr", "the range test sets the rate itself, from method.lr_start")
        if preset.kind != "trainer" and preset.params.get("schedule", "constant") != "constant":
            raise Refusal("params.schedule", "the range test sets the rate itself")
        if "lr" not in preset.mutable:
            raise Refusal("code.mutable", "should list lr, which the range test changes at every step")
        refuse_priors(preset, "the range test sweeps one configuration. Give it a value")
        refuse_patience(preset, "the range test stops when the loss diverges")

    def growth(self, budget: int) -> float:
        """What multiplies the rate after each step, in a run that starts with this budget."""
        return self.factor or math.exp(self._reach / max(1, budget - 1))

    def steps_to_end(self, growth: float) -> int:
        return int(self._reach / math.log(growth) + 1e-6) + 1

    @property
    def _reach(self) -> float:
        return math.log(self.lr_end) - math.log(self.lr_start)

    def default_budget(self, preset: Setup, ticks: Ticks) -> int:
        return self.steps_to_end(self.factor) if self.factor else SWEEP_STEPS

    def interval(self, preset: Setup, ticks: Ticks, budget: int) -> int:
        return 1

    def varied(self, preset: Setup) -> list[str]:
        return ["lr"]

    def headcount(self, preset: Setup, ticks: Ticks) -> int:
        return self.seeds

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        return (*PATIENCE, "train.eval_every", "train.eval_train", "params.lr", "params.schedule")
