"""The weights that a run hands out: the winner's, which are tested at the end, and those of the Pareto front."""

import time
from collections.abc import Callable
from pathlib import Path

from tui_hpt.backend.crew import Worker
from tui_hpt.backend.rhythm import USUAL, Rhythm
from tui_hpt.backend.states import States
from tui_hpt.engine import messages as m
from tui_hpt.files import sync
from tui_hpt.journal import weights
from tui_hpt.journal.members import UNTRAINED, Result
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.work import StateId, Tested


class Exporter:
    def __init__(self, run: Run, view: RunView, states: States, sync_journal: Callable[[], None]) -> None:
        self._run, self._view, self._states, self._sync_journal = run, view, states, sync_journal
        every = view.preset.checkpoint.every
        self._rhythm = Rhythm(every and min(every, USUAL))
        self._winner = UNTRAINED
        self._exported = self.best if weights.winner_is_saved(run, view) else None
        self._tested: tuple[StateId | None, Tested] = None, Tested()
        self._front_files = {point.row: run.front_weights(point) for point in weights.saved_points(run, view)}
        self._unsaved_points: dict[StateId, Result] = {}
        self._front_version = -1
        self._under_way: tuple[Worker, Result, Path] | None = None
        self._seconds = 0.0
        """Spent on exports since all were last up to date."""

    @property
    def best(self) -> StateId | None:
        """None too where members have no states to hand out."""
        if not self._view.preset.can_pause:
            return None
        if self._winner.row != self._view.best_row:
            self._winner = self._view.members.result(self._view.best_row)
        return None if self._winner.state in self._states.lost else self._winner.state

    @property
    def tested(self) -> Tested:
        return self._tested[1] if self._tested[0] == self.best else Tested()

    def wanted(self) -> set[StateId]:
        """The states that must be kept, whatever becomes of their members."""
        return {*self._points_to_save(), *filter(None, [self.best])}

    def unfinished(self) -> list[StateId]:
        """The states that have yet to be exported or tested before the run can end."""
        best, points = self.best, list(self._points_to_save())
        return [best, *points] if best and not best == self._tested[0] == self._exported else points

    def has(self, worker: Worker, state: StateId) -> bool:
        return state in worker.held or state in self._states.saved

    def export(self, worker: Worker, *, now: bool) -> m.Export | None:
        """What an idle worker should write, if anything is due and no other is writing."""
        is_taken = self._under_way and isinstance(self._under_way[0].command, m.Export)
        if is_taken or not (now or self._rhythm.is_due):
            return None
        if self.best and self.best != self._exported and self.has(worker, self.best):
            self._under_way = worker, self._winner, self._run.best_weights
            return self._command(m.Export, self._winner)
        for state, point in self._points_to_save().items():
            if self.has(worker, state):
                self._under_way = worker, point, self._run.front_weights(point)
                return self._command(m.Export, point)
        return None

    def test(self) -> m.Export:
        return self._command(m.Test, self._winner)

    def note_test(self, state: StateId, tested: Tested | None) -> None:
        self._tested = state, tested or Tested()

    def take_export(self, file: str) -> None:
        """Put the file that the worker has written in its place, and remove those of points that have been beaten."""
        assert self._under_way
        worker, result, path = self._under_way
        self._sync_journal()
        path.parent.mkdir(exist_ok=True)
        (self._run.folder / file).replace(path)
        sync(path.parent)
        if path == self._run.best_weights:
            self._exported = result.state
        else:
            self._front_files[result.row], self._front_version = path, -1
        for row in self._front_files.keys() - {point.row for point in self._view.front.points()}:
            self._front_files.pop(row).unlink(missing_ok=True)
        self._seconds += time.monotonic() - worker.since
        if not any(self.has(worker, state) for state in self._points_to_save()):
            self._rhythm.done(self._seconds)
            self._seconds = 0.0

    def _points_to_save(self) -> dict[StateId, Result]:
        front, lost = self._view.front, self._states.lost
        if not self._view.preset.can_pause:
            return {}
        if self._front_version != front.version or not lost.keys().isdisjoint(self._unsaved_points):
            self._front_version = front.version
            points = (point for point in front.points() if point.row not in self._front_files)
            self._unsaved_points = {point.state: point for point in points if point.state and point.state not in lost}
        return self._unsaved_points

    def _command(self, kind: type[m.Export], result: Result) -> m.Export:
        started = self._view.started
        assert result.state and started and started.horizon
        work = self._view.members.work_behind(result.row)
        return kind(result.state, work, started.horizon, self._states.saved.get(result.state))
