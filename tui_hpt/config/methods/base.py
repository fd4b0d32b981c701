"""What the settings of all methods share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar

from pydantic import Field

from tui_hpt.config.base import DEFAULT_STEPS, MAX_MEMBERS, UNTIL_IT_ENDS, Refusal, Section
from tui_hpt.config.data import Reference
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.setup import Setup
from tui_hpt.config.space import Space
from tui_hpt.errors import suggest

Ticks = Callable[[int | str], int]
PATIENCE = ("train.patience", "train.min_delta")


class MethodConfig(Section):
    """A method's code is `tui_hpt.methods.<module>` and its view is `tui_hpt.views.<module>`."""

    module: ClassVar[str]
    steering: ClassVar[tuple[str, ...]] = ("budget",)
    """The acts of steering that it takes."""
    retunes: ClassVar[bool] = False
    """It changes a member's values while that trains."""
    ranks: ClassVar[bool] = True
    """It scores members on validation."""
    probes: ClassVar[bool] = False
    """It reports effective learning rates and the time for an epoch."""
    pauses: ClassVar[bool] = False
    """Its members wait for each other, and go on from their states."""
    finds_fronts: ClassVar[bool] = False
    """It takes several objectives."""
    takes_requirements: ClassVar[bool] = True
    recruits: ClassVar[bool] = False
    """It adds members as the run goes on."""
    name: str
    code: Reference | None = None
    """`"mine.py:Method"`, your own subclass of this method."""

    def files(self) -> list[str]:
        """The user's code that the runner itself loads, each as `file.py:name`."""
        return [self.code] if self.code else []

    @property
    def trains_on_valid(self) -> bool:
        """The validation rows join the training split, and the test split takes their place."""
        return False

    @property
    def copies_busy_members(self) -> bool:
        """It may copy a member's last scored state while that member trains on."""
        return False

    def check(self, preset: Setup) -> None:
        """Refuse what cannot work with the rest of the preset."""

    def check_budget(self, preset: Setup, ticks: Ticks) -> None:
        """Refuse to start a run whose budget is too short for the method to act."""

    def default_budget(self, preset: Setup, ticks: Ticks) -> int:
        """The ticks that a member trains for where the preset gives no budget."""
        return DEFAULT_STEPS if preset.can_pause else UNTIL_IT_ENDS

    def interval(self, preset: Setup, ticks: Ticks, budget: int) -> int:
        """The ticks between evaluations in a run that starts with this budget."""
        return ticks(preset.interval if preset.train.eval_every or not preset.counts_epochs else "1 epoch")

    def spaces(self, preset: Setup) -> list[Space]:
        """Every space that members come from."""
        return [preset.space]

    def lengths(self) -> dict[str, int | str | None]:
        """This table's lengths, by key."""
        return {}

    def varied(self, preset: Setup) -> list[str]:
        """The hyperparameters that differ between members or over time."""
        return list(preset.space.priors)

    def headcount(self, preset: Setup, ticks: Ticks) -> int:
        """How many members a run has."""
        return 1

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        """The keys that make no difference with this table, which has not been checked. The editor hides them."""
        return ()


class PopulationConfig(MethodConfig):
    steering: ClassVar[tuple[str, ...]] = ("budget", "retune", "drop")
    population: int = Field(16, gt=0, le=MAX_MEMBERS)
    """How many members there are."""
    start: list[Params] = Field([], max_length=MAX_MEMBERS)
    """Fixed values for the first members, such as `[{ lr = 0.1 }]`."""

    def check(self, preset: Setup) -> None:
        if len(self.start) > self.population:
            raise Refusal("method.start", f"lists more members than the population's {self.population}")
        check_start(self.start, preset.space)
        self.check_size(preset.space)

    def headcount(self, preset: Setup, ticks: Ticks) -> int:
        return self.population

    def check_size(self, space: Space) -> None:
        # Without any prior, the members are repeats from different first weights.
        if space.priors and self.population > (size := space.size()):
            raise Refusal("method.population", f"is {self.population}, but the space holds only {size:,}")


def check_start(start: list[Params], space: Space) -> None:
    for index, values in enumerate(start):
        for name, value in space.flat(values).items():
            key = f"method.start.{index}.{name}"
            if name not in space.priors:
                raise Refusal(key, f"has no prior under [params]. {suggest(name, space.priors)}")
            try:
                space.typed(name, value)
            except ValueError as error:
                raise Refusal(key, str(error)) from None
        for name in (fixed := space.all_typed(values)):
            if not space.can_be_active(name, fixed):
                reason = f"would be ignored: it is used only when {space.activity.texts[name]}"
                raise Refusal(f"method.start.{index}.{name}", reason)


def refuse_priors(preset: Setup, reason: str) -> None:
    if priors := preset.space.priors:
        raise Refusal(f"params.{next(iter(priors))}", reason)


def refuse_patience(preset: Setup, reason: str) -> None:
    if preset.train.patience:
        raise Refusal("train.patience", f"would be ignored: {reason}")
