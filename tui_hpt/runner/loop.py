"""The loop that joins method, population and journal."""

import contextlib
import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import InvalidStateError

from tui_hpt.engine.population import Member, Score, Snapshot
from tui_hpt.errors import InputError
from tui_hpt.journal import commands
from tui_hpt.journal import events as ev
from tui_hpt.runner.assembly import assemble
from tui_hpt.runner.checkpoints import Checkpoints, Progress
from tui_hpt.runner.job import HAND_OVER, Halted, Job
from tui_hpt.runner.record import Record

CHECKPOINT_SECONDS = 30.0
CHECKPOINT_SHARE = 0.03
POLL = 0.2
"""Seconds between looks at the commands, and between reports of progress."""
SLOW_START = 3.0
"""Seconds after which a first step that has neither ended nor failed counts as a start."""


class Runner:
    def __init__(self, job: Job, record: Record) -> None:
        self._job, self._record, self._pulse = job, record, job.claim.pulse
        self._checkpoints = Checkpoints(job.run)
        self._best: Snapshot | None = None
        self._member_steps = self._planned = 0
        self._recent: deque[tuple[float, int]] = deque(maxlen=100)
        self._polled = self._checkpoint_cost = 0.0

    def run(self) -> None:
        self._prepare()
        try:
            status, reason = self._train()
            self._report("saving")
            self._checkpoint()
            if reason != HAND_OVER:
                test = self._population.test(self._best) if self._best and status == "finished" else None
                self._record.end(
                    ev.Ended(status, reason, self._seconds, self._member_steps, dict(test) if test else None)
                )
        finally:
            self._population.close()

    @property
    def _seconds(self) -> float:
        return round(time.monotonic() - self._origin, 4)

    def _prepare(self) -> None:
        """Nothing in the run changes until all is known to be in order."""
        job, record = self._job, self._record
        notes: list[str] = []
        folder, saved, self._best = self._checkpoints.newest(record.offset, notes.append) or (
            None,
            None,
            None,
        )
        tried = [trial.params for trial in record.view.inherited]
        parts = self._parts = assemble(job.preset, job.run.folder / "swap", self._preparing, saved, tried)
        self._population, self._method = parts.population, parts.method
        self._origin = time.monotonic() - (saved.seconds if saved else 0)
        if folder and saved:
            notes += self._compare_with(saved)
            self._population.load(folder)
            self._member_steps = saved.member_steps
            self._checkpoints.remove([one for one in self._checkpoints.folders() if one.name > folder.name])
        added = [] if saved else self._method.begin()
        self._apply(added)
        if record.resumed or job.preset.stored() != record.view.stored_preset:
            record.rewind(saved.offset if saved else record.first_line, job.preset)
        setting, machine = self._method.setting, parts.machine
        place = self._pulse.host, machine["device"], machine["threads"]
        record.append([ev.Started(*place, setting.metric, setting.maximize, parts.rows, parts.notes + notes), *added])
        self._checkpointed = time.monotonic()

    def _compare_with(self, saved: Progress) -> list[str]:
        now, notes = self._parts, []
        if changed := [name for name, value in saved.fingerprints.items() if now.fingerprints.get(name) != value]:
            text = f"Changed since the run started: {', '.join(changed)}"
            if not self._job.force:
                raise InputError(f"{text}. Restore that to resume exactly, or insist with --force")
            notes.append(text)
        if moved := [
            f"{name} was {value} and is {now.machine[name]}"
            for name, value in saved.machine.items()
            if name != "asked" and now.machine[name] != value
        ]:
            notes.append(f"The resume is not exact, since rounding differs: {'; '.join(moved)}")
        reached = max(member.at for member in self._method.state.members.values())
        if self._method.budget < reached:
            raise InputError(f"train: the budget ends before {self._record.view.unit} {reached:,}, which is done")
        return notes

    def _train(self) -> tuple[str, str]:
        """Returns the status and the reason that the run ends with."""
        slow_start = threading.Timer(SLOW_START, self._announce)
        slow_start.daemon = True
        self._pulse.doing = ""
        while plan := self._method.plan():
            self._carry_out(plan.decisions)
            if not plan.targets:
                continue
            if self._out_of_time():
                return "finished", "max_time"
            members = [self._population.members[member] for member in plan.targets]
            under_way = sum(member.step - member.scored for member in members)
            self._planned = self._member_steps - under_way + self._method.remaining()
            for done in self._population.train(plan.targets):
                self._member_steps += done
                if done:
                    self._announce()
                elif not slow_start.ident:
                    slow_start.start()
                self._attend()
                if self._job.halt:
                    return "stopped", self._job.halt
                if self._out_of_time() and any(one.step < plan.targets[one.id] for one in members):
                    return "finished", "max_time"
            self._evaluate()
        reason = self._method.outcome()
        return "failed" if reason == "diverged" else "finished", reason

    def _out_of_time(self) -> bool:
        """A run gets as far as its first scores in any case, so that it has a result."""
        limit = self._job.preset.train.max_time
        return limit is not None and self._seconds >= limit and len(self._record.view.history) > 0

    def _evaluate(self) -> None:
        method = self._method
        scores = self._population.evaluate(
            valid=method.validates, train=method.validates and self._job.preset.train.eval_train
        )
        each = scores.values()
        train, valid = _columns([score.train for score in each]), _columns([score.valid for score in each])
        steps = [score.step for score in each]
        self._record.append([ev.Scores(list(scores), steps, train, valid, self._seconds, self._member_steps)])
        if method.probes:
            self._probe(scores)
        self._carry_out(method.observe(scores))

    def _probe(self, scores: dict[int, Score]) -> None:
        view, population = self._record.view, self._population
        if rates := population.rates([member for member, score in scores.items() if not score.error]):
            layers: list[list[ev.Number]] = [list(one) for one in rates.values()]
            self._record.append([ev.Rates(list(rates), [scores[member].step for member in rates], layers)])
        # One timing serves every cell that differs in nothing but values which cost no time, such as the rate.
        timed: dict[int, float] = {}
        by_kind: dict[object, float | None] = {}
        for number in rates:
            member, group = population.members[number], view.members[number].group
            if group not in view.timings and group not in timed:
                kind = population.kind(number)
                if kind not in by_kind:
                    by_kind[kind] = population.step_seconds(member)
                if seconds := by_kind[kind]:
                    timed[group] = seconds * self._method.clock.steps(self._method.clock.epoch, member.params)
        if timed:
            self._record.append([ev.Timing(list(timed), list(timed.values()))])

    def _carry_out(self, decisions: Sequence[ev.Decision]) -> None:
        if decisions:
            self._apply(decisions)
            self._record.append(decisions)

    def _apply(self, decisions: Iterable[ev.Decision]) -> None:
        population, roster = self._population, self._method.state.members
        for kind, group in itertools.groupby(decisions, type):
            alike = list(group)
            if kind is ev.Replace:
                population.copy(
                    {one.member: (one.donor, roster[one.member].params) for one in alike if isinstance(one, ev.Replace)}
                )
            for event in alike:
                match event:
                    case ev.Add():
                        population.add([Member(event.member, event.params, event.seed, event.data_seed)])
                    case ev.Retune():
                        for member in event.members:
                            population.retune(member, roster[member].params)
                    case ev.Drop():
                        population.drop(event.member)
                    case ev.Best():
                        self._best = population.snapshot(event.member)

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
        pulse.seconds, pulse.member_steps, pulse.planned = self._seconds, self._member_steps, self._planned
        pulse.step = max((member.step for member in self._population.members.values()), default=0)
        self._recent.append((pulse.seconds, pulse.member_steps))
        since, steps_then = self._recent[0]
        if pulse.seconds > since and pulse.member_steps > steps_then:
            pulse.speed = (pulse.member_steps - steps_then) / (pulse.seconds - since)
            limit = self._job.preset.train.max_time or math.inf
            pulse.left = max(0, min((pulse.planned - pulse.member_steps) / pulse.speed, limit - pulse.seconds))
        self._job.claim.publish()
        self._record.refresh_summary()
        self._polled = time.monotonic()
        self._obey()

    def _obey(self) -> None:
        for command in commands.take(self._job.run):
            if command.action == "stop":
                self._job.halt = "asked to stop"
            else:
                self._job.paused = command.action == "pause"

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
        self._record.append([ev.Paused(False)])
        self._record.refresh_summary(now=True)

    def _checkpoint(self) -> None:
        start, parts = time.monotonic(), self._parts
        self._record.sync()
        clocks = self._seconds, self._member_steps
        progress = Progress(self._record.offset, self._method.saved(), *clocks, parts.machine, parts.fingerprints)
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
