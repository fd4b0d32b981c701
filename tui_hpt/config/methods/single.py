"""Settings of one training."""

from __future__ import annotations

from typing import Literal

from tui_hpt.config.methods.base import MethodConfig, refuse_priors
from tui_hpt.config.methods.changes import Change, check_changes
from tui_hpt.config.setup import Setup


class TrainConfig(MethodConfig):
    """One configuration, with early stopping and the test score of its best weights."""

    module = "single"
    retunes = True
    steering = ("budget", "retune")
    name: Literal["train"] = "train"
    changes: list[Change] = []
    """New values along the way, such as the schedule that PBT found."""

    def check(self, preset: Setup) -> None:
        refuse_priors(preset, "train runs one configuration. Give it a value, or use a searching method")
        check_changes(preset, preset.space, self.changes, "method.changes")

    def lengths(self) -> dict[str, int | str | None]:
        return {f"changes.{index}.at": change.at for index, change in enumerate(self.changes)}

    def varied(self, preset: Setup) -> list[str]:
        return list(dict.fromkeys(name for change in self.changes for name in preset.space.flat(change.params)))
