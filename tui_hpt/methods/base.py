"""What all methods share: the roster, the budget, early stopping and the best score."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, ClassVar, Protocol

import msgspec

from tui_hpt.config.base import DEFAULT_STEPS, MAX_STEPS
from tui_hpt.config.clock import Clock
from tui_hpt.config.data import LOSS_NAMES
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, suggest
from tui_hpt.journal import events as ev


class Scored(Protocol):
    step: int
    train: dict[str, float]
    valid: dict[str, float]
    error: str | None


@dataclass(frozen=True)
class Setting:
    """What a method is told of the world."""

    preset: Preset
    clock: Clock
    metric: str
    maximize: bool
    waves: Callable[[Sequence[int]], list[list[int]]]
    """Splits members into sets that fit on the device together."""
    tried: Sequence[Params] = ()
    """The configurations of inherited trials, which are not drawn again while others are left."""


@dataclass
class Plan:
    """Carry out `decisions`, train each member up to its step in `targets`, and score those."""

    decisions: list[ev.Decision] = field(default_factory=list)
    targets: dict[int, int] = field(default_factory=dict)


class Member(msgspec.Struct):
    id: int
    params: Params
    group: int = 0
    at: int = 0
    """Its place on the run's clock."""
    score: float = math.nan
    """Its last value of the metric; NaN once it has diverged."""
    alive: bool = True
    peak: float = -math.inf
    peak_at: int = 0
    """The merit that `patience` waits to see beaten, and when that came."""
    protected: bool = False
    window: list[float] = []
    loss: float = 0.0
    """Its last validation loss, which breaks ties."""


class State(msgspec.Struct):
    """All that a method remembers. Random draws come from the seed and the clock, so they need no state."""

    members: dict[int, Member] = {}
    horizon: int = 0
    """The first budget, which schedules and brackets keep when a run is extended."""
    best: list[float] = []
    settled: int = 0
    """The last tick whose scores have been acted on."""
    numbers: dict[str, float] = {}


