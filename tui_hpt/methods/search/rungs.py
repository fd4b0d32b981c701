"""The rungs at which members pause, and how they rank there (ASHA, Li et al., 2020)."""

import bisect
import math
from collections import Counter

import numpy as np

from tui_hpt.config.methods.search import RUNG_EVALUATIONS
from tui_hpt.methods.budget import Budget
from tui_hpt.methods.search.curves import Standing

_ETAS = (5, 3, 1.2)
"""One member in so many goes on from the first rung, the second, and each later one.

First scores are cheap, so many are drawn. Later the trend of a curve says more than its rank.
"""
_DEEP = 2
"""Nobody leaves the rung of this number while long trainings have had more than a third of the compute.

A sampler that is learning fast makes every new member a leader, and the next would soon make its training useless.
"""
_MOST_TO_FIRST = 64
"""A full training is at most this many times as long as the first rung, or first scores would say too little."""
_FEWEST_LEVEL = 3


class Rung:
    """The standings of all members that have come so far."""

    def __init__(self) -> None:
        self._entries: dict[int, Standing] = {}
        self._sorted: list[Standing] = []

    def __len__(self) -> int:
        return len(self._entries)

    def enter(self, member: int, standing: Standing) -> None:
        entry = self._entries[member] = (*standing, -member)
        bisect.insort(self._sorted, entry)

    @property
    def is_level(self) -> bool:
        """Several have come, and all with the very same scores."""
        return len(self._sorted) >= _FEWEST_LEVEL and self._sorted[0][:-1] == self._sorted[-1][:-1]

    def rank(self, member: int) -> float:
        """How many are better. Of equals, the earlier member is."""
        return len(self._sorted) - bisect.bisect_right(self._sorted, self._entries[member])


class ParetoRung(Rung):
    """For several objectives."""

    def __init__(self) -> None:
        super().__init__()
        self._table = np.empty((0, 0))

    def rank(self, member: int) -> float:
        """Goes by the share of members that dominate it, whose root is about its quantile in each objective."""
        entry = self._entries[member]
        if len(self._table) < len(self):
            new = list(self._entries.values())[len(self._table) :]
            self._table = np.vstack([self._table.reshape(-1, len(entry)), new])
        nearness, merits, numbers = self._table[:, 0], self._table[:, 1:-2], -self._table[:, -1]
        level = nearness == entry[0]
        better = (merits >= entry[1:-2]).all(axis=1) & ((merits > entry[1:-2]).any(axis=1) | (numbers < member))
        nearer, dominating = np.count_nonzero(nearness > entry[0]), np.count_nonzero(level & better)
        return float(nearer + level.sum() * (dominating / level.sum()) ** (1 / merits.shape[1]))


class Ladder:
    """Rungs lie at 1, 3, 9, 18, 36, … evaluations, up to half of the limit. Places are on the run's clock."""

    def __init__(self, budget: Budget, *, is_limit_given: bool, objectives: int) -> None:
        self._budget, self._is_limit_given = budget, is_limit_given
        places = [budget.interval * count for count in RUNG_EVALUATIONS]
        self.rungs = {place: Rung() if objectives == 1 else ParetoRung() for place in places}
        self._places = places
        self._reached: dict[int, int] = {}
        self._ticks_from: Counter[int] = Counter()
        """The training of all members, by the rung that it followed."""
        self.furthest = 0
        self.has_finisher = False
        """Some member has been fully trained."""

    def note(self, member: int, at: int, standing: Standing, *, is_final: bool) -> None:
        if at in self.rungs:
            self.rungs[at].enter(member, standing)
        before, self._reached[member] = self._reached.get(member, 0), at
        passed = bisect.bisect_right(self._places, before)
        self._ticks_from[self._places[passed - 1] if passed else 0] += at - before
        self.furthest = max(self.furthest, at)
        self.has_finisher |= is_final

    def end(self, at: int = 0) -> int:
        """Where a member that has come so far is likely to end. Those that end by themselves may do so early."""
        return self.furthest if self.has_finisher and at < self.furthest else self._budget.limit

    @property
    def first(self) -> int:
        length = self.end() if self.has_finisher or self._is_limit_given else 0
        return self._places[bisect.bisect_left(self._places, length / _MOST_TO_FIRST)]

    def has_rung(self, at: int) -> bool:
        return at in self.rungs and self.first <= at <= self._budget.limit / 2

    def is_late(self, at: int) -> bool:
        """More than half of a training lies behind this place. It may be a script's last score, which is no rung."""
        return 2 * at > self.end()

    def next_stop(self, at: int) -> int:
        place = max(self.first, self._places[bisect.bisect_right(self._places, at)])
        return place if self.has_rung(place) else self._budget.limit

    def tells_nothing(self, at: int) -> bool:
        """It is the first rung and all are level in it, as when first scores are from before any training."""
        return at == self.first and self.rungs[at].is_level

    def seats(self, at: int, *, can_wait: bool) -> int:
        """How many of a rung's members go on. Rounding down makes the first wait for rivals, if they `can_wait`."""
        level = self._places.index(at) - self._places.index(self.first)
        share = len(self.rungs[at]) / _ETAS[min(level, len(_ETAS) - 1)]
        if not can_wait:
            return math.ceil(share)
        return 0 if level == _DEEP and self._is_top_heavy(at) else math.floor(share)

    def _is_top_heavy(self, at: int) -> bool:
        """More than a third of all training lies beyond this place."""
        beyond = sum(ticks for place, ticks in self._ticks_from.items() if place >= at)
        return 3 * beyond > self._ticks_from.total()
