"""Population based training (Jaderberg et al., 2017)."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

from tui_hpt.analysis.welch import mean, welch
from tui_hpt.config.methods.pbt import PbtConfig
from tui_hpt.journal.events import Decision
from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.methods.decisions import replacement, why_broken
from tui_hpt.methods.exploration import explored
from tui_hpt.methods.random_search import RandomSearch
from tui_hpt.work import Work


class _Match(NamedTuple):
    member: Member
    donor: Member
    reason: str
    evidence: dict[str, Any] | None = None


class Pbt(RandomSearch):
    """A member that diverges or fails is not dropped, but replaced at the end of the round."""

    config: PbtConfig

    def __init__(self, *setting: Any) -> None:
        super().__init__(*setting)
        self._rule, self._window = self.config.rule(math.ceil(self.budget.horizon / self.budget.interval))
        # A copy keeps its own window of scores, which measured better than taking the donor's.
        self._windows: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=self._window))
        self._settled = 0
        """The last round whose replacements have been decided."""

    def suggest(self, members: Members, free: int) -> list[Work]:
        return [] if _all_broken(members.alive()) else self.budget.in_rounds(members)

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        for result in results:
            if math.isnan(result.score):
                self._windows[result.member].clear()
            elif result.at % self.budget.interval == 0:
                self._windows[result.member].append(result.score)
        alive = members.alive()
        if len({member.at for member in alive}) != 1 or alive[0].at <= self._settled or _all_broken(alive):
            return []
        # The last round stays open, so that an extended run equals one that had the budget from the start.
        if self.budget.is_done(alive[0], together=True):
            return []
        self._settled = now = alive[0].at
        if any(one.is_fresh_copy and one.replaced and one.replaced.reason != "steered" for one in alive):
            return []  # It was decided before a resume.
        return self._exploit(members, self.random("round", now), on_grid=now % self.budget.interval == 0)

    def _exploit(self, members: Members, rng: Random, *, on_grid: bool) -> list[Decision]:
        """Every choice reads the population as it stood before the round."""
        alive = members.alive()
        sound = self.ranking.best_first(member for member in alive if not _is_broken(member))
        better_half = sound[: max(1, len(alive) // 2)]
        matches = [_Match(one, rng.choice(better_half), why_broken(members, one)) for one in alive if _is_broken(one)]
        if len(sound) > 1 and on_grid:
            rule = {"welch": self._welch, "truncation": self._truncation, "tournament": self._tournament}[self._rule]
            matches += [match for match in rule(sound, len(alive), rng) if not match.member.protected]
        decisions: list[Decision] = []
        for member, donor, reason, evidence in sorted(matches, key=lambda match: match.member.id):
            params = explored(self.preset, self.config, donor.params, rng)
            decisions.append(replacement(self.preset.space, member, donor, params, reason, evidence))
        return decisions

    def _welch(self, sound: list[Member], total: int, rng: Random) -> Iterator[_Match]:
        for member, donor in _pairs(sound, rng):
            own, theirs = list(self._windows[member.id]), list(self._windows[donor.id])
            if len(own) == len(theirs) == self._window:
                test = welch(theirs, own) if self.ranking.maximize else welch(own, theirs)
                if 1 - test.p > self.config.confidence:
                    means = {"member_score": mean(own), "donor_score": mean(theirs)}
                    windows = {"member_scores": own, "donor_scores": theirs}
                    yield _Match(member, donor, "welch", test._asdict() | means | windows)

    def _truncation(self, sound: list[Member], total: int, rng: Random) -> Iterator[_Match]:
        count = max(1, int(total * self.config.fraction + 1e-9))
        # Broken members are the worst of all, and are being replaced already.
        for member in sound[max(count, total - count) :]:
            yield _Match(member, rng.choice(sound[:count]), "truncation")

    def _tournament(self, sound: list[Member], total: int, rng: Random) -> Iterator[_Match]:
        for member, donor in _pairs(sound, rng):
            if self.ranking.key(donor.weights) > self.ranking.key(member.weights):
                yield _Match(member, donor, "tournament")


def _is_broken(member: Member) -> bool:
    return member.weights.row >= 0 and math.isnan(member.weights.score)


def _all_broken(members: list[Member]) -> bool:
    return all(map(_is_broken, members))


def _pairs(members: list[Member], rng: Random) -> Iterator[tuple[Member, Member]]:
    """Each member with one other, drawn at random."""
    for index, member in enumerate(members):
        yield member, members[(index + rng.randrange(1, len(members))) % len(members)]


METHOD = Pbt
