"""A command without `{until}`. It runs from start to end unless it is stopped, and each of its reports is a step.

Its state is the running script. One that has been lost is made again by running the script from its start.
"""

from pathlib import Path

from tui_hpt.engine import messages as m
from tui_hpt.errors import Failure
from tui_hpt.scripts import snapshots
from tui_hpt.scripts.commands import CommandMembers
from tui_hpt.scripts.scores import Report
from tui_hpt.work import Score, StateId, Work


class RunOnce(CommandMembers):
    _step: int
    _report: Report | None
    _untrained: Report | None
    """A score from before training cannot tell members apart, so it is a step only if no other follows."""
    _is_last: bool
    """The work goes up to the budget, so the script may be about to save its model and end."""

    def held(self) -> set[StateId]:
        return {self._state} if self._state else set()

    def begin(self, command: m.Train, work: Work, keep: set[StateId]) -> None:
        if not work.start_from or work.start_from != self._state:
            self._stop()
            self._start(work, self._run_folder / "work" / f"member-{work.member}")
            self._step, self._untrained = 0, None
        self._work, self._state, self._waited = work, (work.member, command.batch), 0.0
        self._report, self._is_last = None, work.until == command.limit and not command.again

    def release(self, keep: set[StateId]) -> None:
        if self._state not in keep:
            self._stop()
            self._state = None

    def _prepare(self, workdir: Path) -> None:
        snapshots.empty(workdir)

    def _next_report(self) -> Report | None:
        assert self._launch
        report = self._launch.take()
        if report and report.is_untrained:
            self._untrained, report = report, self._launch.take()
        if not report and not self._step and self._launch.status == 0:
            return self._untrained
        return report

    def _outcome(self) -> Score | Failure | str | None:
        assert self._launch
        work, launch = self._work, self._launch
        while self._step < work.until and (report := self._next_report()):
            self._step, self._report = self._step + 1, report if self._step >= work.step else None
        is_running = launch.status is None
        if self._step == work.until and self._report:
            if self._is_last and is_running and not launch.reader.backlog and not self._is_overdue:
                return None
            return Score(work.member, self._step, self._report.train, self._report.valid)
        if is_running:
            return None
        if failure := launch.failure() or (not self._step and self._without_score()):
            return failure
        self._stop()
        if self._report:
            return Score(work.member, self._step, self._report.train, self._report.valid, ended=True)
        return "finished"
