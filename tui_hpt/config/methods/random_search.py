"""Settings of random search."""

from __future__ import annotations

from typing import Literal

from tui_hpt.config.methods.base import Search


class RandomConfig(Search):
    """Random search: PBT's population with no replacement."""

    module = "random_search"
    steering = (*Search.steering, "replace")
    name: Literal["random"] = "random"
