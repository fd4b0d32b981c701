"""Settings of random search."""

from __future__ import annotations

from typing import Literal

from tui_hpt.config.methods.base import PopulationConfig


class RandomConfig(PopulationConfig):
    """Random search: PBT's population with no replacement."""

    module = "random_search"
    finds_fronts = True
    steering = (*PopulationConfig.steering, "replace")
    name: Literal["random"] = "random"
