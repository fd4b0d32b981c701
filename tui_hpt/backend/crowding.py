"""What follows when a worker's memory runs out: fewer members on its device, and for the retry a card to itself."""

from tui_hpt.backend.blame import Blame
from tui_hpt.backend.crew import Batch, Worker
from tui_hpt.engine import messages as m
from tui_hpt.text import counted


class Crowding:
    def __init__(self, workers: list[Worker], blame: Blame) -> None:
        self._workers, self._blame = workers, blame
        self._most_at_once: dict[Worker, int] = {}
        self._retries: dict[Worker, set[int]] = {}
        """The members that ran out of memory among others, until it shows whether the others were the cause."""
        self._alone: Worker | None = None
        """It tries a member again, and those that share its card stand aside."""

    def trained(self, worker: Worker, trained: m.Trained) -> list[str]:
        """Hear a batch's end. Returns a note, once a smaller crowd has proved to be the cure."""
        self._most_at_once[worker] = trained.most_at_once
        if self._retries.get(worker, set()).isdisjoint(score.member for score in trained.scores or ()):
            return []
        were_stacked = len(self._retries.pop(worker)) > 1
        most = counted(worker.seat.resident or 1, "member")
        note = f"Memory ran out, so the run goes on with at most {most} on the device at once"
        return [note, m.SMALLER_BLOCKS] if were_stacked else [note]

    def thin_out(self, worker: Worker, batch: Batch) -> None:
        """Memory has run out in this batch. The worker's next process holds half as many members."""
        if (crowd := max(self._most_at_once.pop(worker, 0), len(batch.work))) > 1:
            worker.seat.resident = crowd // 2
            self._retries[worker] = {work.member for work in batch.work}

    def acquit(self, worker: Worker) -> None:
        """A member has run out of memory on its own, so the others were not too many."""
        if self._retries.pop(worker, None):
            worker.seat.resident = None

    def clear_card(self, worker: Worker) -> None:
        """Have the others stand aside for this worker's retry, if it shares a card."""
        if worker.seat.share < 1 and (worker.seat.cards or worker.seat.device.startswith("cuda")):
            self._alone = self._alone or worker

    def stands_aside(self, worker: Worker) -> bool:
        alone = self._alone
        if alone and not alone.batch and not self._blame.alone & alone.queue.keys():
            alone = self._alone = None
        return alone is not None and worker is not alone and worker.seat.cards == alone.seat.cards

    def waits_for_room(self, worker: Worker) -> bool:
        return worker is self._alone and any(one.link and self.stands_aside(one) for one in self._workers)
