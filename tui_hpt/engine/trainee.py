"""What a block needs to know of a member that it trains."""

from dataclasses import dataclass
from typing import Any

from tui_hpt.config.hyperparameters import Params
from tui_hpt.work import StateId

State = dict[str, Any]
"""All that a member has learnt: CPU tensors and plain data, sharing no memory with a live member."""


@dataclass
class Trainee:
    id: int
    params: Params
    seed: int
    data_seed: int
    step: int = 0
    holds: StateId | None = None
    """The state that it has or, while it trains, is making."""
    workdir: str = ""
    """The name of a trainer's folder, where that is not the member's own."""
