"""A whole preset, and the rules that span its tables."""

from functools import cached_property
from typing import Any, Self

from pydantic import Field, model_validator

from tui_hpt.config.base import Refusal, Section, span
from tui_hpt.config.hyperparameters import TUNABLE, Kind, Params
from tui_hpt.config.methods import AnyMethod, TrainConfig
from tui_hpt.config.sections import (
    BUILT_IN_METRICS,
    MAXIMIZED,
    Checkpoint,
    Compute,
    Data,
    Device,
    Train,
)
from tui_hpt.config.space import Space
from tui_hpt.errors import suggest

MAX_PARAMS = 500


class Preset(Section):
    description: str = ""
    """One line, shown in lists."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the sampled values, first weights, data order and the method's draws."""
    device: Device = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    data: Data = Field(default_factory=Data)
    params: Params = Field({}, max_length=MAX_PARAMS)
    train: Train = Field(default_factory=Train)
    method: AnyMethod = Field(default_factory=TrainConfig, discriminator="name")
    checkpoint: Checkpoint = Field(default_factory=Checkpoint)
    compute: Compute = Field(default_factory=Compute)

    @property
    def kind(self) -> Kind:
        return "mlp"

    @cached_property
    def space(self) -> Space:
        return Space(self.params, self.kind)

    @cached_property
    def varied(self) -> list[str]:
        return self.method.varied(self)

    @cached_property
    def mutable(self) -> frozenset[str]:
        """The names that may change while a member trains."""
        return TUNABLE | {"dropout"}

    @property
    def counts_epochs(self) -> bool:
        """Members differ in batch size, so they meet at the ends of epochs and not at equal steps."""
        return self.kind != "trainer" and "batch_size" in self.varied

    def maximizes(self, metric: str) -> bool:
        return self.train.direction == "max" if self.train.direction else metric in MAXIMIZED

    def stored(self) -> dict[str, Any]:
        """Plain data with every default spelled out, so that a later default cannot change a stored run."""
        return self.model_dump(mode="json", exclude_none=True)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.data.source:
            raise Refusal("data.source", 'is missing. Name a data set, such as source = "digits" under [data]')
        names = self.space.names
        spaces = self.method.spaces(self)
        for name in names:
            reasons = [space.idle(name) for space in spaces]
            if all(reasons):
                raise Refusal(f"params.{name}", f"would be ignored with {reasons[0]}")
        self.method.check(self)
        self._check_metric()
        self._check_lengths()
        return self

    def _check_metric(self) -> None:
        metric, direction = self.train.metric, self.train.direction
        if metric and metric not in self.data.metrics:
            raise Refusal("train.metric", f"this data has no '{metric}'. {suggest(metric, self.data.metrics)}")
        if direction and not metric:
            raise Refusal("train.direction", "needs train.metric")
        built_in = metric in BUILT_IN_METRICS
        if direction and built_in and (direction == "max") != (metric in MAXIMIZED):
            raise Refusal("train.direction", f"'{direction}' would choose the worst {metric}")

    def _check_lengths(self) -> None:
        lengths = {
            "train.epochs" if self.train.epochs else "train.steps": self.train.budget,
            "train.eval_every": self.train.eval_every,
            "train.patience": self.train.patience,
        } | {f"method.{key}": length for key, length in self.method.lengths().items()}
        if not self.counts_epochs:
            return
        reason = "batch_size is searched, so lengths must be whole epochs, or large batches would see more data"
        if not self.train.budget:
            raise Refusal("train.epochs", f"is missing: {reason}")
        for key, length in lengths.items():
            if length and not (span(length).in_epochs and span(length).amount.is_integer()):
                raise Refusal(key, reason)
