"""When states go to disk, and when a checkpoint is made of them."""

import time
from collections import defaultdict
from collections.abc import Callable

from tui_hpt.backend.checkpoints import Checkpoints, Manifest
from tui_hpt.backend.crew import Worker
from tui_hpt.backend.exporter import Exporter
from tui_hpt.backend.rhythm import SOONEST, USUAL, Rhythm
from tui_hpt.backend.states import States, Unfinished
from tui_hpt.engine import messages as m
from tui_hpt.journal.view import RunView


class Keeper:
    def __init__(
        self,
        exporter: Exporter,
        view: RunView,
        states: States,
        checkpoints: Checkpoints,
        sync_journal: Callable[[], None],
        *,
        crashes: bool,
    ) -> None:
        """Where workers may have `crashes`, they save as often as is cheap."""
        self._exporter, self._states, self._checkpoints = exporter, states, checkpoints
        self._sync_journal = sync_journal
        self._can_save = view.preset.can_pause
        every = view.preset.checkpoint.every
        self._saves: dict[Worker, Rhythm] = defaultdict(lambda: Rhythm(every, SOONEST if crashes else USUAL))
        self._manifests = Rhythm(every and min(every, SOONEST))
        self._new_files: set[str] = set()
        self._saved_at: dict[Worker, tuple[int, int]] = {}
        """The batch that each worker had under way when it last saved, and its member-steps."""
        self.one_by_one = False
        """A save has crashed, and so each state is saved alone to find the member at fault."""

    def save(self, worker: Worker, *, now: bool) -> m.Save | None:
        """What an idle worker should save, if anything: what others wait for, and all else when that is due."""
        saved, lost = self._states.saved, self._states.lost
        if not self._can_save:
            return None
        if worker.owed:
            owed, worker.owed = [one for one in worker.owed & worker.held if one not in saved], set()
            if owed:
                return m.Save(owed[:1] if self.one_by_one else owed, under_way=False, durable=False)
        if not (now or self._saves[worker].is_due):
            return None
        batch = worker.batch
        under_way = bool(
            batch and batch.member_steps and self._saved_at.get(worker) != (batch.number, batch.member_steps)
        )
        wanted = self._states.current() | self._exporter.wanted()
        states = sorted(one for one in worker.held if one in wanted and one not in saved and one not in lost)
        if not states and not under_way:
            return None
        return m.Save(states[:1] if self.one_by_one else states, under_way and not self.one_by_one, durable=True)

    def stored(self, worker: Worker, command: m.Save, stored: m.Stored) -> None:
        self._states.saved.update(stored.states)
        if worker.batch:
            for work in worker.batch.work:
                if found := stored.under_way.get(work.member):
                    self._states.add_unfinished(Unfinished(work.member, work.start_from, work.params, found))
        self._new_files |= {saved.file for saved in (*stored.states.values(), *stored.under_way.values())}
        if command.durable:
            if worker.batch:
                self._saved_at[worker] = worker.batch.number, worker.batch.member_steps
            if not self.one_by_one:
                self._saves[worker].done(time.monotonic() - worker.since)

    def commit(self, *, now: bool = False) -> None:
        """Write a manifest, if states have been saved since the last and it is time."""
        if self._new_files and (now or self._manifests.is_due):
            start = time.monotonic()
            self._sync_journal()
            saved, unfinished = self._states.prune(self._exporter.wanted())
            self._checkpoints.write(Manifest(list(saved.items()), unfinished), self._new_files)
            self._new_files = set()
            self._manifests.done(time.monotonic() - start)
