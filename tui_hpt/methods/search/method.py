"""Which members a search starts, promotes and stops."""

import math
from collections.abc import Sequence
from typing import Any

from tui_hpt.config.base import MAX_MEMBERS, UNTIL_IT_ENDS, Refusal
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.methods.search import SearchConfig
from tui_hpt.journal.events import Add, Decision, Promote
from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.methods.base import Method
from tui_hpt.methods.decisions import drop, drop_broken
from tui_hpt.methods.search.allowance import Allowance, Spending, Stretch, steps_of
from tui_hpt.methods.search.bayesian import BayesianSampler
from tui_hpt.methods.search.curves import Curves
from tui_hpt.methods.search.given_rungs import GivenLadder
from tui_hpt.methods.search.own_sampler import OwnSampler
from tui_hpt.methods.search.rungs import Ladder
from tui_hpt.methods.search.sampler import STARTUP, Sampler
from tui_hpt.work import Work

_MOST_PAUSED = 3
"""At each rung, besides half a block. A paused member keeps its whole state."""
_LARGEST_BLOCK = 32
_FEWEST_BLOCKS = 6
"""A budget is split into at least so many blocks of new members, so that the sampler can learn between them."""
_SLOWNESS = 1.5
"""How much slower than the mean the leader may be, and still end before the time limit."""
_SHAPELESS = ("init", "init_std", "schedule", "warmup")
"""These cannot change in training, and yet members that differ in them stack."""


