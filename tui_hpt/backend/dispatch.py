"""The next command that trains: from a worker's queue, or to make again a state that was lost."""

from collections.abc import Iterable

from tui_hpt.backend.base import Lost, Outcome, Scored
from tui_hpt.backend.blame import Blame
from tui_hpt.backend.crew import Batch, Worker
from tui_hpt.backend.exporter import Exporter
from tui_hpt.backend.queues import Queues
from tui_hpt.backend.states import States
from tui_hpt.engine import messages as m
from tui_hpt.journal.events import Stacks
from tui_hpt.journal.view import RunView
from tui_hpt.work import Score, StateId, Work


class Dispatcher:
    def __init__(
        self, view: RunView, states: States, queues: Queues, exporter: Exporter, blame: Blame, outcomes: list[Outcome]
    ) -> None:
        """Work that fails without a worker's help is added to `outcomes`."""
        assert view.started and view.started.horizon
        self._view, self._states, self._queues, self._exporter = view, states, queues, exporter
        self._blame, self._outcomes, self.horizon = blame, outcomes, view.started.horizon
        self._last_batch = max(view.members.batches, default=-1)

    def new_batch(self) -> int:
        self._last_batch += 1
        return self._last_batch

    def next_command(self, worker: Worker) -> m.Command | None:
        """None if the worker has nothing to train, or has to wait for another's state."""
        if worker.batch:
            return m.Continue()
        if worker.replays:
            return self._replay(worker)
        if not worker.queue:
            return None
        if not (work := self._next_work(worker)):
            # With a time limit members finish in turn, so that there are whole results when it comes.
            in_turn = self._view.preset.train.max_time is not None
            return m.Plan(self._to_plan(worker), self.horizon, in_turn, worker.seat.share)
        missing = [one for one in work if not self._can_start(one, worker)]
        if not missing:
            for one in work:
                del worker.queue[one.member]
            return self._train(worker, Batch(self.new_batch(), work))
        if hopeless := [one for one in missing if one.start_from in self._states.lost]:
            errors = {one.member: self._states.lost[one.start_from] for one in hopeless if one.start_from}
            self.fail([worker.queue.pop(member) for member in errors], errors)
            return None
        nowhere = [one.start_from for one in missing if not self._queues.ask_for(one, worker) and one.start_from]
        return self.remake(worker, nowhere) if nowhere else None

    def planned(self, worker: Worker, planned: m.Planned, *, together: bool) -> None:
        """Blocks train `together` as one batch where none of them can crash or hang."""
        if planned.stack > self._view.members.stack == 1:
            self._outcomes.append(Stacks(planned.stack))
        members = [member for block in planned.blocks for member in block]
        worker.plan.extend([members] if together else planned.blocks)
        is_whole = len(worker.plan) == 1 and worker.queue.keys() == set(members)
        worker.whole_queue = set(members) if is_whole else set()

    def remake(self, worker: Worker, states: list[StateId]) -> m.Command | None:
        """Begin to train again what leads to these states."""
        recipe = self._states.recipe(states, lambda state: state in self._states.saved or state in worker.held)
        for member, batch in states:
            if member not in [work.member for work in recipe.get(batch, ())]:
                self.lose((member, batch), "It has failed before, and has no state to go on from")
        worker.replays.extend(Batch(number, work, again=True) for number, work in recipe.items())
        return self._replay(worker) if worker.replays else None

    def wanted(self, worker: Worker, but: Iterable[int] = ()) -> set[StateId]:
        """The states that a worker must keep if it has them. Those of the members in `but` are about to be replaced."""
        wanted = self._states.current(but)
        wanted.update(one.start_from for later in worker.replays for one in later.work if one.start_from)
        wanted.update(state for state in self._exporter.wanted() if state not in self._states.saved)
        return wanted

    def fail(self, work: list[Work], errors: dict[int, str]) -> None:
        self._blame.clear(list(errors))
        scores = [Score(one.member, one.until, error=errors[one.member]) for one in work]
        self._outcomes.append(Scored(self.new_batch(), scores))

    def lose(self, state: StateId, error: str) -> None:
        if state not in self._states.lost and state not in self._states.saved:
            self._states.lost[state] = error
            self._outcomes.append(Lost(state, error))

    def _to_plan(self, worker: Worker) -> list[Work]:
        """Members that copy from one another must keep pace, even where it would be quicker to finish them in turn."""
        work, members = list(worker.queue.values()), self._view.members
        if not self._view.preset.method.copies_busy_members:
            return work
        hindmost = min(members[one.member].at for one in work)
        return [one for one in work if members[one.member].at == hindmost]

    def _next_work(self, worker: Worker) -> list[Work]:
        """Empty if the worker has to plan first."""
        queue = worker.queue
        if (suspects := self._blame.alone & queue.keys()) and not self._view.preset.is_script:  # Those run alone.
            return [queue[min(suspects)]]
        if not self._view.preset.can_pause:  # Spares a plan for each step.
            running = [queue[member] for member, _ in worker.held if member in queue]
            return running or [queue[min(queue)]]
        while worker.plan:
            if work := [queue[member] for member in worker.plan[0] if member in queue]:
                return work
            worker.plan.popleft()
        # The same members, at one step and with their own states, would only be given the same plan again.
        work = [queue[member] for member in sorted(queue)] if queue.keys() == worker.whole_queue else []
        unchanged = all(one.start_from and one.start_from[0] == one.member for one in work)
        return work if unchanged and len({(one.step, one.until) for one in work}) == 1 else []

    def _replay(self, worker: Worker) -> m.Command | None:
        batch = worker.replays.popleft()
        most = min(filter(None, (worker.seat.resident, self._view.preset.compute.resident)), default=len(batch.work))
        if len(batch.work) > most:  # It had more room the first time.
            worker.replays.appendleft(Batch(batch.number, batch.work[most:], again=True))
            batch.work = batch.work[:most]
        for one in batch.work:
            if one.start_from in self._states.lost and not self._can_start(one, worker):
                self.lose((one.member, batch.number), self._states.lost[one.start_from])
        batch.work = [one for one in batch.work if (one.member, batch.number) not in self._states.lost]
        if not all(self._can_start(one, worker) for one in batch.work):
            worker.replays.clear()  # A checkpoint has let go of a state since, so the recipe is made anew.
            return None
        return self._train(worker, batch) if batch.work else None

    def _can_start(self, work: Work, worker: Worker) -> bool:
        start = work.start_from
        if start is None or start in self._states.saved or self._states.begun(work):
            return True
        return start in worker.held and start not in self._states.lost

    def _train(self, worker: Worker, batch: Batch) -> m.Train:
        states, worker.batch = self._states, batch
        if not batch.again and worker.plan and not worker.queue.keys() & worker.plan[0]:
            worker.plan.popleft()
        sources = {}
        for one in batch.work:
            if unfinished := states.begun(one):
                sources[one.member] = unfinished.saved
            elif one.start_from in states.saved and not (
                one.start_from in worker.held and one.start_from[0] == one.member
            ):
                sources[one.member] = states.saved[one.start_from]
        wanted = self.wanted(worker, but=() if batch.again else (one.member for one in batch.work))
        limit = self._view.preset.train.steps
        return m.Train(batch.number, batch.work, self.horizon, sources, worker.held - wanted, batch.again, limit)
