"""What the runner asks of a method."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from random import Random
from typing import Any

from tui_hpt import usercode
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError
from tui_hpt.journal import events as ev
from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.methods.budget import Budget
from tui_hpt.methods.decisions import drop_broken
from tui_hpt.methods.ranking import Ranking
from tui_hpt.work import Work


class Method(ABC):
    """A method saves nothing. What it remembers comes from results, and a resume gives it all of them again."""

    def __init__(self, preset: Preset, budget: Budget, ranking: Ranking, inherited: Sequence[ev.Trial] = ()) -> None:
        """`inherited` are the trials that a branch has from its parent."""
        self.preset, self.budget, self.ranking, self.inherited = preset, budget, ranking, inherited
        self.tried = [trial.params for trial in inherited]
        """These are not drawn again while others are left."""
        self.config: Any = preset.method
        """The `[method]` table. Each method declares its type."""

    def amend(self, preset: Preset) -> None:
        """The user has changed the budget."""
        self.preset, self.config = preset, preset.method
        self.budget.amend(preset)

    @abstractmethod
    def founders(self) -> list[ev.Add]:
        """The members that a run starts with, the same at each call."""

    @abstractmethod
    def suggest(self, members: Members, free: int) -> list[Work]:
        """Work for members that are not busy. `free` workers have none, and more than that is queued.

        An empty list waits for results. If no member is busy either, the run is over.
        """

    def on_results(self, members: Members, results: list[Result]) -> list[ev.Decision]:
        """Hear new results, and return what follows from the table as it stands.

        Once those decisions are in the table it is called again, with no results, until it returns none.
        By default it drops the members that have diverged or failed.
        """
        return drop_broken(members, results)

    def on_ending(self, members: Members, member: Member) -> None:  # noqa: B027 (the table says all that most need)
        """A script has ended by itself, so the result that was heard from it last has proved to be its final one."""

    def recruit(self, members: Members, free: int) -> list[ev.Decision]:
        """`free` workers have nothing to do. Add members for them, or promote some. `suggest` then gives the work."""
        return []

    def remaining(self, members: Members) -> int:
        """The member-steps still to come, unless the run stops early."""
        return self.budget.steps_left(members)

    def outcome(self, members: Members) -> str:
        """Why there is no more work: `budget`, `patience` or `diverged`."""
        sound = [member for member in members.alive() if not member.diverged]
        if not sound:
            return "budget" if any(member.done for member in members.values()) else "diverged"
        return "budget" if any(member.at >= self.budget.limit for member in sound) else "patience"

    def random(self, *purpose: object) -> Random:
        """A stream that depends on the preset's seed and the purpose alone, so that it needs no saving."""
        return Random(":".join(map(str, (self.preset.seed, *purpose))))

    def add(self, member: int, params: Params, *, group: int = 0, repeat: int | None = None) -> ev.Add:
        """Members compete, on one data order from their own weights, unless they are a `repeat` under its seeds."""
        weights, order = (member, 0) if repeat is None else (repeat, repeat)
        seeds = self.random("weights", weights).getrandbits(31), self.random("order", order).getrandbits(31)
        return ev.Add(member, params, *seeds, group)


def method_class(preset: Preset) -> type[Method]:
    ours = importlib.import_module(f"tui_hpt.methods.{preset.method.module}").METHOD
    if not preset.method.code:
        return ours
    theirs = usercode.load(preset.method.code, "method.code")
    if not (isinstance(theirs, type) and issubclass(theirs, ours)):
        raise InputError(
            f"method.code: with {preset.method.name}, it should be a subclass of {ours.__module__}.{ours.__name__}"
        )
    return theirs