class Search(Method):
    """A member trains to its goal and pauses there, until it is promoted to the next rung or cut.

    The member's `busy` flag is not in the journal, so no decision reads it.
    """

    config: SearchConfig

    def __init__(self, *setting: Any) -> None:
        super().__init__(*setting)
        preset, objectives = self.preset, 1 + len(self.preset.further_objectives)
        self._ladder = Ladder(self.budget, is_limit_given=bool(preset.train.budget), objectives=objectives)
        if self.config.rungs is not None:
            self._ladder = GivenLadder(self.budget, self.config.rungs, self.config.eta, objectives=objectives)
        self._has_met_target = False
        self._curves, self._spending = Curves(self.ranking), Spending()
        self._sampler = _sampler_class(self.config.sampler)(preset, self.config.start, self.inherited, self.ranking)
        self._hopeless: set[int] = set()
        """The members that could not catch the leader as things stood at their latest result."""
        self._configurations = preset.space.size()
        shaping = preset.space.priors.keys() - preset.mutable - {*_SHAPELESS}
        self._shapes = math.prod(min(preset.space.priors[name].size, _LARGEST_BLOCK) for name in shaping)

    def founders(self) -> list[Add]:
        needed = steps_of([self._first_stretch(self.preset.space.draw(self.random("size")))], self.budget)
        if (self.config.member_steps or needed) < needed:
            raise Refusal(
                "method.member_steps", f"is too few: a member takes {needed:,} steps until it is first ranked"
            )
        return []

    def suggest(self, members: Members, free: int) -> list[Work]:
        running = [member for member in self._unfinished(members) if not self._is_paused(member)]
        if self.budget.workers == 1:
            # Those furthest behind go first, so that the order of results does not depend on the worker's queue.
            now = min((member.at for member in running), default=0)
            running = [] if members.busy else [member for member in running if member.at == now]
        work = [self.budget.work(member) for member in running]
        left = self._steps_left() - sum(one.until - one.step for one in work if one.member in members.busy)
        affordable = []
        for one in work:
            if one.member not in members.busy and one.until - one.step <= left:
                affordable.append(one)
                left -= one.until - one.step
        return affordable

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        for result in results:
            self._note(members, result)
        verdicts = self._cut(members) if self.config.pause and self.preset.can_pause else self._stop_or_go_on(members)
        return drop_broken(members, results) + self._retire(members) + verdicts

    def on_ending(self, members: Members, member: Member) -> None:
        if not member.diverged:
            self._ladder.has_finisher = True
            self._sampler.note_ending(member.id)

    def recruit(self, members: Members, free: int) -> list[Decision]:
        block, allowance = self._block_size(members), self._allowance(members)
        newcomers = 0 if self._has_met_target else min(free * block, self._headcount() - len(members))
        promoted = self._due_for_promotion(members, block, is_last_call=newcomers <= 0)
        stretches = [Stretch(member.params, member.at, self._ladder.next_stop(member.at)) for member in promoted]
        if finalists := self._finalists(members, block, allowance, stretches, newcomers):
            return [Promote([member.id for member in finalists], self.budget.limit)]
        if promoted and allowance.steps >= steps_of(stretches, self.budget):
            return [Promote([member.id for member in promoted], stretches[0].end)]
        return self._add(members, newcomers, allowance)

    def remaining(self, members: Members) -> int:
        """Further members are taken to cost what the earlier ones have."""
        promised, spent = steps_of(self._promised(members), self.budget), self._spending.steps
        left = promised + (self._headcount() - len(members)) * (spent + promised) / max(1, len(members))
        left += steps_of(self._likely_promotions(members), self.budget)
        if (limit := self.preset.train.max_time) and self.budget.seconds:
            left = min(left, spent * max(0, limit / self.budget.seconds - 1))
        return round(max(0, min(left, self._steps_left())))

    def outcome(self, members: Members) -> str:
        return "diverged" if all(member.diverged for member in members.values()) else "budget"

    def _note(self, members: Members, result: Result) -> None:
        self._spending.note(result)
        if math.isnan(result.score):
            self._sampler.note(members, result, None, is_final=False)
            return
        member, best = members[result.member], self._curves.note(result).best
        is_final = result.row == member.row and (member.done or self.budget.is_done(member))
        self._ladder.note(member.id, result.at, best, is_final=is_final)
        self._sampler.note(members, result, best, is_final=is_final)
        if (target := self.config.target) is not None and not result.shortfall:
            self._has_met_target |= result.score >= target if self.ranking.maximize else result.score <= target
        if not member.dropped and self._is_hopeless(member.id, result.at):
            self._hopeless.add(member.id)
        else:
            self._hopeless.discard(member.id)

    def _is_hopeless(self, member: int, at: int) -> bool:
        return self.config.rungs is None and self._curves.is_hopeless(member, self._ladder.end(at))

    def _retire(self, members: Members) -> list[Decision]:
        """Let go of fully trained members. The best stays, so that it can go on if the limit is raised."""
        finished = [member for member in self._sound(members) if self.budget.is_done(member)]
        best = self._curves.best_of(member.id for member in finished)
        return [drop(member, "ended") for member in finished if member.id != best]

    def _cut(self, members: Members) -> list[Decision]:
        losers = {member.id: member for member in self._unfinished(members) if member.id in self._hopeless}
        room = _MOST_PAUSED + self._block_size(members) // 2
        for at, paused in self._paused(members).items():
            hopeful = [member for member in paused if not self._is_hopeless(member.id, at)]
            kept = {member.id for member in (hopeful if self._ladder.tells_nothing(at) else hopeful[:room])}
            losers |= {member.id: member for member in paused if member.id not in kept}
        return [drop(member, "cut") for member in losers.values()]

    def _stop_or_go_on(self, members: Members) -> list[Decision]:
        """Where nobody may wait, a member at a rung is judged by those that have come before it."""
        verdicts: list[Decision] = []
        for member in self._unfinished(members):
            if member.id in self._hopeless:
                verdicts.append(drop(member, "cut"))
            elif not self._is_paused(member):
                continue
            elif self._ladder.is_late(member.at) or self._has_seat(member, can_wait=False):
                verdicts.append(Promote([member.id], self._ladder.next_stop(member.at)))
            else:
                verdicts.append(drop(member, "cut"))
        return verdicts

    def _due_for_promotion(self, members: Members, block: int, *, is_last_call: bool) -> list[Member]:
        """From the highest rung that has enough for a block. Once no more members come, from the lowest."""
        if len(members) < STARTUP and not is_last_call:
            return []
        quorum = 1 if is_last_call else math.ceil(block / 4)
        for _, paused in sorted(self._paused(members).items(), reverse=not is_last_call):
            due = [member for member in paused if self._has_seat(member, can_wait=not is_last_call)]
            if len(due) >= quorum:
                return due[:block]
        return []

    def _has_seat(self, member: Member, *, can_wait: bool) -> bool:
        """It ranks high enough in its rung to go on, or the rung tells nobody apart."""
        rank = self._ladder.rungs[member.at].rank(member.id)
        return self._ladder.tells_nothing(member.at) or rank < self._ladder.seats(member.at, can_wait=can_wait)

    def _finalists(
        self, members: Members, block: int, allowance: Allowance, promotions: list[Stretch], newcomers: int
    ) -> list[Member]:
        """The leader and those that stack with it, if the next piece of work would leave too little to finish them."""
        contenders = [one for one in self._unfinished(members) if one.row >= 0 and one.goal < self.budget.limit]
        if (best := self._curves.best_of(member.id for member in contenders)) is None:
            return []
        leader = members[best]
        peers = [one for one in self._paused(members).get(self._goal(leader), []) if one is not leader]
        finalists = [leader, *peers][: math.ceil(block / 4) if self._is_paused(leader) else 1]
        finish = [Stretch(one.params, self._goal(one), self._ladder.end(one.at)) for one in finalists]
        while len(finish) > 1 and not allowance.covers(finish):
            finish.pop()
        following = promotions or [self._first_stretch(leader.params)] * newcomers
        if allowance.covers(following, finish, slowness=_SLOWNESS):
            return []
        is_alone = not self._ladder.has_finisher and all(one.goal < self.budget.limit for one in members.alive())
        return finalists[: len(finish)] if is_alone or allowance.covers(finish) else []

    def _add(self, members: Members, count: int, allowance: Allowance) -> list[Decision]:
        added: list[Decision] = []
        left = allowance.steps
        if count <= 0 or left <= 0:
            return []
        first_rung = None if self._ladder.is_late(self._ladder.first) else self._ladder.first
        for params in self._sampler.ask(members, count, first_rung):
            left -= steps_of([self._first_stretch(params)], self.budget)
            if left < 0 and (members or added):
                break
            added.append(self.add(len(members) + len(added), params))
        return added

    def _block_size(self, members: Members) -> int:
        """How many new members start together. They train as one block only if they have the same shape."""
        if members.stack == 1:
            return 1
        expected = float(self._headcount())
        if self.config.member_steps:  # A member costs about four times its way to the first rung.
            first_steps = steps_of([self._first_stretch(members[0].params)], self.budget)
            expected = min(expected, self.config.member_steps / (4 * first_steps))
        block = int(min(members.stack, _LARGEST_BLOCK, expected / _FEWEST_BLOCKS))
        return block if block >= 2 * self._shapes else 1

    def _headcount(self) -> int:
        return int(min(self.config.trials or MAX_MEMBERS, self._configurations))

    def _steps_left(self) -> float:
        return (self.config.member_steps or math.inf) - self._spending.steps

    def _allowance(self, members: Members) -> Allowance:
        evaluations, seconds = math.inf, self.budget.seconds
        if (limit := self.preset.train.max_time) and seconds and members.batches:
            evaluations = (limit - seconds) / (seconds * self.budget.workers / len(members.batches))
        return Allowance(self.budget, self._steps_left() - steps_of(self._promised(members), self.budget), evaluations)

    def _promised(self, members: Members) -> list[Stretch]:
        """What the running members have yet to do."""
        unfinished = self._unfinished(members)
        return [Stretch(one.params, one.at, min(self._goal(one), self._ladder.end(one.at))) for one in unfinished]

    def _likely_promotions(self, members: Members) -> list[Stretch]:
        """Beyond that: for one member at each rung, the way to the end, once it is known where that is."""
        at_goal = {self._goal(member): member for member in self._unfinished(members)}
        ways = (Stretch(member.params, goal, self._ladder.end(member.at)) for goal, member in at_goal.items())
        return [way for way in ways if way.start < way.end < UNTIL_IT_ENDS]

    def _first_stretch(self, params: Params) -> Stretch:
        return Stretch(params, 0, self._ladder.next_stop(0))

    def _goal(self, member: Member) -> int:
        """Where it pauses, or has paused."""
        if member.at < member.goal:
            return min(member.goal, self.budget.limit)
        return member.at if self._ladder.has_rung(member.at) else self._ladder.next_stop(member.at)

    def _is_paused(self, member: Member) -> bool:
        return member.at >= member.goal and self._ladder.has_rung(member.at)

    def _paused(self, members: Members) -> dict[int, list[Member]]:
        """By rung, the best first."""
        by_rung: dict[int, list[Member]] = {}
        for member in filter(self._is_paused, self._unfinished(members)):
            by_rung.setdefault(member.at, []).append(member)
        for at, paused in by_rung.items():
            rung = self._ladder.rungs[at]
            paused.sort(key=lambda member: rung.rank(member.id))
        return by_rung

    def _unfinished(self, members: Members) -> list[Member]:
        return [member for member in self._sound(members) if not self.budget.is_done(member)]

    def _sound(self, members: Members) -> Sequence[Member]:
        return [member for member in members.alive() if not member.diverged]


def _sampler_class(name: str) -> type[Sampler]:
    if name == "tpe":
        try:
            from tui_hpt.methods.search.tpe import TpeSampler
        except ImportError:
            raise Refusal("method.sampler", 'tpe needs Optuna: pip install "hpt-tui[tpe]"') from None
        return TpeSampler
    return {"auto": BayesianSampler, "random": Sampler}.get(name, OwnSampler)
