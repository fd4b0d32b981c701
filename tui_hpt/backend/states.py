"""Which states are on disk, and how to make again one that is nowhere.

The journal says how every state came about: from which state, with which values, and beside which members. So a
state that was lost with a worker or with the runner is trained again from the nearest saved ones, and no score is ever
taken back. Training the very same batches makes the same arithmetic.
"""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from tui_hpt.engine.messages import Saved
from tui_hpt.journal.members import Members
from tui_hpt.work import StateId, Work


class Unfinished(Struct):
    """A state from between two evaluations, and the work that it is a part of."""

    member: int
    start_from: StateId | None
    params: dict[str, Any]
    saved: Saved


class States:
    def __init__(self, members: Members) -> None:
        self._members = members
        self.saved: dict[StateId, Saved] = {}
        self._unfinished: dict[tuple[int, StateId | None], Unfinished] = {}
        self.lost: dict[StateId, str] = {}
        """Those that the user's code can neither save nor make again, with its error."""

    def add_unfinished(self, unfinished: Unfinished) -> None:
        self._unfinished[unfinished.member, unfinished.start_from] = unfinished

    def begun(self, work: Work) -> Unfinished | None:
        """What has been saved of this very work."""
        found = self._unfinished.get((work.member, work.start_from))
        return found if found and found.params == work.params and (found.saved.step or 0) <= work.until else None

    def current(self, but: Iterable[int] = ()) -> set[StateId]:
        """The states that members in training hold, but for some members."""
        skipped = set(but)
        return {state for one in self._members.alive() if one.id not in skipped and (state := one.weights.state)}

    def recipe(self, states: Iterable[StateId], at_hand: Callable[[StateId], bool]) -> dict[int, list[Work]]:
        """The batches that make these states from those at hand, by number, in the order in which to train them."""
        members, batches, wanted = self._members, dict[int, list[Work]](), list(states)
        while wanted:
            if (state := wanted.pop())[1] in batches or at_hand(state) or state[1] not in members.batches:
                continue
            rows = (row for row in members.batches[state[1]] if row not in members.failed_rows)
            work = [members.work_behind(row) for row in rows]
            batches[state[1]] = [one for one in work if (one.member, state[1]) not in self.lost]
            wanted += [one.start_from for one in batches[state[1]] if one.start_from and not self.begun(one)]
        return dict(sorted(batches.items(), key=lambda pair: members.batches[pair[0]].start))

    def prune(self, results: set[StateId]) -> tuple[dict[StateId, Saved], list[Unfinished]]:
        """Forget all that neither the members nor the run's `results` can need. Returns what is left."""
        members, wanted = self._members, set(results)
        going_on = []
        if self._unfinished:
            for member in members.alive():
                if member.added and (unfinished := self.begun(member.work(until=2**62))):
                    going_on.append(unfinished)
        wanted |= self.current(but=(one.member for one in going_on))
        work = [one for batch in self.recipe(wanted, self.saved.__contains__).values() for one in batch]
        going_on += filter(None, map(self.begun, work))
        wanted |= {one.start_from for one in work if one.start_from and not self.begun(one)}
        self.saved = {state: saved for state, saved in self.saved.items() if state in wanted}
        self._unfinished = {(one.member, one.start_from): one for one in going_on}
        return self.saved, list(self._unfinished.values())
