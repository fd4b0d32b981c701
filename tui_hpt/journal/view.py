"""What a run looks like after its events: the one fold behind the console, `show` and every export."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from tui_hpt.config.clock import Clock
from tui_hpt.config.data import BUILT_IN_METRICS, LOSS_NAMES, MAXIMIZED
from tui_hpt.config.goals import Objective
from tui_hpt.config.hyperparameters import epoch_steps
from tui_hpt.config.loading import build
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, suggest
from tui_hpt.journal import events as ev
from tui_hpt.journal.front import Front
from tui_hpt.journal.history import Column
from tui_hpt.journal.members import Members
from tui_hpt.journal.migration import migrated
from tui_hpt.journal.origin import changed_since

Happening = ev.Replace | ev.Retune | ev.Drop | ev.Steer


class RunView:
    def __init__(self, created: ev.Created) -> None:
        self.created = created
        self.set_preset(created.preset)
        self.started: ev.Started | None = None
        self.ended: ev.Ended | None = None
        self.paused = False
        self.members = members = Members()
        self.history, self.configs, self.rungs = members.history, members.configs, members.rungs
        self.earlier_rows = members.earlier_rows
        self.happenings: list[Happening] = []
        self.rates: list[ev.Rates] = []
        self.timings: dict[int, float] = {}
        self.errors: dict[str, list[int]] = {}
        """Why members have failed, and which."""
        self.notes: list[str] = []
        self.commands: dict[int, list[str]] = {}
        """The latest of each member that has one."""
        self.best: ev.Best | None = None
        self.best_params: ev.Params = {}
        self.best_row = -1
        self.front = Front()
        """Empty unless the run has several objectives."""
        self._bests: list[tuple[ev.Best, int]] = []
        """Each that has been the best, with its row."""
        self.step = self.member_steps = 0
        self.seconds = 0.0
        self.batch_seconds: list[float] = []
        """What each of the members' batches took, in their order."""
        self.batch_ends: list[float] = []
        """When each ended, in the run's seconds."""
        self.batch_workers: list[int] = []
        self.silent: dict[int, float] = {}
        """From a live run's heartbeat: the members that give no sign of life, and for how many seconds."""
        self._numbers: dict[str, Column] = {}
        """By hyperparameter, its value in each of the `configs` so far."""
        self.damaged_lines = 0
        self.version = 0
        """Rises with every event, so that a screen knows when to draw."""

    @cached_property
    def preset(self) -> Preset:
        return build(self.stored_preset, "the run's preset")

    @cached_property
    def first_preset(self) -> Preset:
        """As the run began. An extended run keeps the intervals and the schedules of that budget."""
        return build(self._migrated(self.created.preset), "the run's preset")

    def _migrated(self, stored: dict[str, Any]) -> dict[str, Any]:
        return migrated(stored) if self.created.format == 1 else stored

    def set_preset(self, stored: dict[str, Any]) -> None:
        self.stored_preset = self._migrated(stored)
        self.__dict__.pop("preset", None)

    @property
    def metric(self) -> str:
        return self.started.metric if self.started else next(iter(self.preset.train.metrics), "score")

    @property
    def maximize(self) -> bool:
        return self.started.maximize if self.started else True

    @property
    def objectives(self) -> list[Objective]:
        return [Objective(self.metric, self.maximize), *self.preset.further_objectives]

    @property
    def clock(self) -> Clock:
        return Clock(self.preset, self.started.rows if self.started else None)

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
        self.version += 1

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

    def set_silent(self, silent: dict[int, float]) -> None:
        self.version += silent.keys() != self.silent.keys()
        self.silent = silent

    def _crown(self, event: ev.Best, row: int) -> None:
        self.best, self.best_row = event, row
        self.best_params = self.params_at(row)

    def params_at(self, row: int) -> ev.Params:
        """The values that were in force during the steps before a row of the history."""
        return self.configs[int(self.history["config"][row])]

    def scores_at(self, row: int) -> ev.Metrics:
        """A row's finite validation scores."""
        scores = {name: float(self.history[name][row]) for name in self.history.names("valid_")}
        return {name.removeprefix("valid_"): score for name, score in scores.items() if not math.isnan(score)}

    @property
    def shortfalls(self) -> Column:
        """How far each row is from meeting the requirements."""
        return self.history["shortfall"] if self.members.requirements else np.zeros(len(self.history))

    def latest(self, column: str) -> Column:
        """Each member's last value, in the order of `members`; NaN before its first score."""
        rows = np.fromiter((member.last.row for member in self.members.values()), np.intp, len(self.members))
        values = np.full(len(rows), np.nan)
        values[rows >= 0] = self.history[column][rows[rows >= 0]]
        return values

    def values(self, name: str, rows: np.ndarray) -> Column:
        """A numeric hyperparameter at these rows of the history; NaN where it is not a number."""
        known = self._numbers.get(name, np.empty(0))
        if len(known) < len(self.configs):
            found = (params.get(name) for params in self.configs[len(known) :])
            added = [value if isinstance(value, int | float) else math.nan for value in found]
            known = self._numbers[name] = np.append(known, added)
        return known[self.history["config"][rows].astype(np.intp)]

    def apply(self, event: ev.Event) -> None:
        self.version += 1
        self.members.apply(event)
        match event:
            case ev.Replace():
                self.happenings.append(event)
            case ev.Retune():
                self.happenings.append(event)
                self._numbers.clear()  # It may have given earlier configs a value that they lacked.
            case ev.Scores():
                for member, error in event.errors.items():
                    self.errors.setdefault(error, []).append(member)
                if self.members.other_columns:
                    self.front.add(self.members[member].last for member in event.members)
                self.batch_seconds.append(max(0, event.seconds - self.seconds) if event.took is None else event.took)
                self.batch_ends.append(event.seconds)
                self.batch_workers.append(event.worker)
                self.step = max(self.step, *event.steps)
                self.seconds, self.member_steps = event.seconds, event.member_steps
            case ev.Drop():
                if event.error:
                    self.errors.setdefault(event.error, []).append(event.member)
                self.happenings.append(event)
            case ev.Best():
                self._bests.append((event, self._row_of(event.member, event.step)))
                self._crown(*self._bests[-1])
            case ev.Rates():
                self.rates.append(event)
            case ev.Timing():
                self.timings.update(zip(event.groups, event.seconds, strict=True))
            case ev.Note():
                self.notes.append(event.text)
            case ev.Launched():
                self.commands[event.member] = event.command
            case ev.Paused():
                self.paused = event.paused
            case ev.Started():
                self._start(event)
            case ev.Imported() if self.started:
                self.started.fingerprints.update(event.fingerprints)
            case ev.Steer() if event.action not in ("retune", "replace", "drop"):  # Those show as decisions.
                self.happenings.append(event)
            case ev.Amend():
                self.set_preset(event.preset)
            case ev.Rewind():
                self.set_preset(event.preset)
                self.ended, self.paused = None, False
            case ev.Ended():
                self.ended, self.paused = event, False
                self.seconds, self.member_steps = event.seconds, event.member_steps

    def _start(self, event: ev.Started) -> None:
        self.started, self.ended, self.paused = event, None, False
        self.members.score_column = f"valid_{event.metric}" if self.preset.method.ranks else "train_loss"
        self.members.other_columns = [f"valid_{objective.metric}" for objective in self.objectives[1:]]
        self.members.requirements = self.preset.train.requirements
        if not len(self.history):
            self.front = Front(self.objectives)
        if self.preset.counts_epochs and (rows := event.rows):
            self.members.ticks = lambda step, params: step // epoch_steps(params, rows)
        if self._bests:
            self._crown(*self._bests[-1])

    def _row_of(self, member: int, step: int) -> int:
        if (last := self.members[member].last).step == step and last.row >= 0:
            return last.row
        return int(np.flatnonzero((self.history["member"] == member) & (self.history["step"] == step))[-1])
