"""Population based training (Jaderberg et al., 2017)."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from random import Random
from typing import Any

from tui_hpt.analysis.welch import mean, welch
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.methods.pbt import PbtConfig
from tui_hpt.config.priors import Prior
from tui_hpt.journal.events import Decision, Replace
from tui_hpt.methods.base import Member, Plan, Scored
from tui_hpt.methods.random_search import RandomSearch

Match = tuple[Member, Member, str, dict[str, Any]]
"""A member, its donor, the reason, and the evidence."""


class Pbt(RandomSearch):
    @property
    def config(self) -> PbtConfig:
        assert isinstance(self.preset.method, PbtConfig)
        return self.preset.method

    @cached_property
    def rule(self) -> tuple[str, int]:
        return self.config.rule(math.ceil(self.state.horizon / self.interval))

    def plan(self) -> Plan | None:
        members = self.alive()
        if not members:
            return None
        now = min(member.at for member in members)
        behind = [member for member in members if member.at == now]
        decisions: list[Decision] = []
        if len(behind) == len(members):
            if self.outcome() == "diverged" or any(map(self.done, members)):
                return None
            # Deciding here, and not when the scores come in, makes an extended run equal an unbroken one.
            if now > self.state.settled and now % self.interval == 0:
                self.state.settled = now
                decisions += self._exploit(members, self.random("round", now))
        if decisions:
            return Plan(decisions)
        return self.advance(self.waves(behind)[0], self.budget)

    def outcome(self) -> str:
        return super().outcome() if any(member.at for member in self.alive()) or not self.alive() else "budget"

    def observe(self, scores: Mapping[int, Scored]) -> list[Decision]:
        decisions = super().observe(scores)
        for member in map(self.state.members.__getitem__, scores):
            if math.isnan(member.score):
                member.window = []
            elif member.at % self.interval == 0:
                member.window = [*member.window, member.score][-self.rule[1] :]
        return decisions

    def rivals(self, scored: list[Member]) -> list[list[Member]]:
        """Patience is the whole population's, so it waits for the last wave of a round."""
        members = self.alive()
        return [members] if len({member.at for member in members}) == 1 else []

    def on_divergence(self, member: Member, reason: str) -> list[Decision]:
        return []  # It stays, to be replaced.

    def _exploit(self, members: list[Member], rng: Random) -> list[Replace]:
        """Every choice reads the population as it stood before the round."""
        sound = self.ranked(member for member in members if not math.isnan(member.score))
        better_half = sound[: max(1, len(members) // 2)]
        matches: list[Match] = [
            (member, rng.choice(better_half), "diverged", {}) for member in members if math.isnan(member.score)
        ]
        if len(sound) > 1:
            rule = {"welch": self._welch, "truncation": self._truncation, "tournament": self._tournament}
            matches += (match for match in rule[self.rule[0]](sound, len(members), rng) if not match[0].protected)
        matches.sort(key=lambda match: match[0].id)
        copies = [(match, self._explore(match[1].params, rng)) for match in matches]
        events = [self.replacement(*match, params) for match, params in copies]
        for (member, *_), params in copies:
            member.params = params  # It keeps its own window of scores, which measured better than the donor's.
        for member, donor, reason, _ in matches:
            if reason == "diverged":
                member.score = donor.score
        return events

    def _pairs(self, members: list[Member], rng: Random) -> Iterator[tuple[Member, Member]]:
        """Each member with one other, drawn at random."""
        for index, member in enumerate(members):
            yield member, members[(index + rng.randrange(1, len(members))) % len(members)]

    def _welch(self, sound: list[Member], total: int, rng: Random) -> Iterator[Match]:
        for member, donor in self._pairs(sound, rng):
            own, theirs = member.window, donor.window
            if len(own) == len(theirs) == self.rule[1]:
                test = welch(theirs, own) if self.setting.maximize else welch(own, theirs)
                if 1 - test.p > self.config.confidence:
                    means = {"member_score": mean(own), "donor_score": mean(theirs)}
                    windows = {"member_scores": own, "donor_scores": theirs}
                    yield member, donor, "welch", test._asdict() | means | windows

    def _truncation(self, sound: list[Member], total: int, rng: Random) -> Iterator[Match]:
        count = max(1, int(total * self.config.fraction + 1e-9))
        # Diverged members are the worst of all, and are being replaced already.
        for member in sound[max(count, total - count) :]:
            yield member, rng.choice(sound[:count]), "truncation", {}

    def _tournament(self, sound: list[Member], total: int, rng: Random) -> Iterator[Match]:
        for member, donor in self._pairs(sound, rng):
            if (self.merit(donor), -donor.loss) > (self.merit(member), -member.loss):
                yield member, donor, "tournament", {}

    def _explore(self, params: Params, rng: Random) -> Params:
        """The donor's values, with those that can change in training perturbed."""
        space = self.preset.space
        values = {name: params[name] for name in space.priors if name in params}
        for name in values:
            if name in self.preset.mutable:
                values[name] = self._perturb(name, space.priors[name], values[name], rng)
        return space.complete(values)

    def _perturb(self, name: str, prior: Prior, value: Any, rng: Random) -> Any:
        config = self.config
        low, high = prior.raw_bounds
        noise = config.noise.get(name, config.noise_share * (high - low))

        def move(element: Any) -> Any:
            raw = prior.to_raw(element)
            if config.explore == "noise":
                raw += rng.gauss(0, noise)
            elif prior.options:
                raw += rng.choice((-1, 1))
            else:
                factor = rng.choice(config.factors)
                raw = raw + math.log10(factor) if prior.log else raw * factor
            # Rounding up or down by chance lets small noise move a whole number now and then.
            return prior.from_raw(math.floor(raw + rng.random()) if prior.discrete and not prior.log else raw)

        if config.explore == "resample" or rng.random() < config.resample:
            return prior.sample(rng)
        return prior.fill(map(move, prior.elements(value)).__next__)


METHOD = Pbt
