"""The one table of a run's members, folded from its journal. Methods, the runner and every view read it."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from msgspec import Struct

from tui_hpt.config.base import MAX_MEMBERS
from tui_hpt.config.data import LOSS_NAMES
from tui_hpt.config.goals import Requirement
from tui_hpt.journal import events as ev
from tui_hpt.journal.history import History
from tui_hpt.work import StateId, Work


class Result(Struct, frozen=True, gc=False):
    """One evaluation of one member, which is a row of the history."""

    member: int
    state: StateId | None
    row: int
    step: int
    at: int
    """Its place on the run's clock: the step or, where batch sizes differ, the epoch."""
    score: float
    """The metric. NaN if the member diverged or failed."""
    loss: float
    """The validation loss, which breaks ties, or 0 if there is none."""
    shortfall: float = 0.0
    """How far it is from meeting `train.require`: 0 if it does."""
    others: tuple[float, ...] = ()
    """The objectives after the first."""


UNTRAINED = Result(member=-1, state=None, row=-1, step=0, at=0, score=math.nan, loss=0.0, shortfall=math.inf)


@dataclass(slots=True)
class Member:
    id: int
    params: ev.Params
    config: int
    """The place of `params` in the table's `configs`."""
    added: ev.Add | None
    """None if that line of the journal is damaged, until a resume has written it again."""
    group: int = 0
    last: Result = UNTRAINED
    """Its own latest evaluation."""
    weights: Result = UNTRAINED
    """The evaluation whose weights it holds: `last` or, from a copy until it is scored again, its donor's."""
    before_copy: Result = UNTRAINED
    """The weights that it held until it was last replaced."""
    goal: int = 0
    """In a search, the place on the run's clock that it has been promoted to."""
    protected: bool = False
    dropped: ev.Drop | None = None
    replaced: ev.Replace | None = None

    @property
    def row(self) -> int:
        return self.last.row

    @property
    def at(self) -> int:
        return self.weights.at

    @property
    def diverged(self) -> bool:
        """Its last loss or score was not finite, or it failed before it had them."""
        return self.last.row >= 0 and math.isnan(self.last.score)

    @property
    def done(self) -> bool:
        """It has ended by itself, and so counts as fully trained. Its `dropped` says so too."""
        return self.dropped is not None and self.dropped.reason == "ended"

    @property
    def is_fresh_copy(self) -> bool:
        return self.weights is not self.last

    def work(self, until: int) -> Work:
        """Its training from the weights that it holds up to a step."""
        assert self.added
        seed, data_seed = self.added.seed, self.added.data_seed
        return Work(self.id, self.params, seed, data_seed, self.weights.state, self.weights.step, until)


