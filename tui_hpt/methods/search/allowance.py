"""What is left of `method.member_steps` and `train.max_time`."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tui_hpt.config.hyperparameters import Params
from tui_hpt.journal.members import Result
from tui_hpt.methods.budget import Budget


class Stretch(NamedTuple):
    """One member's training from one place on the run's clock to another."""

    params: Params
    start: int
    end: int


class Spending:
    """What the results so far have cost."""

    def __init__(self) -> None:
        self.steps = 0
        self._steps_by_member: dict[int, int] = {}

    def note(self, result: Result) -> None:
        self.steps += result.step - self._steps_by_member.get(result.member, 0)
        self._steps_by_member[result.member] = result.step


class Allowance(NamedTuple):
    """What one worker may still be given."""

    budget: Budget
    steps: float
    evaluations: float
    """That there is time for, one after another."""

    def covers(self, *blocks: Sequence[Stretch], slowness: float = 1.0) -> bool:
        """The members of a block train side by side. `slowness` allows for their being slower than the mean."""
        ticks = sum(max((stretch.end - stretch.start for stretch in block), default=0) for block in blocks)
        steps = sum(steps_of(block, self.budget) for block in blocks)
        return steps <= self.steps and slowness * math.ceil(ticks / self.budget.interval) <= self.evaluations


def steps_of(stretches: Iterable[Stretch], budget: Budget) -> int:
    return sum(budget.clock.steps(max(0, one.end - one.start), one.params) for one in stretches)
