"""What a method asks for and a backend does: training a member from one evaluation to its next."""

from typing import Any

from msgspec import Struct

StateId = tuple[int, int]
"""Names a member's weights, optimizer state and workdir: the member, and the batch that trained them."""


class Work(Struct, gc=False):
    member: int
    params: dict[str, Any]
    seed: int
    data_seed: int
    start_from: StateId | None
    """The member's own last state or, for a copy, its donor's. None starts from the seed."""
    step: int
    """The step of that state."""
    until: int
    """The step at which the member is scored."""


class Score(Struct, gc=False):
    member: int
    step: int
    train: dict[str, float] = {}
    valid: dict[str, float] = {}
    error: str | None = None
    """Why the member has failed, in place of any scores."""
    ended: bool = False
    """The member says that its training is complete."""
