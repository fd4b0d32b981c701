"""Settings of Hyperband, and the brackets that they make."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Literal

from pydantic import Field

from tui_hpt.config.base import MAX_MEMBERS, Length, Refusal, span
from tui_hpt.config.methods.base import PATIENCE, MethodConfig, PopulationConfig, Ticks, refuse_patience
from tui_hpt.config.setup import Setup
from tui_hpt.config.space import Space


class HyperbandConfig(MethodConfig):
    """Hyperband: brackets of halving, from many short trials to a few long ones."""

    module = "hyperband"
    pauses = True
    steering = PopulationConfig.steering
    name: Literal["hyperband"] = "hyperband"
    eta: int = Field(3, ge=2, le=1000)
    """One member in `eta` survives each rung."""
    rung: Length | None = None
    """The shortest trial; `train.eval_every` by default. The longest is the budget under `[train]`."""

    def check(self, preset: Setup) -> None:
        if not preset.train.budget:
            raise Refusal("train.steps", "Hyperband needs steps or epochs: the length of its longest trial")
        refuse_patience(preset, "Hyperband stops members by rank")
        longest, shortest = span(preset.train.budget), span(self.rung or preset.interval)
        if longest.in_epochs == shortest.in_epochs:  # Otherwise the rows decide, at the start.
            self.brackets(longest.amount, shortest.amount, preset.space)

    def lengths(self) -> dict[str, int | str | None]:
        return {"rung": self.rung}

    def headcount(self, preset: Setup, ticks: Ticks) -> int:
        lengths = ticks(preset.train.budget or 1), ticks(self.rung or preset.interval)
        return sum(members for members, _ in self.brackets(*lengths, preset.space))

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        return PATIENCE

    def brackets(self, longest: float, shortest: float, space: Space) -> list[tuple[int, int]]:
        """Each bracket's members and cuts, by integer arithmetic: log(243) / log(3) is below 5 in floats."""
        if shortest > longest:
            raise Refusal("method.rung", "the shortest trial is longer than the budget")
        most = 0
        while shortest * self.eta ** (most + 1) <= longest:
            most += 1
        brackets = [(-(-(most + 1) * self.eta**cuts // (cuts + 1)), cuts) for cuts in range(most, -1, -1)]
        if (total := sum(members for members, _ in brackets)) > MAX_MEMBERS:
            raise Refusal("method.rung", f"makes {total:,} members, over the limit of {MAX_MEMBERS:,}")
        if space.priors and brackets[0][0] > (size := space.size()):
            reason = f"the first bracket has {brackets[0][0]:,} members, but the space holds only {size:,}"
            raise Refusal("method.rung", reason)
        return brackets
