"""The tables of a preset, other than `[params]` and `[method]`."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tui_hpt.config.base import MAX_MEMBERS, MAX_STEPS, Duration, Length, LengthOrZero, Refusal, Section
from tui_hpt.errors import suggest

SMALL_SETS = ("digits", "iris", "wine", "breast-cancer", "diabetes")
IDX_SETS = ("mnist", "fashion-mnist", "idx")

CLASSIFICATION_METRICS = ("accuracy", "error", "loss")
REGRESSION_METRICS = ("rmse", "mae", "r2", "loss")
BUILT_IN_METRICS = CLASSIFICATION_METRICS + REGRESSION_METRICS
MAXIMIZED = ("accuracy", "r2")


def _source(value: str) -> str:
    name = value.strip().lower().replace("_", "-").replace(" ", "-")
    if name in SMALL_SETS + IDX_SETS:
        return name
    raise ValueError(f"unknown data set '{value}'. {suggest(value, SMALL_SETS + IDX_SETS)}")


def _device(value: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", value):
        raise ValueError(f"should be auto, cpu, cuda, cuda:N or mps, not '{value}'")
    return value


Device = Annotated[str, AfterValidator(_device)]


class Data(Section):
    source: Annotated[str, AfterValidator(_source)] | None = None
    """digits, iris, wine, breast-cancer, diabetes, mnist, fashion-mnist or idx."""
    path: str | None = None
    """The folder with the IDX files. Without it, MNIST and Fashion-MNIST are downloaded once."""
    normalize: Literal["total", "feature", "unit", "none"] | None = None
    """Fitted on the training split. By default `total` for images and `feature` for the rest."""
    valid: float | None = Field(None, gt=0, lt=1)
    """Share of the rows for validation: 0.2 by default, or the last sixth of IDX training files."""
    test: float | None = Field(None, ge=0, lt=1)
    """Share of the rows for the test split: 0.2 by default. IDX files bring their own."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the split alone, so that runs under different seeds are scored on the same rows."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.source in IDX_SETS:
            if self.test is not None:
                raise Refusal("data.test", "IDX files bring their own test split")
            if self.source == "idx" and not self.path:
                raise Refusal("data.path", "should name the folder with the IDX files")
        elif self.path and self.source:
            raise Refusal("data.path", f"only IDX data sets are read from it, and '{self.source}' is not one")
        elif sum(self.shares) >= 1:
            raise Refusal("data.valid", "with data.test, it leaves no rows to train on")
        return self

    @property
    def shares(self) -> tuple[float, float]:
        return self.valid or 0.2, 0.2 if self.test is None else self.test

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that this data can have, as far as is known before it is read."""
        return REGRESSION_METRICS if self.source == "diabetes" else CLASSIFICATION_METRICS


class Train(Section):
    steps: int | None = Field(None, gt=0, le=MAX_STEPS)
    """Minibatches for each member. With neither this nor `epochs`: 2,000, or what the method needs."""
    epochs: float | None = Field(None, gt=0, le=10**7)
    """The budget in passes over the training split, in place of `steps`."""
    max_time: Duration | None = None
    """Also ends the run: seconds, or a time such as `"8h"`. Pauses do not count."""
    eval_every: Length | None = None
    """How often members are scored: 100 steps by default, or 1 epoch with `epochs`."""
    patience: LengthOrZero = 0
    """Stop after this long without a better score; 0 turns early stopping off."""
    min_delta: float = Field(0.0, ge=0)
    """The smallest gain that counts as a better score for `patience`."""
    metric: str | None = None
    """What members are ranked by: `accuracy` for classes and `rmse` for numbers by default."""
    direction: Literal["max", "min"] | None = None
    """Which way is better, for a metric of your own."""
    eval_train: bool = False
    """Score the whole training split too, in place of the mean loss over the minibatches."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.steps and self.epochs:
            raise Refusal("train.epochs", "give either steps or epochs")
        return self

    @property
    def budget(self) -> int | str | None:
        return f"{self.epochs:f} epochs" if self.epochs else self.steps

    @property
    def interval(self) -> int | str:
        return self.eval_every or ("1 epoch" if self.epochs else 100)


class Checkpoint(Section):
    every: Duration | None = None
    """Seconds between checkpoints. By default 30, or more where they would take over 3% of the time."""


class Compute(Section):
    threads: int | None = Field(None, gt=0, le=1024)
    """CPU threads. By default the cores that this process may use, up to 16."""
    resident: int | None = Field(None, gt=0, le=MAX_MEMBERS)
    """How many members are on the device at once; the rest wait on disk. By default as many as fit."""
