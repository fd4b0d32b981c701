"""The loop that joins method, population and journal."""

import contextlib
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import InvalidStateError

from msgspec.structs import replace

from tui_hpt.analysis import comparison
from tui_hpt.config.secrets import environment_values, hidden
from tui_hpt.engine.population import Snapshot
from tui_hpt.errors import InputError
from tui_hpt.journal import commands, steering
from tui_hpt.journal import events as ev
from tui_hpt.runner import decisions, startup
from tui_hpt.runner.checkpoints import Checkpoints, Progress
from tui_hpt.runner.job import HAND_OVER, Halted, Job
from tui_hpt.runner.measures import Pace, Probes
from tui_hpt.runner.reading import Reading
from tui_hpt.runner.record import Record

CHECKPOINT_SECONDS = 30.0
CHECKPOINT_SHARE = 0.03
POLL = 0.2
"""Seconds between looks at the commands, and between reports of progress."""
SLOW_START = 3.0
"""Seconds after which a first step that has neither ended nor failed counts as a start."""


class Runner:
    def __init__(self, job: Job, record: Record, reading: Reading) -> None:
        self._job, self._record, self._pulse = job, record, job.claim.pulse
        self._checkpoints = Checkpoints(job.run)
        start = startup.prepare(job, record, self._checkpoints, reading, self._preparing)
        self._parts, self._population, self._method = start.parts, start.parts.population, start.parts.method
        self._best: Snapshot | None = start.best
        self._member_steps = start.member_steps
        self._origin = start.parts.began - start.seconds
        self._checkpointed, self._checkpoint_cost = time.monotonic(), 0.0
        self._polled = 0.0
        self._secrets = environment_values(job.preset.stored())
        self._steering_waits = False
        self._pace, self._probes = Pace(), Probes(start.parts)
        self._slow_start = threading.Timer(SLOW_START, self._announce)
        self._slow_start.daemon = True

    def run(self) -> None:
        try:
            self._report("")
            status, reason = self._train()
            self._report("saving")
            self._checkpoint()
            if reason != HAND_OVER:
                test = self._population.test(self._best) if self._best and status == "finished" else None
                clocks = self._seconds, self._member_steps
                self._record.end(ev.Ended(status, reason, *clocks, dict(test) if test else None))
        finally:
            self._slow_start.cancel()
            self._parts.close()

    @property
    def _seconds(self) -> float:
        return round(time.monotonic() - self._origin, 4)

    def _train(self) -> tuple[str, str]:
        """Returns the status and the reason that the run ends with."""
        just_scored = False
        while True:
            plan = self._method.plan()
            if plan:
                self._carry_out(plan.decisions)
                if not plan.targets:
                    continue
            # Steering comes after the method's own decisions, which would otherwise undo it at once.
            if just_scored and self._steer():
                just_scored = False
                continue
            if not plan:
                reason = self._method.outcome()
                return "failed" if reason == "diverged" else "finished", reason
            if ending := self._advance(plan.targets):
                return ending
            self._evaluate()
            just_scored = True

    def _advance(self, targets: dict[int, int]) -> tuple[str, str] | None:
        members = [self._population.members[member] for member in targets]
        under_way = sum(member.step - member.scored for member in members)
        self._pulse.planned = self._member_steps - under_way + self._method.remaining()
        limit = self._job.preset.train.max_time or math.inf
        for done in self._population.train(targets):
            self._member_steps += done
            if done:
                self._announce()
            elif not self._slow_start.ident:
                self._slow_start.start()
            self._attend()
            if self._job.halt:
                return "stopped", self._job.halt
            # An interval that is trained gets its scores, and so does the first, so that there is a result.
            late = self._seconds >= limit and len(self._record.view.history)
            if late and any(member.step < targets[member.id] for member in members):
                return "finished", "max_time"
        return None

    def _evaluate(self) -> None:
        method, ranks = self._method, self._job.preset.method.ranks
        scores = self._population.evaluate(valid=ranks, train=ranks and self._job.preset.train.eval_train)
        each = scores.values()
        train, valid = _columns([score.train for score in each]), _columns([score.valid for score in each])
        errors = {member: hidden(score.error, self._secrets) for member, score in scores.items() if score.error}
        steps = [score.step for score in each]
        decided = method.observe(scores)
        self._record.append([ev.Scores(list(scores), steps, train, valid, self._seconds, self._member_steps, errors)])
        if method.probes:
            self._record.append(self._probes.take(self._record.view))
        self._carry_out(decided)
        if method.probes and (winner := comparison.winner(view := self._record.view)) is not None:
            row = view.members[winner].row
            if row != view.best_row:
                scores_then = {name[6:]: float(view.history[name][row]) for name in view.history.names("valid_")}
                self._carry_out([ev.Best(int(view.history["step"][row]), winner, dict(scores_then))])

    def _carry_out(self, decided: Sequence[ev.Decision]) -> None:
        if decided:
            decisions.apply(decided, self._parts)
            for event in decided:
                if isinstance(event, ev.Best):
                    self._best = self._population.snapshot(event.member)
            self._record.append(decided)

    def _steer(self) -> bool:
        """Repeat the acts that a resume has undone, each at its own evaluation, and carry out new ones."""
        view = self._record.view
        repeats = [act for act in view.to_repeat if act.round <= view.rounds]
        fresh = (
            commands.take_steering(self._job.run) if self._steering_waits and not view.to_repeat[len(repeats) :] else []
        )
        for act in (*repeats, *fresh):
            try:
                # A resumed run has its latest budget already.
                if (amended := steering.check(view, act)) and act in fresh:
                    self._job.preset = amended
                    self._method.set_budget(amended)
                    self._record.append([ev.Amend(amended.stored())])
            except InputError as refusal:
                if act in fresh:
                    self._record.append([ev.Note(f"Steering was refused: {refusal}")])
                    continue
            self._record.append([replace(act, round=view.rounds, step=view.step)])
            self._carry_out(self._method.steer(act))
        if fresh:
            self._record.sync()
        return bool(repeats or fresh)

    def _attend(self) -> None:
        """Between steps: obey commands, tell of progress, and save when it is time."""
        if time.monotonic() - self._polled >= POLL:
            self._poll()
        if self._job.paused and not self._job.halt:
            self._wait_while_paused()
        every = self._job.preset.checkpoint.every or max(CHECKPOINT_SECONDS, self._checkpoint_cost / CHECKPOINT_SHARE)
        if time.monotonic() - self._checkpointed >= every and not self._job.halt:
            self._checkpoint()

    def _poll(self) -> None:
        pulse = self._pulse
        pulse.seconds, pulse.member_steps = self._seconds, self._member_steps
        pulse.step = max((member.step for member in self._population.members.values()), default=0)
        pulse.workers = self._population.workers()
        self._pace.update(pulse, self._job.preset.train.max_time)
        self._job.claim.publish()
        self._record.refresh_summary()
        self._polled = time.monotonic()
        self._obey()

    def _obey(self) -> None:
        actions, self._steering_waits = commands.take(self._job.run)
        for action in actions:
            if action == "stop":
                self._job.halt = "asked to stop"
            else:
                self._job.paused = action == "pause"

    def _wait_while_paused(self) -> None:
        self._record.append([ev.Paused(True)])
        self._checkpoint()
        self._record.refresh_summary(now=True)
        self._announce()
        asleep = time.monotonic()
        while self._job.paused and not self._job.halt:
            time.sleep(POLL)
            self._obey()
        self._origin += time.monotonic() - asleep
        self._checkpointed = time.monotonic()
        self._record.append([ev.Paused(False)])
        self._record.refresh_summary(now=True)

    def _checkpoint(self) -> None:
        start = time.monotonic()
        self._member_steps += self._population.settle()
        self._record.sync()
        clocks = self._seconds, self._member_steps
        progress = Progress(self._record.offset, self._method.saved(), *clocks, self._parts.machine)
        self._checkpoints.write(progress, self._population, self._best)
        self._checkpointed = time.monotonic()
        self._checkpoint_cost = self._checkpointed - start

    def _announce(self) -> None:
        if not self._job.started.done():
            with contextlib.suppress(InvalidStateError):
                self._job.started.set_result(None)

    def _report(self, doing: str) -> None:
        self._pulse.doing = doing
        self._job.claim.publish()

    def _preparing(self, doing: str) -> None:
        self._report(doing)
        self._obey()
        if self._job.halt:
            raise Halted


def _columns(rows: list[dict[str, float]]) -> dict[str, list[ev.Number]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {
        name: [value if math.isfinite(value := row.get(name, math.nan)) else None for row in rows] for name in names
    }
