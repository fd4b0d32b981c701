"""A run's clock, which turns lengths into ticks and ticks into a member's steps."""

from collections.abc import Mapping
from random import Random
from typing import Any

from tui_hpt.config.base import span
from tui_hpt.config.hyperparameters import epoch_steps
from tui_hpt.config.preset import Preset


class Clock:
    """A tick is a step or, where members differ in batch size, an epoch."""

    def __init__(self, preset: Preset, rows: int | None) -> None:
        self._rows = rows or 1
        self._counts_epochs = preset.counts_epochs
        self.epoch = 1
        """Ticks in an epoch."""
        if rows and not preset.counts_epochs:
            # All members have one batch size then, but it may be written as a choice of one.
            self.epoch = epoch_steps(preset.method.spaces(preset)[0].draw(Random(0)), rows)

    def ticks(self, length: int | str) -> int:
        amount, in_epochs = span(length)
        return max(1, round(amount * self.epoch)) if in_epochs else int(amount)

    def limit(self, preset: Preset) -> int:
        """The most that a member trains for."""
        budget = preset.train.budget
        return self.ticks(budget) if budget else preset.method.default_budget(preset, self.ticks)

    def steps(self, ticks: int, params: Mapping[str, Any]) -> int:
        return ticks * epoch_steps(params, self._rows) if self._counts_epochs else ticks
