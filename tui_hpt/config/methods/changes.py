"""Changes of a member's values along the way, as a preset lists them."""

from __future__ import annotations

from tui_hpt.config.base import Length, Refusal, Section
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.setup import Setup
from tui_hpt.config.space import Space


class Change(Section):
    at: Length
    """When the values change."""
    params: Params
    """The new values."""


def check_changes(preset: Setup, space: Space, changes: list[Change], key: str) -> None:
    """`key` is where the list stands in the preset."""
    for index, change in enumerate(changes):
        where, values = f"{key}.{index}.params", space.flat(change.params)
        changed = preset.space_of(preset.nest(space.table | values), where)
        for name in values:
            if name not in preset.mutable or name in changed.priors or changed.idle(name):
                raise Refusal(f"{where}.{name}", "should be a constant that can change while a member trains")
