"""When states and the best weights go to disk. Saving takes a small share of the time, whatever their size."""

import time
from collections import defaultdict
from collections.abc import Callable

from tui_hpt.backend.checkpoints import Checkpoints, Manifest
from tui_hpt.backend.crew import Worker
from tui_hpt.backend.states import States, Unfinished
from tui_hpt.engine import messages as m
from tui_hpt.files import sync
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.work import StateId

SOONEST, USUAL = 1.0, 30.0
"""Seconds between saves."""
SMALL_SHARE, LARGEST_SHARE = 0.01, 0.03
"""Of the time. Saves come sooner than usual where they take a small share, and later where they would take too much."""


class _Rhythm:
    def __init__(self, every: float | None, soonest: float = SOONEST) -> None:
        self._every, self._soonest = every, soonest
        self.done(0)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def done(self, cost: float) -> None:
        gap = max(self._soonest, min(USUAL, cost / SMALL_SHARE), cost / LARGEST_SHARE)
        self._next = time.monotonic() + (self._every or gap)


class Keeper:
    def __init__(
        self,
        run: Run,
        view: RunView,
        states: States,
        checkpoints: Checkpoints,
        sync_journal: Callable[[], None],
        *,
        crashes: bool,
    ) -> None:
        """Where workers may have `crashes`, they save as often as is cheap."""
        self._run, self._view, self._states, self._checkpoints = run, view, states, checkpoints
        self._sync_journal = sync_journal
        every = view.preset.checkpoint.every
        self._saves: dict[Worker, _Rhythm] = defaultdict(lambda: _Rhythm(every, SOONEST if crashes else USUAL))
        self._exports, self._manifests = _Rhythm(every and min(every, USUAL)), _Rhythm(every and min(every, SOONEST))
        self._new_files: set[str] = set()
        self._saved_at: dict[Worker, tuple[int, int]] = {}
        """The batch that each worker had under way when it last saved, and its member-steps."""
        self._best: tuple[int, StateId | None] = -1, None
        self.exported: StateId | None = None
        self.one_by_one = False
        """A save has crashed, and so each state is saved alone to find the member at fault."""

    @property
    def best(self) -> StateId | None:
        if self._best[0] != (row := self._view.best_row):
            self._best = row, self._view.members.result(row).state
        return None if self._best[1] in self._states.lost else self._best[1]

    def save(self, worker: Worker, *, now: bool) -> m.Save | None:
        """What an idle worker should save, if anything: what others wait for, and all else when that is due."""
        saved, lost = self._states.saved, self._states.lost
        if worker.owed:
            owed, worker.owed = [one for one in worker.owed & worker.held if one not in saved], set()
            if owed:
                return m.Save(owed[:1] if self.one_by_one else owed, under_way=False, durable=False)
        if not (now or self._saves[worker].is_due):
            return None
        batch = worker.batch
        under_way = bool(batch and self._saved_at.get(worker) != (batch.number, batch.member_steps))
        wanted = self._states.current() | {self.best}
        states = sorted(one for one in worker.held if one in wanted and one not in saved and one not in lost)
        if not states and not under_way:
            return None
        return m.Save(states[:1] if self.one_by_one else states, under_way and not self.one_by_one, durable=True)

    def stored(self, worker: Worker, command: m.Save, stored: m.Stored) -> None:
        self._states.saved.update(stored.states)
        for work in worker.batch.work if worker.batch else ():
            if found := stored.under_way.get(work.member):
                self._states.add_unfinished(Unfinished(work.member, work.start_from, work.params, found))
        self._new_files |= {saved.file for saved in (*stored.states.values(), *stored.under_way.values())}
        if command.durable:
            if worker.batch:
                self._saved_at[worker] = worker.batch.number, worker.batch.member_steps
            if not self.one_by_one:
                self._saves[worker].done(time.monotonic() - worker.since)

    def wants_export(self, *, now: bool) -> bool:
        return (now or self._exports.is_due) and self.best is not None and self.best != self.exported

    def take_export(self, worker: Worker, state: StateId, file: str) -> None:
        self._sync_journal()
        (self._run.folder / file).replace(self._run.best_weights)
        sync(self._run.folder)
        self.exported = state
        self._exports.done(time.monotonic() - worker.since)

    def commit(self, *, now: bool = False) -> None:
        """Write a manifest, if states have been saved since the last and it is time."""
        if self._new_files and (now or self._manifests.is_due):
            start = time.monotonic()
            self._sync_journal()
            saved, unfinished = self._states.prune(self.best)
            self._checkpoints.write(Manifest(list(saved.items()), unfinished), self._new_files)
            self._new_files = set()
            self._manifests.done(time.monotonic() - start)
