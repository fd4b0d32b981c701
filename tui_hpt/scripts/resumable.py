"""A command with `{until}`. It is launched for each interval, and goes on from what it has saved in its workdir.

Its state is a snapshot of that folder, so it can be paused, promoted and copied.
"""

from collections.abc import Mapping
from pathlib import Path

from tui_hpt.config.preset import Preset
from tui_hpt.engine import messages as m
from tui_hpt.errors import Failure, InputError
from tui_hpt.journal.weights import unpack_workdir
from tui_hpt.scripts import snapshots
from tui_hpt.scripts.commands import CommandMembers
from tui_hpt.scripts.scores import Report
from tui_hpt.work import Score, StateId, Work

MOST_FURTHER_REPORTS = 2
"""Besides one for each step, as a score before the first and another at the end are."""
_PROMISE = "With {until}, the script has to go on from what it saved in {workdir}, and stop at that step"


class Resumable(CommandMembers):
    def __init__(self, preset: Preset, metric: str | None, run_folder: Path, worker: int) -> None:
        super().__init__(preset, metric, run_folder, worker)
        self._worker, self._store = worker, run_folder / f"swap-{worker}"
        snapshots.empty(self._store)
        self._files: dict[StateId, Path] = {}
        self._in_place: dict[StateId, snapshots.Signature] = {}
        """How each state's workdir looked, which spares unpacking it while nothing has changed there."""
        self._reports: list[Report] = []
        self._further: int | None = None
        """The reports beyond its steps that the member's first launch gave."""
        self._workdir: Path
        self._origin: Path | None
        """The snapshot that the work starts from."""

    def held(self) -> set[StateId]:
        return {*self._files, *filter(None, [self._state])}

    def files(self) -> Mapping[StateId, Path]:
        return self._files

    def begin(self, command: m.Train, work: Work, keep: set[StateId]) -> None:
        self._stop()
        # The member may be training elsewhere meanwhile, in its own workdir.
        name = f"again-{self._worker}-{work.member}" if command.again else f"member-{work.member}"
        self._workdir, self._further, self._origin = self._run_folder / "work" / name, None, None
        if work.start_from:
            source = command.sources.get(work.member)
            self._origin = self._run_folder / source.file if source else self._files[work.start_from]
            self._further = snapshots.label_of(self._origin)["further_reports"]
        self.release({*keep, *filter(None, [work.start_from])})
        self._work, self._state, self._waited, self._reports = work, (work.member, command.batch), 0.0, []
        self._start(work, self._workdir)

    def release(self, keep: set[StateId]) -> None:
        if self._state not in keep:
            self._stop()
            self._state = None
        for state in self._files.keys() - keep:
            self._files.pop(state).unlink()
            del self._in_place[state]

    def _prepare(self, workdir: Path) -> None:
        start = self._work.start_from
        if start and self._in_place.get(start) == snapshots.signature(workdir):
            return
        snapshots.empty(workdir)
        if self._origin:
            unpack_workdir(self._origin, workdir)

    def _outcome(self) -> Score | Failure | str | None:
        assert self._launch and self._state
        work, launch = self._work, self._launch
        self._reports += iter(launch.take, None)
        self._check_reports()
        if launch.status is None:
            return None
        if failure := launch.failure() or (not self._reports and not work.step and self._without_score()):
            return failure
        self._stop()
        if not self._reports:
            return "finished"
        if not (signature := snapshots.signature(self._workdir)):
            raise InputError(f"code.command: the script has saved nothing in {{workdir}}. {_PROMISE}")
        further = len(self._reports) - work.until if self._further is None else self._further
        file = self._store / "member-{}-{}.zip".format(*self._state)
        snapshots.save(self._workdir, file, {"further_reports": further})
        self._files[self._state], self._in_place[self._state] = file, signature
        return Score(work.member, work.until, self._reports[-1].train, self._reports[-1].valid)

    def _check_reports(self) -> None:
        work, count = self._work, len(self._reports)
        is_from_scratch = self._further is not None and self._further >= 0 and count >= work.until + self._further
        if is_from_scratch or count > work.until - work.step + MOST_FURTHER_REPORTS:
            self._stop()
            doing = "starts from scratch" if work.step else "does not stop"
            raise InputError(
                f"code.command: the script {doing}. It gave {count} scores on its way from step {work.step} to step "
                f"{work.until}. {_PROMISE}"
            )
