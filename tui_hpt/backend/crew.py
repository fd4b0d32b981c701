"""A run's workers as the runner sees them: starting them, hearing them, and starting them again."""

import contextlib
import math
import os
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tui_hpt.backend import links, seats
from tui_hpt.backend.links import Link
from tui_hpt.config.preset import Preset
from tui_hpt.config.secrets import environment_values
from tui_hpt.engine import messages as m
from tui_hpt.errors import Failure, Problem
from tui_hpt.journal.member_logs import LogWriter
from tui_hpt.journal.runs import Run
from tui_hpt.text import counted, duration
from tui_hpt.work import StateId, Work

_PACKED_DATA = "swap-data/splits.pickle"
_CLOSING_SECONDS = 10
SHORTEST_WAIT = 60.0
"""Seconds that a start may take, however short the time limit."""
_MOST_FAILED_STARTS = {"signal": 10, "disk": 3}
"""In a row, by cause. For any other it is one."""


@dataclass
class Batch:
    number: int
    work: list[Work]
    again: bool = False
    """It has been scored before, and is trained again for its states."""
    member_steps: int = 0
    seconds: float = 0.0
    """Those of its commands that have ended."""
    quiet: float = 0.0
    """For how many seconds its script has printed nothing."""
    is_abandoned: bool = False


@dataclass(eq=False)
class Worker:
    """It outlasts its process, so its queue is still there after a crash."""

    seat: m.Seat
    queue: dict[int, Work] = field(default_factory=dict)
    plan: deque[list[int]] = field(default_factory=deque)
    """The next batches from the queue, by member."""
    whole_queue: set[int] = field(default_factory=set)
    """The members of its last plan, where that was one batch of its whole queue."""
    batch: Batch | None = None
    replays: deque[Batch] = field(default_factory=deque)
    owed: set[StateId] = field(default_factory=set)
    """States that other workers are waiting for."""
    link: Link | None = None
    ready: m.Ready | None = None
    command: m.Command | None = None
    """The one that it is carrying out."""
    since: float = 0.0
    held: set[StateId] = field(default_factory=set)
    tail: bytes = b""
    """The end of what it has printed during this command."""
    speed: float = 0.0
    start_seconds: float = 0.0
    failed_starts: int = 0
    is_paused: bool = False
    """Its script has been."""

    @property
    def is_idle(self) -> bool:
        return self.command is None

    @property
    def is_remaking(self) -> bool:
        return bool(self.replays or (self.batch and self.batch.again))

    def send(self, command: m.Command) -> None:
        assert self.link
        self.command, self.since, self.tail = command, time.monotonic(), b""
        self.is_paused = isinstance(command, m.Pause)
        self.link.send(command)

    def members(self) -> list[int]:
        """Those whose code its command runs."""
        match self.command:
            case m.Train() | m.Continue() if self.batch:
                return [work.member for work in self.batch.work]
            case m.Export(work=work):
                return [work.member]
            case m.Save(states=states):
                return [member for member, _ in states]
        return []


