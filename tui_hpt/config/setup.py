"""What a method's settings may ask of the preset that they are part of."""

from typing import Protocol

from tui_hpt.config.activity import Activity
from tui_hpt.config.code import Code
from tui_hpt.config.hyperparameters import Kind, Params
from tui_hpt.config.sections import Train
from tui_hpt.config.space import Space


class Setup(Protocol):
    """`Preset` has all of these, and says what each means."""

    @property
    def code(self) -> Code: ...

    @property
    def params(self) -> Params: ...

    @property
    def train(self) -> Train: ...

    @property
    def kind(self) -> Kind: ...

    @property
    def space(self) -> Space: ...

    @property
    def activity(self) -> Activity: ...

    @property
    def mutable(self) -> frozenset[str]: ...

    @property
    def can_pause(self) -> bool: ...

    @property
    def counts_epochs(self) -> bool: ...

    @property
    def interval(self) -> int | str: ...

    def space_of(self, table: Params, where: str = "params") -> Space: ...

    def nest(self, params: Params) -> Params: ...
