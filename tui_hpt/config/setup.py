"""What a method's settings may ask of the preset that they are part of."""

from typing import Protocol

from tui_hpt.config.activity import Activity
from tui_hpt.config.code import Code
from tui_hpt.config.hyperparameters import Kind, Params
from tui_hpt.config.sections import Train
from tui_hpt.config.space import Space


class Setup(Protocol):
    """The part of `Preset` that a method's settings may read."""

    @property
    def code(self) -> Code:
        """The `[code]` section."""

    @property
    def params(self) -> Params:
        """The `[params]` section: each hyperparameter's value or prior."""

    @property
    def train(self) -> Train:
        """The `[train]` section."""

    @property
    def kind(self) -> Kind:
        """What trains a member: the built-in MLP, or which kind of the user's code."""

    @property
    def space(self) -> Space:
        """The search space that `[params]` makes."""

    @property
    def activity(self) -> Activity:
        """The conditions of `[when]`, which say when a hyperparameter applies."""

    @property
    def mutable(self) -> frozenset[str]:
        """The names that may change while a member trains."""

    @property
    def can_pause(self) -> bool:
        """Whether members have states, so that they can be paused and copied."""

    @property
    def counts_epochs(self) -> bool:
        """Whether members differ in batch size, and so meet at the ends of epochs and not at equal steps."""

    @property
    def interval(self) -> int | str:
        """How often members are scored, unless the method has a default of its own."""

    def space_of(self, table: Params, where: str = "params") -> Space:
        """The space that another table of hyperparameters makes. `where` names that table in errors."""

    def nest(self, params: Params) -> Params:
        """A member's values in the shape that `[params]` has, with dotted names back in their tables."""
