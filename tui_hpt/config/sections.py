"""The tables of a preset, other than `[params]` and `[method]`."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tui_hpt.config.base import MAX_MEMBERS, MAX_STEPS, Duration, Length, LengthOrZero, Refusal, Section
from tui_hpt.config.goals import Directions, Metrics, Requirement, Requirements, parse_requirement


def _device(value: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", value):
        raise ValueError(f"should be auto, cpu, cuda, cuda:N or mps, not '{value}'")
    return value


def _address(value: str) -> str:
    if value != "auto" and not (re.fullmatch(r"[\w.\[\]:-]+:\d{1,5}", value) and int(value.rpartition(":")[2]) < 2**16):
        raise ValueError(f"should be the host:port that `ray start --head` printed, or auto, not '{value}'")
    return value


Device = Annotated[str, AfterValidator(_device)]


class Train(Section):
    steps: int | None = Field(None, gt=0, le=MAX_STEPS)
    """Minibatches for each member: by default 2,000, or what the method needs. A script's steps are its scores."""
    epochs: float | None = Field(None, gt=0, le=10**7)
    """The budget in passes over the training split, in place of `steps`."""
    max_time: Duration | None = None
    """Also ends the run: seconds, or a time such as `"8h"`. Pauses do not count."""
    timeout: Duration | None = None
    """With your own code, a member fails if it goes this long without a score."""
    eval_every: Length | None = None
    """How often members are scored: 100 steps by default, 1 epoch with `epochs`, and each report of a script."""
    patience: LengthOrZero = 0
    """Stop after this long without a better score; 0 turns early stopping off."""
    min_delta: float = Field(0.0, ge=0)
    """The smallest gain that counts as a better score for `patience`."""
    metric: Metrics = None
    """What members are ranked by: by default `accuracy`, or `rmse` for numbers. A list gives a Pareto front."""
    direction: Directions = None
    """Which way is better, `max` or `min`, for a metric of your own. A list of metrics takes a list."""
    require: Requirements = Field([], max_length=20)
    """Only a member whose scores meet these can win, such as `["latency_ms <= 20"]`."""
    loss: Literal["cross_entropy", "mse", "mae", "huber"] | None = None
    """`cross_entropy` for classes; for numbers `mse` by default, `mae` or `huber`."""
    eval_train: bool = False
    """Score the whole training split too, in place of the mean loss over the minibatches."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.steps and self.epochs:
            raise Refusal("train.epochs", "give either steps or epochs")
        return self

    @property
    def metrics(self) -> list[str]:
        return [self.metric] if isinstance(self.metric, str) else self.metric or []

    @property
    def directions(self) -> Sequence[str]:
        return [self.direction] if isinstance(self.direction, str) else self.direction or []

    @property
    def requirements(self) -> list[Requirement]:
        return list(map(parse_requirement, self.require))

    @property
    def named_scores(self) -> list[str]:
        """All that it names, as objectives or in requirements."""
        return list(dict.fromkeys([*self.metrics, *(requirement.metric for requirement in self.requirements)]))

    @property
    def budget(self) -> int | str | None:
        return f"{self.epochs:f} epochs" if self.epochs else self.steps


class Checkpoint(Section):
    every: Duration | None = None
    """Seconds between checkpoints. By default up to 30, or more where they would take over 3% of the time."""


class Compute(Section):
    threads: int | None = Field(None, gt=0, le=1024)
    """CPU threads for each worker. By default the cores that this process may use, up to 16."""
    resident: int | None = Field(None, gt=0, le=MAX_MEMBERS)
    """The most members that a worker has on its device at once; the rest wait on disk. By default as many as fit."""
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    """`float32` is torch's default. `tf32` lets a GPU round matrix products, and `bfloat16` autocasts `code.model`."""
    graphs: bool = False
    """On a CUDA GPU, replay the steps of small models as CUDA graphs. It has yet to be tested on a real card."""
    deterministic: bool = True
    """On a CUDA GPU, have torch use deterministic kernels for your code, so that results repeat."""
    workers: int | None = Field(None, gt=0, le=1024)
    """Processes that share the members out: by default one, or as many as pay on a GPU for members that take turns."""
    gpus_per_worker: float | None = Field(None, ge=0, le=64)
    """Such as 1, or 0.25 for four workers on a card. By default a card each, or equal shares if there are too few."""
    devices: list[Annotated[int, Field(ge=0)]] = []
    """The cards that may be used, by their N in cuda:N. By default those without other people's work."""
    address: Annotated[str, AfterValidator(_address)] | None = None
    """A Ray cluster's `host:port`, or `auto`, to run the workers there and not on this machine."""

    @property
    def first_workers(self) -> int:
        """How many a run starts with."""
        return self.workers or 1

    @property
    def spread(self) -> bool:
        return self.first_workers > 1 or self.address is not None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        share = self.gpus_per_worker or 0
        if (share > 1 and share % 1) or 0 < share < 0.001:
            raise Refusal("compute.gpus_per_worker", "should be a whole number, or a share of one card from 0.001")
        if self.devices and self.address:
            raise Refusal("compute.devices", "would be ignored: a cluster hands out its own cards")
        return self
