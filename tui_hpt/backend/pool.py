"""The backend: it keeps the workers busy, and turns whatever befalls them into scores and failures of members."""

import math
import shutil
import time
from collections.abc import Callable, Hashable

from tui_hpt.backend import links
from tui_hpt.backend.base import Finished, Outcome, Read, Scored
from tui_hpt.backend.blame import Blame
from tui_hpt.backend.card_sharing import CardSharing
from tui_hpt.backend.checkpoints import Checkpoints
from tui_hpt.backend.crew import Batch, Crew, Worker
from tui_hpt.backend.crowding import Crowding
from tui_hpt.backend.dispatch import Dispatcher
from tui_hpt.backend.exporter import Exporter
from tui_hpt.backend.keeper import Keeper
from tui_hpt.backend.queues import Queues
from tui_hpt.backend.states import States
from tui_hpt.backend.watch import Watch
from tui_hpt.engine import messages as m
from tui_hpt.errors import NO_GRAPH, Failure, InputError
from tui_hpt.journal.events import Launched
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.text import duration, size
from tui_hpt.work import Tested, Work

_NEEDS_NEW_PROCESS = ("memory", "device", "graph")
_POLITE_ENDING = 15.0


class Pool:
    """A `Backend`, which can also be held, wound down and asked how it is doing."""

    def __init__(
        self, run: Run, view: RunView, crew: Crew, states: States, checkpoints: Checkpoints, sync: Callable[[], None]
    ) -> None:
        """`sync` forces the journal onto the disk."""
        self._run, self._view, self._crew, self._states = run, view, crew, states
        self._outcomes: list[Outcome] = []
        self._blame, self._watch, self._queues = (
            Blame(run.folder),
            Watch(),
            Queues(crew.workers, states, view.preset.can_pause),
        )
        self._exporter = Exporter(run, view, states, sync)
        self._keeper = Keeper(self._exporter, view, states, checkpoints, sync, crashes=not crew.in_process)
        self._dispatcher = Dispatcher(view, states, self._queues, self._exporter, self._blame, self._outcomes)
        self._disk_is_checked = bool(len(view.history))
        self._asked_where: dict[Worker, float] = {}
        self._crowding = Crowding(crew.workers, self._blame)
        self._sharing = CardSharing(crew, view, self._watch)
        self._told = {note.partition(":")[0] for note in view.notes if view.preset.is_script}
        self.holding = False
        """No training begins or goes on, and all is saved."""
        self._concluding = self._ending = self._settled = self._is_forced = False

    def free(self) -> int:
        self._queues.balance(max(self._watch.longest_call or 0, self._watch.longest_batch))
        return sum(not worker.queue and not worker.batch for worker in self._crew.workers)

    def submit(self, work: list[Work]) -> None:
        self._queues.add(work)

    def stop(self, member: int, *, kill: bool = False) -> bool:
        if kill and not self._crew.in_process:
            for worker in self._crew.workers:
                if worker.batch and not worker.batch.again and [one.member for one in worker.batch.work] == [member]:
                    self._abandon(worker, worker.batch)
                    return True
        begun = self._view.members[member].work(until=2**62)
        return (kill or not self._states.begun(begun)) and self._queues.withdraw(member)

    def poll(self, timeout: float) -> list[Outcome]:
        self._keeper.commit()
        if not self.holding:
            self._queues.balance(max(self._watch.longest_call or 0, self._watch.longest_batch))
        for worker in list(self._crew.workers):
            if worker.is_idle:
                self._give_command(worker)
        self._sharing.read_load()
        self._outcomes.extend(self._sharing.take_notes())
        self._settled = self.holding and all(worker.is_idle for worker in self._crew.workers)
        if self._settled:
            self._keeper.commit(now=True)
        is_owing = any(worker.is_idle and (worker.owed or worker.replays) for worker in self._crew.workers)
        has_news = self._outcomes or (is_owing and not self.holding) or (self._settled and self._ending)
        for worker, answer in self._crew.listen(0 if has_news else timeout):
            if isinstance(answer, Failure):
                self._on_failure(worker, answer)
            else:
                self._on_reply(worker, answer)
        if not self._crew.in_process:
            self._look_at_the_time()
        outcomes = self._outcomes.copy()
        self._outcomes.clear()
        self._settled &= not outcomes and not self._has_errands()
        return outcomes

    def wind_down(self, shortest: float = math.inf, longest: float = math.inf, *, conclude: bool) -> None:
        """Hold for good. Calls under way get between these seconds to end, and their workers are then killed.

        To `conclude` is to export and test the best weights, even if those have to be trained again.
        """
        self._settled &= self._ending and self._concluding == conclude
        self.holding, self._ending, self._concluding = True, True, conclude
        if shortest < math.inf:
            self._watch.begin_ending(shortest, longest)
        self._is_forced = not longest
        if self._is_forced:
            for worker in self._crew.workers:
                self._crew.dismiss(worker)

    @property
    def is_settled(self) -> bool:
        """While it is held: no worker is busy, and the checkpoint is complete."""
        return self._settled

    @property
    def tested(self) -> Tested:
        return self._exporter.tested

    def member_steps_under_way(self) -> int:
        return sum(
            worker.batch.member_steps for worker in self._crew.workers if worker.batch and not worker.batch.again
        )

    def furthest_step(self) -> int:
        """About how far the batches under way have got."""
        batches = (worker.batch for worker in self._crew.workers if worker.batch and not worker.batch.again)
        return max((batch.work[0].step + batch.member_steps // len(batch.work) for batch in batches), default=0)

    def is_making_headway(self) -> bool:
        """Whether some batch trains in slices, and has lately finished one."""
        return self._crew.in_process or any(
            worker.batch and worker.batch.member_steps and not self._watch.silence(worker)
            for worker in self._crew.workers
        )

    def is_remaking(self) -> bool:
        return any(worker.batch and worker.batch.again for worker in self._crew.workers)

    def silent(self) -> dict[int, float]:
        """The members that have given no sign of life for unusually long, and for how many seconds."""
        silences = ((worker, self._watch.silence(worker)) for worker in self._crew.workers)
        return {member: seconds for worker, seconds in silences if seconds for member in worker.members()}

    def _abandon(self, worker: Worker, batch: Batch) -> None:
        """A command's worker soon hears of it, and ends the script politely. Other code would have to return first."""
        if self._view.preset.kind != "command":
            self._crew.dismiss(worker)
        elif worker.is_idle:
            worker.batch = None
        else:
            batch.is_abandoned = True

    def _give_command(self, worker: Worker) -> None:
        if time.monotonic() < self._blame.quiet_until or self._is_forced:
            return
        concludes = self._has_errands() and self._runs_errands(worker)
        stands_aside = self._crowding.stands_aside(worker)
        if not worker.link:
            if stands_aside and self._sharing.is_surplus(worker):
                self._queues.disband(worker)
            elif concludes or (worker.queue and not self.holding and not stands_aside):
                self._crew.restart(worker)
            return
        command: m.Command | None = self._keeper.save(worker, now=self.holding or stands_aside)
        command = command or self._exporter.export(worker, now=self.holding)
        if not command and concludes:
            command = self._errand(worker)
        elif not command and stands_aside and not worker.batch:
            self._crew.dismiss(worker)
        elif not command and not self.holding and not self._crowding.waits_for_room(worker):
            command = self._sharing.question(worker) or self._dispatcher.next_command(worker)
        if command := command or self._tend_script(worker):
            worker.send(command)

    def _tend_script(self, worker: Worker) -> m.Command | None:
        """A script runs on between commands, unless it is paused or ended."""
        if not (self._view.preset.is_script and worker.link and worker.held):
            return None
        if self.holding:
            return None if worker.is_paused or self._ending else m.Pause()
        if worker.batch:
            return None
        unwanted = worker.held - self._dispatcher.wanted(worker)
        if not self._view.preset.can_pause:  # Its member has been given no more work.
            unwanted |= {state for state in worker.held if state[0] not in self._view.members.busy}
        return m.Release(unwanted) if unwanted else None

    def _has_errands(self) -> bool:
        return self._concluding and bool(self._exporter.unfinished())

    def _runs_errands(self, worker: Worker) -> bool:
        """One worker does, once the others have fallen idle: one that has the next state, if any has."""
        workers, state = self._crew.workers, self._exporter.unfinished()[0]
        able = (one for one in workers if one.ready and (self._exporter.has(one, state) or one.is_remaking))
        return worker is next(able, workers[0]) and all(one.is_idle for one in workers)

    def _errand(self, worker: Worker) -> m.Command | None:
        """All that this worker could export has been, so what is left is the test, or a state to make again."""
        state, is_replaying = self._exporter.unfinished()[0], worker.batch and worker.batch.again
        if self._exporter.has(worker, state) and not is_replaying:
            return self._exporter.test()
        if worker.is_remaking:
            return self._dispatcher.next_command(worker)
        worker.batch = None
        return self._dispatcher.remake(worker, [state])

    def _on_reply(self, worker: Worker, reply: m.Reply) -> None:
        seconds, command = self._watch.note(worker), worker.command
        worker.command = None
        match command:
            case m.Train() | m.Continue():
                assert worker.batch
                self._on_trained(worker, worker.batch, reply.value, seconds)
            case m.Plan(work=work):
                self._tell_of_reads([one.member for one in work], reply.value.reads)
                self._check_disk(reply.value.disk)
                self._dispatcher.planned(worker, reply.value, together=not self._view.preset.has_own_code)
                self._sharing.planned(reply.value)
            case m.Measure():
                self._sharing.grow(reply.value)
            case m.Save():
                self._keeper.stored(worker, command, reply.value)
            case m.Test(state=state):
                self._exporter.note_test(state, reply.value)
            case m.Export() if reply.value:
                self._exporter.take_export(reply.value)
        for state, failure in reply.lost.items():
            self._crew.log([state[0]], failure.text)
            if self._blame.guilty([state[0]], state, failure, divisible=False):
                self._dispatcher.lose(state, failure.text)

    def _on_trained(self, worker: Worker, batch: Batch, trained: m.Trained, seconds: float) -> None:
        worker.speed = (trained.member_steps - batch.member_steps) / max(seconds, 1e-9) or worker.speed
        batch.member_steps, batch.seconds = trained.member_steps, batch.seconds + seconds
        batch.quiet = trained.quiet
        if trained.command and not batch.again:
            self._outcomes.append(Launched(batch.work[0].member, trained.command))
        self._tell_once(trained.notes)
        if trained.scores is None and not batch.is_abandoned:
            return
        worker.batch = None
        if trained.scores is None or batch.is_abandoned:
            return
        for member in trained.finished:
            if batch.again:
                trained.failures[member] = Failure("The script ended sooner when it was run again")
            else:
                self._outcomes.append(Finished(member))
        scores = [score for score in trained.scores if score.member not in trained.failures]
        if scores and not batch.again:
            scores.sort(key=lambda score: score.member)
            self._blame.clear([score.member for score in scores])
            self._watch.longest_batch = max(self._watch.longest_batch, batch.seconds)
            self._outcomes.append(
                Scored(batch.number, scores, trained.rates, trained.step_seconds, batch.seconds, worker.seat.number)
            )
            self._tell_of_reads([score.member for score in scores], trained.reads)
            if self._view.preset.method.copies_busy_members and len(self._crew.workers) > 1:
                # Once it trains on, the worker has overwritten these states and has no time to save them.
                worker.owed.update((score.member, batch.number) for score in scores)
        self._tell_once(self._crowding.trained(worker, trained))
        failed = [(work, trained.failures[work.member]) for work in batch.work if work.member in trained.failures]
        if starved := [(work, failure) for work, failure in failed if failure.cause == "memory"]:
            self._judge(worker, batch, [work for work, _ in starved], starved[0][1])
        for work, failure in failed:
            if failure.cause != "memory":
                self._judge(worker, batch, [work], failure)
        if any(failure.cause in _NEEDS_NEW_PROCESS for failure in trained.failures.values()):
            self._crew.dismiss(worker)

    def _tell_once(self, notes: list[str]) -> None:
        """Notes that differ only after a colon are the same."""
        for note in notes:
            if (topic := note.partition(":")[0]) not in self._told:
                self._told.add(topic)
                self._outcomes.append(note)

    def _tell_of_reads(self, members: list[int], reads: m.Reads | None) -> None:
        if reads:
            self._outcomes.append(Read(members, reads))

    def _on_failure(self, worker: Worker, failure: Failure) -> None:
        command, batch, members = worker.command, worker.batch, worker.members()
        self._crew.dismiss(worker)
        self._crew.log(members, failure.text)
        if failure.cause == "signal" and not self._ending:
            self._outcomes.append(f"A worker was lost, and its members went on in a new one. {failure.text}")
        if batch and batch.is_abandoned:
            return
        if batch and isinstance(command, m.Train | m.Continue):
            self._judge(worker, batch, batch.work, failure)
        elif batch and not batch.again:
            self._queues.add(batch.work)
        if self._ending and not self._concluding:
            return
        match command:
            case m.Start():
                self._concluding = False
                self._outcomes.append("There is no test score, since no worker started in time")
            case m.Plan(work=work) if failure.cause != "signal":  # Planning builds the user's models.
                self._blame.alone.update(one.member for one in work)
            case m.Save(states=states) if len(states) != 1:
                self._keeper.one_by_one |= failure.cause not in ("signal", "disk")
            case m.Test(state=state):
                if self._blame.guilty(members, "test", failure, divisible=False):
                    self._exporter.note_test(state, None)
                    self._outcomes.append(f"There is no test score, since testing failed:\n{failure.text}")
            case m.Save(states=[state]) | m.Export(state=state):
                if self._blame.guilty(members, state, failure, divisible=False):
                    self._states.saved.pop(state, None)
                    self._dispatcher.lose(state, failure.text)

    def _judge(self, worker: Worker, batch: Batch, work: list[Work], failure: Failure) -> None:
        """Fail the members that are to blame, and queue the others' work again."""
        if self._ending and not (self._concluding and batch.again):
            return  # The signal that ends the run may be what ended this work too.
        members = [one.member for one in work]
        task = batch.number if batch.again else (work[0].start_from, work[0].until)
        if failure.cause == "memory":
            guilty = self._blame_for_memory(worker, batch, task, failure)
        elif failure.cause == "graph":
            worker.seat.graphs, guilty = False, []
            self._tell_once([f"{NO_GRAPH}, so the run goes on without graphs"])
        else:
            guilty = self._blame.guilty(members, (batch.again, task), failure, divisible=not batch.again)
        if batch.again:
            worker.replays.clear()
            for member in guilty:
                self._dispatcher.lose((member, batch.number), failure.text)
            return
        if guilty:
            self._dispatcher.fail([one for one in work if one.member in guilty], dict.fromkeys(guilty, failure.text))
        self._queues.add([one for one in work if one.member not in guilty])

    def _blame_for_memory(self, worker: Worker, batch: Batch, task: Hashable, failure: Failure) -> list[int]:
        """Members that trained together are too many before any of them is too large."""
        self._crowding.thin_out(worker, batch)
        if len(batch.work) > 1:
            return []
        guilty = self._blame.guilty([batch.work[0].member], (batch.again, task), failure, divisible=not batch.again)
        if guilty:
            self._crowding.acquit(worker)
        else:
            self._crowding.clear_card(worker)
            self._sharing.shrink()
        return guilty

    def _look_at_the_time(self) -> None:
        timeout = self._view.preset.train.timeout
        if timeout and self._view.preset.kind == "command":
            timeout += _POLITE_ENDING  # Its worker sees to the limit.
        for worker in self._crew.workers:
            overdue = timeout and self._watch.is_overdue(worker, timeout)
            if overdue and isinstance(worker.command, m.Start):
                self._crew.give_up_start(worker, "train.timeout")
            is_stuck = self._watch.silence(worker) and self._view.preset.kind != "command"
            if worker.link and (overdue or is_stuck):
                if self._asked_where.get(worker, 0) < worker.since:
                    worker.link.ask_where()
                    self._asked_where[worker] = time.monotonic()
                elif timeout and overdue and time.monotonic() > self._asked_where[worker] + 0.3:
                    text = f"It gave no score within train.timeout, which is {duration(timeout)}"
                    # While a worker makes way it runs other members' code, so this one gets a second try.
                    is_others = f" in {m.MAKING_WAY}\n".encode() in worker.tail
                    failure = Failure(links.stack_in(worker.tail) + text, "crash" if is_others else "timeout")
                    self._on_failure(worker, failure)
            if self._watch.is_in_the_way(worker, needs_start=self._concluding):
                self._on_failure(worker, Failure("It was ended, since the run could wait no longer", "timeout"))

    def _check_disk(self, need: int) -> None:
        if need and not self._disk_is_checked:
            self._disk_is_checked = True
            need, free = need * len(self._crew.workers), shutil.disk_usage(self._run.folder).free
            if need > free:
                raise InputError(
                    f"The run needs about {size(need)} of disk for its checkpoints, and {self._run.folder.parent} has "
                    f"{size(free)} free. Make room, use fewer members, or set HPT_TUI_HOME to a larger disk"
                )