class Members(dict[int, Member]):
    def __init__(self) -> None:
        self.history = History()
        self.configs: list[ev.Params] = []
        self.rungs: list[ev.Rung] = []
        self.earlier_rows = array("q")
        """For each row, the last row of the same weights before it, which is the donor's after a copy; or -1."""
        self.failed_rows: set[int] = set()
        self.batches: dict[int, range] = {}
        """The rows of each batch of members that trained together."""
        self.busy: set[int] = set()
        """In the runner's table, the members whose work is queued or under way."""
        self.stack = 1
        """In a search, how many members one worker can train as a block. That is known from the first score on."""
        self.score_column = "valid_score"
        self.other_columns: list[str] = []
        self.requirements: list[Requirement] = []
        self._alive: dict[int, Member] = {}
        self.ticks: Callable[[int, ev.Params], int] | None = None
        """Turns a member's step into its place on the clock, where the two differ."""

    def alive(self) -> list[Member]:
        return list(self._alive.values())

    def has_failed(self, member: Member) -> bool:
        """Whether an error ended it or its last interval. One whose scores were not finite has only diverged."""
        return member.dropped.reason == "failed" if member.dropped else member.row in self.failed_rows

    def results(self, rows: range) -> list[Result]:
        history, span = self.history, slice(rows.start, rows.stop)
        member, batch, step, at = (history[name][span].astype(int).tolist() for name in _WHOLE_COLUMNS)
        scores, losses = history["score"][span].tolist(), history["loss"][span].tolist()
        states = zip(member, batch, strict=True)
        return list(map(Result, member, states, rows, step, at, scores, losses, *self._further_fields(span)))

    def _further_fields(self, rows: slice) -> list[Iterable[Any]]:
        """The shortfalls and the other objectives of these rows, where the run has any."""
        if not self.requirements and not self.other_columns:
            return []
        others = [self.history[name][rows].tolist() for name in self.other_columns]
        return [self.history["shortfall"][rows].tolist(), zip(*others, strict=True) if others else repeat(())]

    def result(self, row: int) -> Result:
        return self.results(range(row, row + 1))[0] if row >= 0 else UNTRAINED

    def line(self, row: int) -> Iterator[int]:
        """This row and those that lead up to it, newest first, following each copy back to its donor."""
        while row >= 0:
            yield row
            row = self.earlier_rows[row]

    def work_behind(self, row: int) -> Work:
        """The work that made a row, so that it can be done again."""
        result, before = self.result(row), self.result(self.earlier_rows[row])
        work = self[result.member].work(result.step)
        work.params = self.configs[int(self.history["config"][row])]
        work.start_from, work.step = before.state, before.step
        return work

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Replace():
                self._replace(event)
            case ev.Scores():
                self._score(event)
            case ev.Add():
                self._add(event)
            case ev.Retune():
                for member in map(self.__getitem__, event.members):
                    self._set_params(member, member.params | event.params)
            case ev.Promote():
                for member in map(self.__getitem__, event.members):
                    member.goal = event.until
            case ev.Drop():
                self._drop(event)
            case ev.Stacks():
                self.stack = event.size
            case ev.Rung():
                self.rungs.append(event)
            case ev.Steer(action="protect" | "unprotect", member=int(member)):
                self[member].protected = event.action == "protect"

    def _drop(self, event: ev.Drop) -> None:
        self[event.member].dropped = event
        self._alive.pop(event.member, None)

    def _add(self, event: ev.Add) -> None:
        if event.member not in self:
            self._enter(event.member, event)
        elif not (member := self[event.member]).added:
            member.added, member.group = event, event.group
            used = self.history["config"][self.history.rows([member.id])].astype(int).tolist()
            for config in {member.config, *used}:
                self.configs[config] = event.params | self.configs[config]
            member.params = self.configs[member.config]

    def _replace(self, event: ev.Replace) -> None:
        member, donor = self[event.member], self[event.donor]
        # A copy takes all of its donor's values, and some that it had may be idle in the donor.
        params = member.params | event.params
        for name in event.old:
            if name not in event.params:
                params.pop(name, None)
        self._set_params(member, params)
        # A method's copies read the population as it stood before their round, and a user's as it stands.
        same_round = donor.is_fresh_copy and donor.replaced and "steered" not in (event.reason, donor.replaced.reason)
        member.replaced, member.before_copy = event, member.weights
        member.weights = donor.before_copy if same_round else donor.weights

    def _set_params(self, member: Member, params: ev.Params) -> None:
        member.params, member.config = params, len(self.configs)
        self.configs.append(params)

    def _score(self, event: ev.Scores) -> None:
        members = [self.get(number) or self._enter(number, None) for number in event.members]
        columns = {f"train_{name}": values for name, values in event.train.items()}
        columns |= {f"valid_{name}": values for name, values in event.valid.items()}
        at = event.steps
        if self.ticks:
            at = [self.ticks(step, member.params) for step, member in zip(at, members, strict=True)]
        scores = _scores(event, columns, self.score_column)
        losses = _tie_breakers(event)
        if self.requirements or self.other_columns:
            for name in self.other_columns:
                others = _scores(event, columns, name)
                scores = [math.nan if math.isnan(other) else score for score, other in zip(scores, others, strict=True)]
            columns["shortfall"] = [self._shortfall(event, index, score) for index, score in enumerate(scores)]
        batch = len(self.batches) if event.batch is None else event.batch
        rows = range(len(self.history), len(self.history) + len(members))
        configs = [member.config for member in members]
        places = {"member": event.members, "batch": [batch] * len(rows), "step": event.steps, "at": at}
        self.history.append({**places, "score": scores, "loss": losses, "config": configs, **columns})
        self.batches[batch] = rows
        self.earlier_rows.extend([member.weights.row for member in members])
        states, further = zip(event.members, repeat(batch)), self._further_fields(slice(rows.start, rows.stop))
        results = map(Result, event.members, states, rows, event.steps, at, scores, losses, *further)
        for member, result in zip(members, results, strict=True):
            member.last = member.weights = result
        for number in event.errors:
            self.failed_rows.add(self[number].row)
        for member in map(self.__getitem__, event.ended):
            if not member.diverged:
                self._drop(ev.Drop(member.last.step, member.id, "ended"))

    def _shortfall(self, event: ev.Scores, index: int, score: float) -> float:
        if math.isnan(score) or any(one.metric not in event.valid for one in self.requirements):
            return math.inf
        return sum(one.shortfall(event.valid[one.metric][index]) for one in self.requirements)

    def _enter(self, number: int, added: ev.Add | None) -> Member:
        """Members are numbered without gaps. One whose `add` line is damaged gets a stand-in, so that scores count."""
        if not 0 <= number < MAX_MEMBERS:
            raise ValueError(f"there is no member {number}")
        for new in range(len(self), number + 1):
            event = added if new == number else None
            self.configs.append(event.params if event else {})
            member = Member(new, self.configs[-1], len(self.configs) - 1, event, event.group if event else 0)
            self[new] = self._alive[new] = member
        return self[number]


_WHOLE_COLUMNS = ("member", "batch", "step", "at")


def _scores(event: ev.Scores, columns: dict[str, list[ev.Number]], name: str) -> list[float]:
    """Each member's score, or NaN where it has failed or where that or one of its losses is not finite."""
    scores = [math.nan if score is None else score for score in columns.get(name) or [None] * len(event.members)]
    for losses in (columns.get("train_loss"), columns.get("valid_loss")):
        if losses and not all(losses):  # Far quicker than looking for None, and 0 is rare.
            scores = [math.nan if loss is None else score for score, loss in zip(scores, losses, strict=True)]
    for member in event.errors:
        scores[event.members.index(member)] = math.nan
    return scores


def _tie_breakers(event: ev.Scores) -> list[float]:
    for name in LOSS_NAMES:
        if name in event.valid:
            return [math.inf if loss is None else loss for loss in event.valid[name]]
    return [0.0] * len(event.members)