class Method:
    """Trains every member to the budget. Subclasses say who the members are, and what happens on the way."""

    probes: ClassVar[bool] = False
    """Effective learning rates and the time for an epoch are wanted."""

    def __init__(self, setting: Setting, state: Any = None) -> None:
        self.setting, self.preset, self.clock = setting, setting.preset, setting.clock
        self.state = msgspec.convert(state, State) if state else State()
        self.interval = self.preset.method.interval(self.preset, self.clock.ticks, MAX_STEPS)
        self.set_budget(self.preset)
        self.state.horizon = self.state.horizon or self.budget
        self.interval = self.preset.method.interval(self.preset, self.clock.ticks, self.state.horizon)
        self._targets: dict[int, int] = {}

    @staticmethod
    def create(setting: Setting, state: Any = None) -> Method:
        module = importlib.import_module(f"tui_hpt.methods.{setting.preset.method.module}")
        return module.METHOD(setting, state)

    def saved(self) -> Any:
        return msgspec.to_builtins(self.state)

    # What a subclass may say differently.

    def default_budget(self) -> int:
        return DEFAULT_STEPS

    def begin(self) -> list[ev.Decision]:
        """Add the members."""
        raise NotImplementedError

    def plan(self) -> Plan | None:
        """What comes next, or None at the end. Asking again before the scores are in changes nothing."""
        for wave in self.waves(self.alive()):
            if due := [member for member in wave if not self.done(member)]:
                return self.advance(due, self.budget)
        return None

    def rivals(self, scored: list[Member]) -> list[list[Member]]:
        """The sets of members that share one patience."""
        return [scored]

    def standing(self, member: Member) -> list[float] | None:
        """What the best weights are chosen by, higher being better; None if they cannot be this member's."""
        return [self.merit(member), -member.loss]

    def on_divergence(self, member: Member, reason: str) -> list[ev.Decision]:
        return [self.drop(member, reason)]

    def remaining(self) -> int:
        """Member-steps still to come, unless the run stops early."""
        return sum(self.steps(member, self.budget - member.at) for member in self.alive() if not self.done(member))

    # What the runner calls.

    def observe(self, scores: Mapping[int, Scored]) -> list[ev.Decision]:
        decisions: list[ev.Decision] = []
        scored = [self.state.members[number] for number in scores]
        for member in scored:
            score = scores[member.id]
            member.at = self._targets[member.id]
            member.score = self.value(score)
            member.loss = next((score.valid[name] for name in LOSS_NAMES if name in score.valid), 0.0)
            losses = (score.train.get("loss", 0), score.valid.get("loss", 0))
            if not all(map(math.isfinite, (member.score, *losses))):
                member.score = math.nan
                decisions += self.on_divergence(member, "failed" if score.error else "diverged")
        sound = [member for member in scored if not math.isnan(member.score)]
        for rivals in filter(None, self.rivals(sound)):
            self.note_progress(rivals)
        standings = [(standing, -member.id) for member in sound if (standing := self.standing(member))]
        if standings and (top := max(standings))[0] > self.state.best:
            self.state.best, score = top[0], scores[-top[1]]
            decisions.append(ev.Best(score.step, -top[1], dict(score.valid)))
        return decisions

    def set_budget(self, preset: Preset) -> None:
        self.patience = self.clock.ticks(preset.train.patience)
        self.budget = self.clock.ticks(preset.train.budget) if preset.train.budget else self.default_budget()

    def steer(self, act: ev.Steer) -> list[ev.Decision]:
        """The act has been checked."""
        if act.member is None:
            return []
        member = self.state.members[act.member]
        if act.action == "retune":
            values = {name: self.preset.space.typed(name, value) for name, value in act.params.items()}
            return [self.retune([member], values, "steered")]
        if act.donor is not None:
            donor = self.state.members[act.donor]
            event = self.replacement(member, donor, "steered", {}, donor.params)
            member.params, member.at, member.score = donor.params, donor.at, donor.score
            return [event]
        member.protected = act.action == "protect"
        return [self.drop(member, "dropped")] if act.action == "drop" else []

    def outcome(self) -> str:
        """Why `plan` has nothing more: `budget`, `patience` or `diverged`."""
        alive = [member for member in self.alive() if not math.isnan(member.score)]
        if not alive:
            return "diverged"
        return "patience" if all(member.at < self.budget and self.done(member) for member in alive) else "budget"

    # Tools for subclasses.

    def value(self, score: Scored) -> float:
        metric = self.setting.metric
        if metric not in score.valid and not score.error and math.isfinite(score.valid.get("loss", 0)):
            raise InputError(f"train.metric: your code gives no '{metric}'. {suggest(metric, score.valid)}")
        return score.valid.get(metric, math.nan)

    def random(self, *purpose: object) -> Random:
        return Random(":".join(map(str, (self.preset.seed, *purpose))))

    def add(self, params: Params, *, group: int = 0, repeat: int | None = None) -> ev.Add:
        """Members compete, on one data order from their own weights, unless they are a `repeat` under its seeds."""
        number = len(self.state.members)
        self.state.members[number] = Member(number, params, group)
        weights, order = (number, 0) if repeat is None else (repeat, repeat)
        seeds = self.random("weights", weights).getrandbits(31), self.random("order", order).getrandbits(31)
        return ev.Add(number, params, *seeds, group)

    def drop(self, member: Member, reason: str, margin: float | None = None) -> ev.Drop:
        member.alive = False
        return ev.Drop(self.steps(member), member.id, reason, margin)

    def retune(self, members: list[Member], values: Params, reason: str) -> ev.Retune:
        for member in members:
            member.params = member.params | values
        return ev.Retune(self.steps(members[0]), [member.id for member in members], values, reason)

    def replacement(
        self, member: Member, donor: Member, reason: str, evidence: dict[str, Any], params: Params
    ) -> ev.Replace:
        constants = self.preset.space.constants

        def searched(values: Params) -> Params:
            shared = member.params.keys() & params.keys() & constants.keys()
            return {name: value for name, value in values.items() if name not in shared}

        facts: dict[str, Any] = {"member_score": member.score, "donor_score": donor.score} | evidence
        return ev.Replace(
            self.steps(member),
            member.id,
            donor.id,
            reason,
            searched(params),
            searched(member.params),
            **facts,
        )

    def alive(self) -> list[Member]:
        return [member for member in self.state.members.values() if member.alive]

    def steps(self, member: Member, ticks: int | None = None) -> int:
        return self.clock.steps(member.at if ticks is None else ticks, member.params)

    def merit(self, member: Member) -> float:
        """The score, signed so that higher is better. One that is not finite ranks last."""
        if math.isnan(member.score):
            return -math.inf
        return member.score if self.setting.maximize else -member.score

    def ranked(self, members: Iterable[Member]) -> list[Member]:
        return sorted(members, key=lambda member: (-self.merit(member), member.loss, member.id))

    def done(self, member: Member) -> bool:
        return member.at >= self.budget or 0 < self.patience < member.at - member.peak_at

    def note_progress(self, rivals: list[Member]) -> None:
        top = max(map(self.merit, rivals))
        gain = top - max(member.peak for member in rivals)
        # One more right answer in 10,000 must count as a gain of 1e-4, whatever the rounding.
        if gain > 0 and gain >= self.preset.train.min_delta * (1 - 1e-9):
            for member in rivals:
                member.peak, member.peak_at = top, member.at

    def waves(self, members: list[Member]) -> list[list[Member]]:
        return [[self.state.members[n] for n in wave] for wave in self.setting.waves([one.id for one in members])]

    def advance(self, members: list[Member], limit: int, decisions: list[ev.Decision] | None = None) -> Plan:
        """Train members to their next evaluation. Those stay on one grid, even after a budget that was off it."""
        self._targets = {member.id: min(limit, (member.at // self.interval + 1) * self.interval) for member in members}
        targets = {member.id: self.steps(member, self._targets[member.id]) for member in members}
        return Plan(decisions or [], targets)
