"""Settings of population based training."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from tui_hpt.config.base import DEFAULT_STEPS, Refusal
from tui_hpt.config.methods.base import PopulationConfig, Ticks
from tui_hpt.config.nesting import dotted
from tui_hpt.config.setup import Setup
from tui_hpt.errors import suggest

USUAL_WINDOW = 10
SHORTEST_WINDOW = 3
"""With fewer scores, Welch's test would let even a hundredfold gap pass as chance."""


class Rule(NamedTuple):
    """Who is replaced. The fields are the settings of the same names."""

    exploit: str
    window: int
    grace: int


class PbtConfig(PopulationConfig):
    """Population based training: weak members are replaced by perturbed copies of strong ones."""

    module = "pbt"
    retunes = pauses = True
    steering = (*PopulationConfig.steering, "replace", "protect", "unprotect")
    name: Literal["pbt"] = "pbt"
    exploit: Literal["welch", "truncation", "tournament"] = "welch"
    """Who is replaced, and by whom."""
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """Welch: how sure the test must be that the donor is better."""
    window: int | None = Field(None, ge=2, le=10_000)
    """Welch: how many recent scores are compared. By default 10, or half of the evaluations if that is fewer."""
    fraction: float = Field(0.2, gt=0, le=0.5)
    """Truncation: the worst share copies from the best share, at least one member each."""
    explore: Literal["noise", "multiply", "resample"] = "noise"
    """How a copy's values change: normal noise, one of `factors`, or a fresh draw from the prior."""
    noise: Annotated[dict[str, Annotated[float, Field(ge=0)]], BeforeValidator(dotted)] = {}
    """Deviation of the noise in raw units (log10 for `loguniform`), such as `{ lr = 0.5 }`."""
    noise_share: float = Field(0.1, ge=0)
    """Deviation for names not in `noise`, as a share of the prior's width."""
    factors: list[Annotated[float, Field(gt=0)]] = Field([0.8, 1.2], min_length=1)
    """What `multiply` chooses from."""
    resample: float = Field(0.0, ge=0, le=1)
    """Chance that a value is drawn from its prior in place of noise or a factor."""
    spacing: float = Field(0.0, ge=0, le=0.5)
    """The share of the remaining budget that passes between two comparisons; 0 compares at every evaluation."""
    grace: int | None = Field(None, ge=0, le=10_000)
    """How many times a copy is scored before it can lose again. By default one `window` for Welch, and otherwise 0."""
    restart_after: int = Field(0, ge=0, le=10_000)
    """After this many evaluations with no better score, the worse half goes back to early values; 0 turns that off."""
    asynchronous: bool = False
    """No member waits for another, which suits workers or members of uneven speed. Runs then do not repeat exactly."""

    @property
    def copies_busy_members(self) -> bool:
        return self.asynchronous

    def check(self, preset: Setup) -> None:
        if self.population < 2:
            raise Refusal("method.population", "PBT needs at least 2 members")
        if preset.kind == "trainer" and not preset.code.mutable:
            reason = "PBT needs the names that train() applies on each call, or it would report values never used"
            raise Refusal("code.mutable", f"is missing: {reason}")
        super().check(preset)
        perturbed = [name for name in preset.space.priors if name in preset.mutable]
        for name in preset.activity.texts.keys() - preset.mutable:
            if moving := [parent for parent in preset.activity.ancestors(name) if parent in perturbed]:
                reason = f"depends on {moving[0]}, which PBT changes in training, but {name} itself cannot change"
                raise Refusal(f"when.{name}", reason)
        for name in self.noise:
            if name not in perturbed:
                reason = "cannot change while a member trains" if name in preset.space.priors else "has no prior"
                raise Refusal(f"method.noise.{name}", f"{reason}. {suggest(name, perturbed)}")

    def interval(self, preset: Setup, ticks: Ticks, budget: int) -> int:
        usual = super().interval(preset, ticks, budget)
        return usual if preset.train.eval_every or usual < budget else max(1, budget // USUAL_WINDOW)

    def rule(self, evaluations: int) -> Rule:
        """Fill in the defaults that depend on how many evaluations the run has."""
        window = self.window or min(USUAL_WINDOW, evaluations // 2)
        too_short = self.exploit == "welch" and not self.window and window < SHORTEST_WINDOW
        exploit = "truncation" if too_short else self.exploit
        usual_grace = window if exploit == "welch" else 0
        return Rule(exploit, window, usual_grace if self.grace is None else self.grace)

    def check_budget(self, preset: Setup, ticks: Ticks) -> None:
        budget = ticks(preset.train.budget or DEFAULT_STEPS)
        evaluations = math.ceil(budget / self.interval(preset, ticks, budget))
        cure = "Raise the budget, or lower train.eval_every"
        if evaluations < 2 and (preset.train.eval_every or preset.counts_epochs):  # A single step is a smoke test.
            raise Refusal("train.eval_every", f"members are scored only at the end, so none would be replaced. {cure}")
        if self.exploit == "welch" and self.window and self.window >= evaluations:
            reason = f"is {self.window}, but the run has {evaluations} evaluations, so no member would be replaced"
            raise Refusal("method.window", f"{reason}. {cure}, or remove this setting")

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        exploit, explore = (table.get(key, cls.model_fields[key].default) for key in ("exploit", "explore"))
        used = {"confidence": exploit == "welch", "window": exploit == "welch", "fraction": exploit == "truncation"}
        used |= {"noise": explore == "noise", "noise_share": explore == "noise", "factors": explore == "multiply"}
        return [f"method.{key}" for key, matters in (used | {"resample": explore != "resample"}).items() if not matters]
