"""Settings of the search."""

from __future__ import annotations

import math
import re
from typing import Annotated, Literal

from pydantic import Field

from tui_hpt.config.base import MAX_MEMBERS, MAX_STEPS, Refusal
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.methods.base import MethodConfig, Ticks, check_start
from tui_hpt.config.setup import Setup

SAMPLERS = ("auto", "random", "tpe")
RUNG_EVALUATIONS = (1, 3, *(9 * 2**power for power in range(48)))
"""After how many the search's own rungs lie."""


class SearchConfig(MethodConfig):
    """Asynchronous halving with a model-based sampler. It needs only a budget."""

    module = "search"
    steering = ("budget", "drop")
    finds_fronts = True
    recruits = True
    name: Literal["search"] = "search"
    trials: int | None = Field(None, gt=0, le=MAX_MEMBERS)
    """How many members are tried. Any of this, `member_steps` and `train.max_time` ends the search."""
    member_steps: int | None = Field(None, gt=0, le=MAX_STEPS)
    """The steps of all members together."""
    sampler: str = "auto"
    """Where values come from: `auto`, which learns from the scores so far, `random`, `tpe`, or `"mine.py:Sampler"`."""
    pause: bool = True
    """Members may wait at a rung, with their state. If not, each goes on at once or is stopped for good."""
    rungs: list[Annotated[int, Field(gt=0, le=MAX_STEPS)]] | None = Field(None, max_length=100)
    """Stop members only after these numbers of evaluations, by rank alone. `[]` stops none. By default it chooses."""
    eta: float = Field(3.0, gt=1)
    """With `rungs`, one member in so many goes on from each."""
    target: float | None = None
    """No new member starts once a score is at least this good."""
    start: list[Params] = Field([], max_length=MAX_MEMBERS)
    """Fixed values for the first members, such as `[{ lr = 0.1 }]`."""

    def files(self) -> list[str]:
        return super().files() if self.sampler in SAMPLERS else [self.sampler, *super().files()]

    def check(self, preset: Setup) -> None:
        if self.sampler not in SAMPLERS and not re.fullmatch(r".+\.py:\w+", self.sampler):
            raise Refusal("method.sampler", f'should be {", ".join(SAMPLERS)}, or your own as "mine.py:Sampler"')
        if not preset.space.priors:
            raise Refusal("params", 'has nothing to search. Give a prior, such as lr = "loguniform(1e-4, 1)"')
        if not (self.trials or self.member_steps or preset.train.max_time):
            raise Refusal("method.trials", "the search has no end. Give trials, member_steps or train.max_time")
        if len(self.start) > (self.trials or MAX_MEMBERS):
            raise Refusal("method.start", f"lists more members than the {self.trials} trials")
        if self.eta != type(self).model_fields["eta"].default and not self.rungs:
            raise Refusal("method.eta", "would be ignored: it goes with method.rungs")
        check_start(self.start, preset.space)

    def headcount(self, preset: Setup, ticks: Ticks) -> int:
        """At the most."""
        return math.floor(min(self.trials or MAX_MEMBERS, preset.space.size()))
