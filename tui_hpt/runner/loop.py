"""The loop that joins method, backend and journal."""

from tui_hpt.backend.base import Finished, Lost, Outcome, Read, Scored
from tui_hpt.journal import events as ev
from tui_hpt.journal.members import Result
from tui_hpt.runner.control import POLL, Control
from tui_hpt.runner.job import HAND_OVER, Job
from tui_hpt.runner.progress import Progress
from tui_hpt.runner.record import Record
from tui_hpt.runner.scribe import Scribe
from tui_hpt.runner.startup import Start
from tui_hpt.runner.steering import Steering
from tui_hpt.work import Tested


class Runner:
    def __init__(self, job: Job, record: Record, start: Start) -> None:
        self._record, self._members = record, record.view.members
        self._method, self._backend, self._crew = start.method, start.pool, start.crew
        self._progress = Progress(job.lock, record, start)
        self._scribe = Scribe(record, start.method, start.crew.log)
        self._steering = Steering(job, record, start.pool, start.method)
        self._control = Control(job, record, start.pool, self._progress, self._steering)

    def run(self) -> None:
        # A resume is a method that hears all earlier results at once.
        self._scribe.choose_winner([member.last for member in self._members.values()])
        self._go_on(self._members.results(range(len(self._members.history))))
        while not self._control.is_over:
            outcomes = self._backend.poll(POLL)
            results = [result for outcome in outcomes for result in self._enter(outcome)]
            if self._control.attend() or outcomes:
                self._go_on(results)
        self._end()

    def _go_on(self, results: list[Result]) -> None:
        """Decide, steer, and hand out the work that follows."""
        method, members = self._method, self._members
        method.budget.note(results)
        method.budget.seconds, method.budget.workers = self._record.view.seconds, len(self._crew.workers)
        self._decide(results)
        # Steering comes after the method's own decisions, which would otherwise undo it at once.
        if self._steering.is_wanted and not self._control.ending and self._steering.carry_out():
            self._decide([])
        if self._control.ending:
            return
        self._hand_out_work()
        while method.config.recruits and (free := self._backend.free()):
            if not (recruited := method.recruit(members, free)):
                break
            self._record.append(recruited)
            self._hand_out_work()
        if not members.busy:
            self._control.finish()

    def _hand_out_work(self) -> None:
        suggested = self._method.suggest(self._members, self._backend.free())
        work = [one for one in suggested if one.member not in self._steering.held_back]
        self._members.busy.update(one.member for one in work)
        self._backend.submit(work)

    def _decide(self, results: list[Result]) -> None:
        while decisions := self._method.on_results(self._members, results):
            self._record.append(decisions)
            results = []

    def _enter(self, outcome: Outcome) -> list[Result]:
        """Journal an outcome, and return its results."""
        if imported := self._crew.take_imported():
            self._record.append([ev.Imported(imported)])
        match outcome:
            case Scored():
                self._members.busy.difference_update(score.member for score in outcome.scores)
                results = self._scribe.write_scores(outcome, self._progress.seconds)
                self._scribe.choose_winner(results)
                return results
            case Read():
                self._scribe.checks.after_reads(outcome.members, outcome.reads)
            case Lost():
                self._scribe.write_loss(outcome)
            case Finished(member):
                self._members.busy.discard(member)
                self._record.append([ev.Drop(self._members[member].last.step, member, "ended")])
                self._method.on_ending(self._members, self._members[member])
            case ev.Launched(member, command):
                self._record.append([ev.Launched(member, list(map(self._scribe.hide, command)))])
            case ev.Stacks():
                self._record.append([outcome])
            case str():
                self._record.append([ev.Note(self._scribe.hide(outcome))])
        return []

    def _end(self) -> None:
        assert self._control.ending
        status, reason = self._control.ending
        if reason == HAND_OVER:
            return
        if status == "finished" and (outcome := self._method.outcome(self._members)) == "diverged":
            status, reason = "failed", outcome
        elif status == "finished":
            reason = reason or outcome
        tested = self._backend.tested if status == "finished" else Tested()
        clocks = self._progress.seconds, self._record.view.member_steps
        self._record.end(ev.Ended(status, reason, *clocks, dict(tested.scores) if tested.scores else None, tested.fit))
