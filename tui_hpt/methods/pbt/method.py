"""PBT's decisions: which members become copies, and with which values."""

import math
from collections.abc import Iterable
from functools import partial
from random import Random
from typing import Any

from tui_hpt.config.methods.pbt import PbtConfig
from tui_hpt.journal.events import Decision, Replace
from tui_hpt.journal.members import Members, Result
from tui_hpt.methods.decisions import replacement, why_broken
from tui_hpt.methods.pbt.asynchronous import Asynchronous
from tui_hpt.methods.pbt.contest import Contest, Match, Mode, falls_further_short, is_broken
from tui_hpt.methods.pbt.exploitation import Exploitation
from tui_hpt.methods.pbt.exploration import early_values, explored
from tui_hpt.methods.pbt.synchronous import Synchronous
from tui_hpt.methods.pbt.timing import Timing
from tui_hpt.methods.random_search import RandomSearch
from tui_hpt.work import Work


class Pbt(RandomSearch):
    """A member that diverges or fails is not dropped, but replaced."""

    config: PbtConfig

    def __init__(self, *setting: Any) -> None:
        super().__init__(*setting)
        self._rule = self.config.rule(math.ceil(self.budget.horizon / self.budget.interval))
        self._timing = Timing(self.config, self.budget, self._rule.grace)
        mode = Asynchronous if self.config.asynchronous else Synchronous
        self._mode: Mode = mode(self.budget, self._rule.window)

    def suggest(self, members: Members, free: int) -> list[Work]:
        return self._mode.suggest(members)

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        """Every choice reads the population as it stood before any of them."""
        decisions: list[Decision] = []
        for contest in self._mode.contests(members, results):
            rng = self.random(*contest.name)
            matches = sorted(self._matches(members, contest, rng), key=lambda match: match.loser.member.id)
            decisions += [self._copy(members, match, rng) for match in matches]
        return decisions

    def remaining(self, members: Members) -> int:
        left, alive = self._mode.ticks_left(members), members.alive()
        if left is None or not alive:
            return super().remaining(members)
        return sum(self.budget.clock.steps(left, member.params) for member in alive) // len(members)

    def outcome(self, members: Members) -> str:
        outcome = super().outcome(members)
        return "budget" if outcome == "patience" and self._mode.ticks_left(members) == 0 else outcome

    def _matches(self, members: Members, contest: Contest, rng: Random) -> list[Match]:
        sound = [entry for entry in contest.entries if not is_broken(entry.member)]
        sound.sort(key=lambda entry: (self.ranking.key(entry.result), -entry.member.id), reverse=True)
        unfinished = [entry for entry in sound if not self.budget.is_done(entry.member, together=True)]
        if not unfinished:
            return []
        rules = Exploitation(self.config, self.ranking, rng, sound, len(contest.entries))
        if contest.finished:
            return list(rules.catch_up(contest.finished, unfinished))
        broken = (entry for entry in contest.entries if is_broken(entry.member))
        matches = [rules.rescue(entry, why_broken(members, entry.member)) for entry in broken]
        if len(sound) > 1 and contest.at % self.budget.interval == 0:
            matches += [one for one in self._by_rule(members, contest, rules) if self._may_lose(members, contest, one)]
        return [match for match in matches if not self.budget.is_done(match.donor.member, together=True)]

    def _by_rule(self, members: Members, contest: Contest, rules: Exploitation) -> Iterable[Match]:
        if self._timing.is_restart(contest.at):
            return rules.restart()
        if not self._timing.is_comparison(contest.at):
            return []
        if self._rule.exploit == "welch":
            return rules.welch(contest.judged, partial(self._mode.window, members), self._rule.window)
        return rules.truncation() if self._rule.exploit == "truncation" else rules.tournament()

    def _may_lose(self, members: Members, contest: Contest, match: Match) -> bool:
        member = match.loser.member
        if member.id not in contest.judged or member.protected or falls_further_short(match.donor, match.loser):
            return False
        return match.reason == "restart" or not self._timing.is_in_grace(members, member)

    def _copy(self, members: Members, match: Match, rng: Random) -> Replace:
        loser, donor, reason, evidence = match
        values = early_values(members, donor.member, rng) if reason == "restart" else donor.member.params
        params = explored(self.preset, self.config, values, rng)
        compared = {"member_score": loser.result.score, "donor_score": donor.result.score} | (evidence or {})
        return replacement(self.preset.space, loser.member, donor.member, params, reason, compared)
