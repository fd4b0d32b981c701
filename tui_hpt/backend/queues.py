"""Which worker does which work. A member stays where its state is, unless another worker would stand idle."""

import heapq

from tui_hpt.backend.crew import Worker
from tui_hpt.backend.states import States
from tui_hpt.work import Work

WORTH_MOVING = 0.5
"""Seconds that a trained member would wait, from which it pays to save it and build it elsewhere."""


class Queues:
    def __init__(self, workers: list[Worker], states: States, can_move_states: bool) -> None:
        self._workers, self._states, self._can_move_states = workers, states, can_move_states
        self._homes: dict[int, Worker] = {}

    def add(self, work: list[Work]) -> None:
        """New members are dealt out in turn, which gives each worker the same mix of shapes."""
        new = [one for one in work if one.member not in self._homes]
        for one in work:
            if home := self._homes.get(one.member):
                self._put(one, home)
        loads = [(_load(worker), at) for at, worker in enumerate(self._workers)] if new else []
        heapq.heapify(loads)
        for one in new:
            load, at = loads[0]
            heapq.heapreplace(loads, (load + 1, at))
            self._put(one, self._workers[at])

    def withdraw(self, member: int) -> bool:
        return member in self._homes and self._homes[member].queue.pop(member, None) is not None

    def disband(self, worker: Worker) -> None:
        """It has saved all that it held, and goes for good. The others take its work."""
        self._workers.remove(worker)
        self._homes = {member: home for member, home in self._homes.items() if home is not worker}
        self.add(list(worker.queue.values()))

    def balance(self, call_seconds: float) -> None:
        """Give each worker that has nothing to do a half of the longest queue."""
        if len(self._workers) < 2:
            return
        for worker in self._workers:
            if _load(worker) or worker.replays:
                continue
            busiest = max(self._workers, key=_load)
            if (load := _load(busiest)) < 2:
                return
            worth_moving = (load - 1) * call_seconds > WORTH_MOVING
            movable = [one for one in busiest.queue.values() if worth_moving or one.start_from is None]
            movable = [one for one in movable if not self._is_tied(one, busiest)]
            movable.sort(key=lambda one: (one.start_from is None or one.start_from in self._states.saved, one.member))
            if not movable:
                return
            for one in movable[-(load // 2) :]:
                self._put(busiest.queue.pop(one.member), worker)

    def ask_for(self, work: Work, worker: Worker) -> bool:
        """Have another worker save the state that this work starts from. Returns whether one holds it."""
        for other in self._workers:
            if self._can_move_states and other is not worker and work.start_from and work.start_from in other.held:
                other.owed.add(work.start_from)
                return True
        return False

    def _is_tied(self, work: Work, worker: Worker) -> bool:
        """A replaced member's earlier state may yet be saved there, with the workdir that both would be using."""
        if not self._can_move_states and work.start_from in worker.held:
            return True
        earlier = (state for state in worker.held if state[0] == work.member and state != work.start_from)
        return any(state not in self._states.saved for state in earlier)

    def _put(self, work: Work, worker: Worker) -> None:
        self._homes[work.member], worker.queue[work.member] = worker, work
        if work.start_from and work.start_from not in worker.held and work.start_from not in self._states.saved:
            self.ask_for(work, worker)


def _load(worker: Worker) -> int:
    return len(worker.queue) + (worker.batch is not None and not worker.batch.again)
