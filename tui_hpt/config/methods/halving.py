"""Settings of successive halving."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Literal

from pydantic import Field

from tui_hpt.config.base import Length, Refusal
from tui_hpt.config.methods.base import PATIENCE, PopulationConfig, Ticks, refuse_patience
from tui_hpt.config.setup import Setup

Bracket = list[tuple[int, int]]
"""Where each rung ends, and how many members it lets through."""


class HalvingConfig(PopulationConfig):
    """Successive halving: train all, stop the worse part, go on with the rest."""

    module = "halving"
    pauses = True
    name: Literal["halving"] = "halving"
    eta: int = Field(2, ge=2, le=1000)
    """One member in `eta` survives each rung."""
    rung: Length | None = None
    """Length of the first rung; `train.eval_every` by default."""
    grow: bool = False
    """Each rung ends `eta` times as late as the one before. Otherwise rungs are of equal length."""

    def check(self, preset: Setup) -> None:
        if self.population < 2:
            raise Refusal("method.population", "halving needs at least 2 members")
        super().check(preset)
        refuse_patience(preset, "halving stops members by rank")

    def bracket(self, preset: Setup, ticks: Ticks) -> Bracket:
        length = ticks(self.rung) if self.rung else self.interval(preset, ticks, 0)
        bracket: Bracket = []
        members = self.population
        while members > 1:
            members = max(1, members // self.eta)
            bracket.append((length * (self.eta ** len(bracket) if self.grow else len(bracket) + 1), members))
        return bracket

    def default_budget(self, preset: Setup, ticks: Ticks) -> int:
        return self.bracket(preset, ticks)[-1][0]

    def check_budget(self, preset: Setup, ticks: Ticks) -> None:
        if preset.train.budget and ticks(preset.train.budget) < ticks(self.rung or preset.interval):
            raise Refusal("method.rung", "the first rung is longer than the budget, so no member would be stopped")

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        return PATIENCE

    def lengths(self) -> dict[str, int | str | None]:
        return {"rung": self.rung}
