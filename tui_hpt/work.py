"""What a method asks for and a backend does: training a member from one evaluation to its next."""

from typing import Any, ClassVar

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


class Confusion(Struct):
    """Amounts are rows, or their weights. Classes go by their place in `classes`."""

    classes: list[str]
    actual: list[float]
    predicted: list[float]
    right: list[float]
    mistakes: list[tuple[int, int, float]]
    """The actual class, the predicted one and the amount, for the commonest first."""


class Residuals(Struct):
    """Actual minus predicted, in the target's units."""

    LEVELS: ClassVar = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
    target: str
    mean: float
    rmse: float
    quantiles: list[float]
    """At each of `LEVELS`."""
    points: list[tuple[float, float]]
    """A sample of the predictions, each with its residual."""


class Fit(Struct, omit_defaults=True):
    """Where the winner is right and wrong, on the test split or else on validation."""

    split: str
    rows: int
    confusion: Confusion | None = None
    residuals: list[Residuals] = []


class Tested(Struct):
    scores: dict[str, float] | None = None
    """None if there is no test split."""
    fit: Fit | None = None
