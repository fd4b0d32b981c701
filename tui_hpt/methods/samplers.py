"""Where new members' values come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.space import Space
from tui_hpt.journal.members import Members


class FounderSampler(Protocol):
    def ask(self, members: Members, count: int) -> list[Params]:
        """The values of `count` more members, given those that there are and what they have scored."""


@dataclass
class RandomSampler:
    """Draws from the priors, and repeats no configuration while others are left."""

    space: Space
    rng: Random
    start: Sequence[Params] = ()
    """Fixed values for the first members."""
    tried: Sequence[Params] = ()

    def ask(self, members: Members, count: int) -> list[Params]:
        tried = [*self.tried, *(member.params for member in members.values())]
        return self.space.sample(self.rng, count, self.start[len(members) :][:count], tried)
