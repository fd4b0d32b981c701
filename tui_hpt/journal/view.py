"""What a run looks like after its events: the one fold behind the console, `show` and every export."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from tui_hpt.config.data import BUILT_IN_METRICS, LOSS_NAMES, MAXIMIZED
from tui_hpt.config.hyperparameters import epoch_steps
from tui_hpt.config.loading import build
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, suggest
from tui_hpt.journal import events as ev
from tui_hpt.journal.history import Column, History
from tui_hpt.journal.origin import changed_since

Happening = ev.Replace | ev.Retune | ev.Drop | ev.Steer


@dataclass(slots=True)
class Member:
    id: int
    group: int
    config: int
    row: int = -1
    """Its latest row in the history, if it has been scored."""
    inherited_row: int = -1
    """Its donor's latest row, from a copy until it is scored again."""
    diverged: bool = False
    """At that row, its loss or its score was not finite."""
    protected: bool = False
    dropped: ev.Drop | None = None
    replaced: ev.Replace | None = None


class RunView:
    def __init__(self, created: ev.Created) -> None:
        self.created = created
        self.stored_preset = created.preset
        self.started: ev.Started | None = None
        self.ended: ev.Ended | None = None
        self.paused = False
        self.members: dict[int, Member] = {}
        self.configs: list[ev.Params] = []
        self.history = History()
        self.happenings: list[Happening] = []
        self.to_repeat: list[ev.Steer] = []
        self.rounds = 0
        self.earlier_rows = array("q")
        """For each row, the last row of the same weights before it, which is the donor's after a copy; or -1."""
        self.rungs: list[ev.Rung] = []
        self.rates: list[ev.Rates] = []
        self.timings: dict[int, float] = {}
        self.errors: dict[str, list[int]] = {}
        """What the user's code has raised, and in which members."""
        self.notes: list[str] = []
        self.best: ev.Best | None = None
        self.best_params: ev.Params = {}
        self.best_row = -1
        self._bests: list[tuple[ev.Best, int]] = []
        """Each that has been the best, with its row."""
        self.step = self.member_steps = 0
        self.seconds = 0.0
        self.damaged_lines = 0
        self.version = 0
        """Rises with every event, so that a screen knows when to draw."""

    @cached_property
    def preset(self) -> Preset:
        return build(self.stored_preset, "the run's preset")

    def set_preset(self, stored: dict[str, Any]) -> None:
        self.stored_preset = stored
        self.__dict__.pop("preset", None)

    @property
    def metric(self) -> str:
        return self.started.metric if self.started else self.preset.train.metric or "score"

    @property
    def maximize(self) -> bool:
        return self.started.maximize if self.started else True

    @property
    def unit(self) -> str:
        """What the history's `at` column counts."""
        return "epoch" if self.preset.counts_epochs else "step"

    @property
    def tie_breaker(self) -> str:
        """The history's column that decides between equal scores, the lower value winning. It may be all NaN."""
        scored = self.history.names("valid_")
        return next((f"valid_{name}" for name in LOSS_NAMES if f"valid_{name}" in scored), "valid_loss")

    @property
    def all_diverged(self) -> bool:
        return self.ended is not None and self.ended.reason == "diverged"

    @property
    def inherited(self) -> list[ev.Trial]:
        """None are, once the data or the code has proved to differ from the parent's."""
        origin = self.created.origin
        return origin.trials if origin and not changed_since(origin, self.started) else []

    def rank_by(self, metric: str, maximize: bool | None) -> None:
        """Look at the run by another of its metrics."""
        names = [name.removeprefix("valid_") for name in self.history.names("valid_")]
        if not self.started or metric not in names:
            raise InputError(f"The run has no metric '{metric}'. {suggest(metric, names)}")
        if metric != self.metric:  # Inherited trials have only the run's own metric.
            self.created = replace(self.created, origin=None)
        if maximize is None and metric != self.metric and metric not in BUILT_IN_METRICS:
            raise InputError(f"Is a higher or a lower '{metric}' better? Say so with --maximize or --minimize")
        if maximize is None:
            maximize = self.maximize if metric == self.metric else metric in MAXIMIZED
        self.started = replace(self.started, metric=metric, maximize=maximize)

    @property
    def unsaved_best(self) -> ev.Best | None:
        """What scored better than `best`, but was lost with the run's process before its weights were saved."""
        return self._bests[-1][0] if self._bests and self._bests[-1][0] is not self.best else None

    def fall_back_to(self, member: int, step: int) -> None:
        """Take an earlier best for the winner, if this member was one at this step."""
        for event, row in self._bests:
            if (event.member, event.step) == (member, step) and event is not self.best:
                self._crown(event, row)
                self.version += 1

    def _crown(self, event: ev.Best, row: int) -> None:
        self.best, self.best_row = event, row
        self.best_params = self.configs[int(self.history["config"][row])]

    def params(self, member: Member) -> ev.Params:
        return self.configs[member.config]

    def latest(self, column: str) -> Column:
        """Each member's last value, in the order of `members`; NaN before its first score."""
        rows = np.fromiter((member.row for member in self.members.values()), np.intp, len(self.members))
        values = np.full(len(rows), np.nan)
        values[rows >= 0] = self.history[column][rows[rows >= 0]]
        return values

    def values(self, name: str, rows: np.ndarray) -> Column:
        """A numeric hyperparameter at these rows of the history; NaN where it is not a number."""
        used, where = np.unique(self.history["config"][rows], return_inverse=True)
        found = (self.configs[int(config)].get(name) for config in used)
        return np.array([value if isinstance(value, int | float) else math.nan for value in found], float)[where]

    def apply(self, event: ev.Event) -> None:
        self.version += 1
        match event:
            case ev.Replace():
                member = self.members[event.member]
                # A copy takes all of its donor's values, and some that it had may be idle in the donor.
                params = self.params(member) | event.params
                for name in event.old:
                    if name not in event.params:
                        params.pop(name, None)
                member.config = self._config(params)
                member.replaced, member.inherited_row = event, self.members[event.donor].row
                self.happenings.append(event)
            case ev.Scores():
                self._score(event)
            case ev.Add():
                self.members[event.member] = Member(event.member, event.group, self._config(event.params))
            case ev.Retune():
                for member in map(self.members.__getitem__, event.members):
                    member.config = self._config(self.params(member) | event.params)
                self.happenings.append(event)
            case ev.Drop():
                self.members[event.member].dropped = event
                self.happenings.append(event)
            case ev.Best():
                member = self.members[event.member]
                if member.row < 0:
                    raise ValueError("the best member has no scores")
                self._bests.append((event, member.row))
                self._crown(event, member.row)
            case ev.Rung():
                self.rungs.append(event)
            case ev.Rates():
                self.rates.append(event)
            case ev.Timing():
                self.timings.update(zip(event.groups, event.seconds, strict=True))
            case ev.Note():
                self.notes.append(event.text)
            case ev.Paused():
                self.paused = event.paused
            case ev.Started():
                self.started, self.ended, self.paused = event, None, False
                if self._bests:
                    self._crown(*self._bests[-1])
            case ev.Steer():
                self.to_repeat = self.to_repeat[1:]  # No new act is taken until all of these are done.
                if event.action.endswith("protect") and event.member is not None:
                    self.members[event.member].protected = event.action == "protect"
                if event.action not in ("retune", "replace", "drop"):  # Those show as the decisions that follow.
                    self.happenings.append(event)
            case ev.Rewind() | ev.Amend():
                self.set_preset(event.preset)
                if isinstance(event, ev.Rewind):
                    self.ended, self.paused, self.to_repeat = None, False, event.to_repeat
            case ev.Ended():
                self.ended, self.paused = event, False
                self.seconds, self.member_steps = event.seconds, event.member_steps

    def _config(self, params: ev.Params) -> int:
        self.configs.append(params)
        return len(self.configs) - 1

    def _score(self, event: ev.Scores) -> None:
        members = [self.members[member] for member in event.members]
        at = event.steps
        if self.preset.counts_epochs and self.started and (rows := self.started.rows):
            at = [step // epoch_steps(self.params(one), rows) for step, one in zip(at, members, strict=True)]
        first_row = len(self.history)
        self.history.append(
            {
                "member": event.members,
                "step": event.steps,
                "at": at,
                "config": [one.config for one in members],
            }
            | {f"train_{name}": values for name, values in event.train.items()}
            | {f"valid_{name}": values for name, values in event.valid.items()}
        )
        self.earlier_rows.extend([one.row if one.inherited_row < 0 else one.inherited_row for one in members])
        for row, member in enumerate(members, first_row):
            member.row, member.inherited_row, member.diverged = row, -1, False
        for values in (event.train.get("loss"), event.valid.get("loss"), event.valid.get(self.metric)):
            if values and not all(values):  # Far quicker than looking for None, and 0 is rare.
                for member, value in zip(members, values, strict=True):
                    member.diverged |= value is None
        for number, error in event.errors.items():
            self.members[number].diverged = True
            self.errors.setdefault(error, []).append(number)
        self.rounds += 1
        self.step = max(self.step, *event.steps)
        self.seconds, self.member_steps = event.seconds, event.member_steps
