"""Settings of a comparison, and the cells that they make."""

from __future__ import annotations

import math
from typing import Literal

from pydantic import Field

from tui_hpt.config.base import MAX_MEMBERS, Refusal, Section
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.methods.base import MethodConfig, Ticks
from tui_hpt.config.methods.changes import Change, check_changes
from tui_hpt.config.setup import Setup
from tui_hpt.config.space import Space, identity


class Variant(Section):
    label: str = Field(min_length=1, max_length=200)
    """Its name in tables and charts."""
    params: Params = {}
    """Overrides `[params]`, and may bring choices of its own."""
    changes: list[Change] = []
    """New values along the way, as for `train`."""
    claimed: float | None = None
    """A score that it had elsewhere. The verdict says how much that was flattered."""


class CompareConfig(MethodConfig):
    """A grid of variants and choices, each cell repeated under several seeds."""

    module = "compare"
    probes = True
    name: Literal["compare"] = "compare"
    seeds: int = Field(5, gt=0, le=1000)
    """Trainings in each cell."""
    variants: list[Variant] = Field([], max_length=1000)
    """The rows of the grid. Each is crossed with every `choices` prior."""
    score_on: Literal["valid", "test"] = "valid"
    """`test` trains on the validation rows too and reports test scores. Only for reproducing a paper."""
    take: Literal["last", "best"] = "last"
    """Which of a training's scores counts."""

    @property
    def trains_on_valid(self) -> bool:
        return self.score_on == "test"

    def spaces(self, preset: Setup) -> list[Space]:
        spaces = []
        for index, variant in enumerate(self.variants):
            shared = preset.params
            if variant.params.keys() & {"hidden", "width", "depth"} and preset.kind == "mlp":
                other_form = ("width", "depth") if "hidden" in variant.params else ("hidden",)
                shared = {name: value for name, value in shared.items() if name not in other_form}
            where = f"method.variants.{index}.params"
            spaces.append(preset.space_of(shared | variant.params, where))
        return spaces or [preset.space]

    def check(self, preset: Setup) -> None:
        spaces = self.spaces(preset)
        labels = [variant.label for variant in self.variants]
        for index, space in enumerate(spaces):
            own = space.flat(self.variants[index].params) if self.variants else {}
            where = f"method.variants.{index}"
            if self.variants and labels[index] in labels[:index]:
                raise Refusal(f"{where}.label", "is used twice")
            check_changes(preset, space, self.variants[index].changes if self.variants else [], f"{where}.changes")
            for name in space.names:
                key = f"{where}.params.{name}" if name in own else f"params.{name}"
                if name in space.priors and not space.priors[name].options:
                    raise Refusal(key, "compare needs a grid: write choices([…]) or a constant")
                if name in own and (reason := space.idle(name)):
                    raise Refusal(key, f"would be ignored with {reason}")
        if not self.variants and not preset.space.priors:
            raise Refusal("method.variants", "the grid is empty: add variants, or a choices([…]) prior")
        cells = sum(math.prod(prior.size for prior in space.priors.values()) for space in spaces)
        if cells * self.seeds > MAX_MEMBERS:
            raise Refusal("method.seeds", f"the grid is over the limit of {MAX_MEMBERS:,} trainings")

    def lengths(self) -> dict[str, int | str | None]:
        return {
            f"variants.{index}.changes.{place}.at": change.at
            for index, variant in enumerate(self.variants)
            for place, change in enumerate(variant.changes)
        }

    def headcount(self, preset: Setup, ticks: Ticks) -> int:
        return len(self.cells(preset)) * self.seeds

    def cells(self, preset: Setup) -> list[tuple[str, Params, Params]]:
        """Each cell's variant label, its choices, and all its hyperparameters."""
        labels = [variant.label for variant in self.variants] or [""]
        return [
            (label, {name: params[name] for name in space.priors if name in params}, params)
            for label, space in zip(labels, self.spaces(preset), strict=True)
            for params in space.grid()
        ]

    def varied(self, preset: Setup) -> list[str]:
        values: dict[str, set[str]] = {}
        cells = [params for _, _, params in self.cells(preset)]
        for name in dict.fromkeys(name for params in cells for name in params):
            values[name] = {identity({name: params.get(name)}) for params in cells}
        changed = {
            name
            for variant, space in zip(self.variants, self.spaces(preset), strict=False)
            for change in variant.changes
            for name in space.flat(change.params)
        }
        return [name for name, seen in values.items() if len(seen) > 1 or name in changed]
