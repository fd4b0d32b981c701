"""Where a search's new members come from. This sampler draws from the priors, and the others build on it."""

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.config.space import identity
from tui_hpt.journal.events import Trial
from tui_hpt.journal.members import Members, Result
from tui_hpt.methods.ranking import Ranking
from tui_hpt.methods.search.curves import Standing
from tui_hpt.methods.search.encoding import Array, Cube
from tui_hpt.methods.search.observations import Observations

STARTUP = 10
"""Scored members that a model needs."""
_DRAWS = 200
"""Repeats in a row, after which a finite space is listed to find what is left."""


class Sampler:
    """What it gives depends on the table of members and the seed alone."""

    def __init__(self, preset: Preset, start: Sequence[Params], inherited: Sequence[Trial], ranking: Ranking) -> None:
        self.space, self.seed, self._start = preset.space, preset.seed, start
        self._inherited = {identity(trial.params) for trial in inherited}
        self._taken: set[str] = set()
        self._counted = 0
        self._given: set[str] = set()
        """By the call of `ask` under way."""

    def note(self, members: Members, result: Result, best: Standing | None, *, is_final: bool) -> None:
        """Hear a result. `best` is its member's standing so far, or None if this is a failure."""
        self._count(members)

    def note_ending(self, member: int) -> None:
        """The result that was heard from this member last has proved to be its final one."""

    def ask(self, members: Members, count: int, first_rung: int | None) -> list[Params]:
        """The values of `count` more members, or of fewer if the space is used up.

        There is no `first_rung` where members end before they could be stopped.
        """
        self._count(members)
        self._given = set()
        rng = Random(f"{self.seed}:sample:{len(members)}")
        found = [self.space.draw(rng, fixed) for fixed in self._start[len(members) :][:count]]
        self._given.update(map(identity, found))
        numbers = range(len(members) + len(found), len(members) + count)
        found += self.propose(members, numbers, first_rung)
        while len(found) < count and (params := self._draw(rng)) is not None:
            found.append(params)
        return found

    def propose(self, members: Members, numbers: range, first_rung: int | None) -> list[Params]:
        """Values for some of the members with these numbers, each of which `reserve` has passed. The rest are drawn."""
        return []

    def reserve(self, params: Params, *, even_inherited: bool = False) -> bool:
        """Take a configuration for a new member, unless it has been tried."""
        key = identity(params)
        if key in self._taken or key in self._given or (key in self._inherited and not even_inherited):
            return False
        self._given.add(key)
        return True

    def _draw(self, rng: Random) -> Params | None:
        for _ in range(_DRAWS):
            if self.reserve(params := self.space.draw(rng)):
                return params
        enough = len(self._taken) + len(self._inherited) + _DRAWS
        pool = self.space.sample(rng, int(min(self.space.size(), enough)))
        for even_inherited in (False, True):
            for params in pool:
                if self.reserve(params, even_inherited=even_inherited):
                    return params
        return None

    def _count(self, members: Members) -> None:
        self._taken.update(identity(members[number].params) for number in range(self._counted, len(members)))
        self._counted = len(members)


class LearningSampler(Sampler):
    """It keeps the scores so far, for a model to learn from."""

    def __init__(self, preset: Preset, start: Sequence[Params], inherited: Sequence[Trial], ranking: Ranking) -> None:
        super().__init__(preset, start, inherited, ranking)
        self.cube = Cube(self.space)
        self._objectives, constrained = 1 + len(preset.further_objectives), bool(preset.train.require)
        self.observations = Observations(self.cube, self._objectives, has_requirements=constrained)
        # An interval of PBT, which has a score `before` it, says nothing about a training from the start.
        for number, trial in enumerate(trial for trial in inherited if not trial.before):
            merit = trial.objective if ranking.maximize else -trial.objective
            merits = [-math.inf if trial.diverged else merit] + [math.nan] * (self._objectives - 1)
            point, slack = self.cube.encode(trial.params), math.nan if constrained else 0.0
            self.observations.add(-1 - number, point, trial.length or math.inf, merits, slack)

    def note(self, members: Members, result: Result, best: Standing | None, *, is_final: bool) -> None:
        super().note(members, result, best, is_final=is_final)
        is_known = self.observations.has(result.member)
        point = None if is_known else self.cube.encode(members[result.member].params)
        if best is None:
            self.observations.add(result.member, point, result.at, [-math.inf] * self._objectives, -math.inf)
        else:
            slack = best[0] or _margin(members, result)
            self.observations.add(result.member, point, math.inf if is_final else result.at, best[1:-1], slack)

    def note_ending(self, member: int) -> None:
        self.observations.finish(member)

    def is_ready(self) -> bool:
        return len(self.observations.first_rows) >= STARTUP

    def under_way(self, members: Members) -> Array:
        """The points of the members that have no score yet."""
        points = [self.cube.encode(member.params) for member in members.alive() if member.row < 0]
        return np.array(points).reshape(-1, len(self.cube.axes))


def _margin(members: Members, result: Result) -> float:
    """By what share of its bound the result meets the tightest requirement, or 0."""
    if result.shortfall:
        return 0.0
    margins = (
        abs(members.history[f"valid_{one.metric}"][result.row] - one.bound) / (abs(one.bound) or 1)
        for one in members.requirements
    )
    return min(margins, default=0.0)