class Crew:
    def __init__(self, run: Run, preset: Preset, folder: str | None, report: Callable[[str], None]) -> None:
        """The user's code works in `folder`. `report` hears what a start is busy with, and may raise to give up."""
        self._run, self._preset, self._report = run, preset, report
        self._folder = folder if folder and Path(folder).is_dir() else str(Path.cwd())
        self.in_process = not links.needs_processes(preset)
        self.workers: list[Worker] = []
        self.joining: list[Worker] = []
        """Further workers that have yet to get ready. Until then the run does not depend on them."""
        self.has_refused = False
        """One of those could not start."""
        self.notes: list[str] = []
        """On the choice of devices."""
        self._imported: dict[str, str] = {}
        self._told: set[str] = set()
        self._logs = LogWriter(run, environment_values(preset.stored()))
        self._connect: Callable[[], Link] = self._local_link
        self._packed_data: str | None = None
        self._doing, self._first_doing = "", "starting" if preset.is_script else "loading torch"
        self._longest_start = math.inf
        self._ending = contextlib.ExitStack()

    def start(self, before: Mapping[str, Any], time_limit: float | None) -> list[m.Ready]:
        """Returns once all are ready. `before` is the machine that a resumed run had.

        A start that takes longer than the run's whole `time_limit` is taken to hang.
        """
        self._longest_start = max(time_limit, SHORTEST_WAIT) if time_limit else math.inf
        self._remove_scratch()
        self._report(self._first_doing)
        if self._preset.compute.address:
            self.workers = list(map(Worker, self._join_cluster(before)))
        else:
            self.workers = list(map(Worker, seats.local_seats(self._preset, before, self._survey)))
        self._wait_for(self.workers, self._start_command)
        for worker in self.workers:
            assert worker.ready
            # After a crash it goes back to the card that `auto` stood for.
            if not worker.seat.cards and not self._preset.is_script:
                worker.seat.device = worker.ready.machine["device"]
        return [worker.ready for worker in self.workers if worker.ready]

    def restart(self, worker: Worker) -> None:
        worker.link = self._connect()
        worker.send(self._start_command(worker))

    def invite(self, seat: m.Seat) -> None:
        self.joining.append(worker := Worker(seat))
        self.restart(worker)

    def give_up_start(self, worker: Worker, limit: str) -> None:
        """End the run with the place where a worker's start is stuck. `limit` is the setting that has run out."""
        assert worker.link
        worker.link.ask_where()
        for _ in range(3):
            time.sleep(0.1)
            list(self.listen(0))
        waited = duration(time.monotonic() - worker.since)
        raise Problem(
            f"{links.stack_in(worker.tail)}Loading the code and the data had not ended after {waited}, which is over "
            f"{limit}. If it is only slow, go on with: hpt-tui resume {self._run.reference} --set {limit}=TIME"
        )

    def listen(self, timeout: float) -> Iterator[tuple[Worker, m.Reply | Failure]]:
        """Each reply or failure that comes within the time. The worker's `command` is still the one that it answers."""
        linked = [(worker, worker.link) for worker in (*self.workers, *self.joining) if worker.link]
        readable: set[int] = set()
        if not (self.in_process and self.workers[0].command):
            readable = links.readable_among((one for _, link in linked for one in link.descriptors), timeout)
        for worker, link in linked:
            if self.in_process or not readable.isdisjoint(link.descriptors):
                for message in link.receive(readable):
                    if worker.link is link and (answer := self._hear(worker, message)):
                        yield worker, answer

    def dismiss(self, worker: Worker) -> None:
        """End its process. The states that it held are gone."""
        if worker.link:
            worker.link.kill()
        worker.link = worker.ready = worker.command = worker.batch = None
        worker.held, worker.owed, worker.whole_queue = set(), set(), set()
        worker.plan.clear()
        worker.replays.clear()

    def take_imported(self) -> dict[str, str]:
        """The fingerprints of the project's modules that a worker has imported for the first time."""
        if not self._imported:
            return {}
        new = {name: found for name, found in self._imported.items() if name not in self._told}
        self._told.update(new)
        self._imported = {}
        return new

    def described(self) -> list[tuple[str, str, int, float]]:
        """Each worker's host, device, members and member-steps a second."""
        described = []
        for worker in self.workers:
            members = {member for member, _ in worker.held} | worker.queue.keys()
            device = f"GPU {worker.seat.cards}" if worker.seat.cards else worker.seat.device
            described.append((worker.ready.host if worker.ready else "starting", device, len(members), worker.speed))
        return described

    def log(self, members: list[int], text: str) -> None:
        for member in members:
            self._logs.write(member, f"{text}\n".encode(errors="backslashreplace"))

    def close(self) -> None:
        """Idle workers get a moment to close their members."""
        try:
            closing = [worker for worker in self.workers if worker.ready and worker.is_idle]
            for worker in closing:
                worker.send(m.Close())
            deadline = time.monotonic() + _CLOSING_SECONDS
            with contextlib.suppress(Problem):
                while any(worker.command for worker in closing) and time.monotonic() < deadline:
                    for worker, _ in self.listen(0.1):
                        self.dismiss(worker)
        finally:
            for worker in (*self.workers, *self.joining):
                self.dismiss(worker)
            self._ending.close()
            self._logs.close()
            self._remove_scratch()

    def _hear(self, worker: Worker, message: m.Message) -> m.Reply | Failure | None:
        match message:
            case m.Output(printed):
                worker.tail = (worker.tail + printed)[-links.TAIL :]
                members = worker.members()
                is_theirs = len(members) == 1 or (members and not isinstance(worker.command, m.Save))
                self._logs.write(members[0] if is_theirs else None, printed)
            case m.Doing(text):
                if not any(one.ready for one in self.workers):
                    self._doing = text
            case m.Refused() | Failure() if worker in self.joining:
                self.dismiss(worker)
                self.joining.remove(worker)
                self.has_refused = True
            case m.Refused(error):
                raise error
            case m.Reply() if isinstance(worker.command, m.Start):
                self._imported |= message.imported
                worker.ready, worker.command, worker.failed_starts = message.value, None, 0
                worker.start_seconds = time.monotonic() - worker.since
                if worker in self.joining:
                    self.joining.remove(worker)
                    self.workers.append(worker)
            case m.Reply():
                self._imported |= message.imported
                worker.held -= message.gone
                worker.held |= message.gained
                return message
            case Failure() if isinstance(worker.command, m.Start | m.Survey | m.Pack):
                self._start_failed(worker, message)
            case Failure():
                return self._located(worker, message)
        return None

    def _start_failed(self, worker: Worker, failure: Failure) -> None:
        text = self._located(worker, failure).text
        self.dismiss(worker)
        worker.failed_starts += 1
        if worker.failed_starts >= _MOST_FAILED_STARTS.get(failure.cause, 1):
            raise Problem(
                text if failure.cause == "code" else f"A worker could not start:\n{text}\nSee {self._run.log}"
            )

    def _located(self, worker: Worker, failure: Failure) -> Failure:
        """A process that has died told no error, but has printed where it was."""
        if failure.cause != "crash":
            return failure
        return failure._replace(text=links.stack_in(worker.tail) + failure.text)

    def _wait_for(self, workers: list[Worker], command: Callable[[Worker], m.Command]) -> m.Reply | None:
        """Give each a process and a first command, until all are ready or one replies."""
        self._doing = self._first_doing
        while waiting := [worker for worker in workers if not worker.ready]:
            for worker in waiting:
                if not worker.link:
                    worker.link = self._connect()
                    worker.send(command(worker))
                elif time.monotonic() - worker.since > self._longest_start:
                    self.give_up_start(worker, "train.max_time")
            for worker, answer in self.listen(0.2):
                if isinstance(answer, m.Reply):
                    return answer
                self.dismiss(worker)
            others = f"waiting for {len(waiting)} of {counted(len(workers), 'worker')}"
            self._report(others if len(waiting) < len(workers) else self._doing)
        return None

    def _survey(self) -> list[int]:
        cards: list[int]
        cards, self.notes = self._ask_once(m.Survey(self._preset.device, self._preset.compute.devices))
        return cards

    def _ask_once(self, command: m.Command) -> Any:
        """Ask a process that then goes, and takes its CUDA contexts and its memory with it."""
        self.workers = [helper := Worker(m.Seat())]
        reply = self._wait_for(self.workers, lambda _: command)
        self.dismiss(helper)
        return reply and reply.value

    def _start_command(self, worker: Worker) -> m.Start:
        return m.Start(self._preset.stored(), str(self._run.folder), worker.seat, self._packed_data)

    def _local_link(self) -> Link:
        if self.in_process:
            return links.InProcess(self._preset, self._report)
        launcher = links.launcher_for(scripts=self._preset.is_script)
        return links.ChildProcess(launcher, self._run.log, self._folder, dict(os.environ))

    def _join_cluster(self, before: Mapping[str, Any]) -> list[m.Seat]:
        from tui_hpt.backend.cluster import Cluster

        self._report("joining the cluster")
        cluster = self._ending.enter_context(contextlib.closing(Cluster(self._run, self._preset, self._folder)))
        found = cluster.seats(seats.threads_for(self._preset, before) or 1)
        if not self._preset.has_own_loop and self._ask_once(
            m.Pack(self._start_command(Worker(m.Seat())), _PACKED_DATA)
        ):
            self._packed_data = _PACKED_DATA
        self._connect = cluster.link
        return found

    def _remove_scratch(self) -> None:
        for folder in (*self._run.folder.glob("swap*"), *self._run.folder.glob("work/again-*")):
            shutil.rmtree(folder, ignore_errors=True)
