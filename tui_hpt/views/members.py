"""The tables that most methods show: the population, and what has happened to its members."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct

from tui_hpt import text
from tui_hpt.journal import events as ev
from tui_hpt.journal.members import Member
from tui_hpt.journal.view import Happening, RunView
from tui_hpt.views import figures, winner
from tui_hpt.views.parts import Cell, Column, Digits, Focus, Styled, Table, number_column

LEADERS = 16
"""The members that `show` prints."""


class PopulationRow(Struct, frozen=True, gc=False):
    """A row of the population: a member as it is now or, with rank 0, the winner as it was at its step."""

    rank: int
    member: Member

    @property
    def is_winner(self) -> bool:
        return self.rank == 0


class _PopulationRows(Sequence[PopulationRow]):
    """The winner, if there is one, and then the ranked members. A row is made only when it is asked for."""

    def __init__(self, won: Member | None, ranked: list[Member]) -> None:
        self._members = [won, *ranked] if won else ranked
        self._ranks = range(0 if won else 1, len(ranked) + 1)

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[PopulationRow]:
        return map(PopulationRow, self._ranks, self._members)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(PopulationRow, self._ranks[index], self._members[index]))
        return PopulationRow(self._ranks[index], self._members[index])


def label(member: int) -> Styled:
    return Styled(f"#{member}", member)


def ranking(view: RunView) -> list[Member]:
    """Best first, and of equal scores the one with the lower validation loss.

    A diverged member ranks last, behind those that miss a requirement, and a stopped one behind all who trained longer.
    """
    members = list(view.members.values())
    scores = view.latest(f"valid_{view.metric}")
    merit = np.where([has_diverged(view, member) for member in members], np.nan, scores if view.maximize else -scores)
    is_search = view.preset.method.recruits
    stopped = [not member.done and (is_search or member.dropped is not None) for member in members]
    stopped_at = np.where(stopped, view.latest("at"), view.history["at"].max(initial=0) if is_search else np.inf)
    unmet = np.array([member.last.shortfall > 0 for member in members], bool)
    order = np.lexsort((view.latest(view.tie_breaker), -merit, -stopped_at, unmet, np.isnan(merit)))
    return [members[index] for index in order.tolist()]


def leader(view: RunView) -> Member | None:
    """The best member in training now. One that has just been replaced no longer has the weights that were scored."""
    for member in ranking(view):
        if member.row >= 0 and not member.is_fresh_copy and not member.dropped and not member.diverged:
            return member
    return None


def has_diverged(view: RunView, member: Member) -> bool:
    """Going by its last scores, even if it has been replaced since."""
    if member.dropped:
        return member.dropped.reason in ("diverged", "failed")
    return member.diverged


def state(view: RunView, member: Member) -> Styled:
    if has_diverged(view, member):
        return Styled(_breakage(view, member), "bad")
    if member.id in view.silent and not member.dropped:
        return Styled("silent", "bad")
    if member.row >= 0 and member.last.shortfall:
        return Styled("unmet", "shade2")
    if member.dropped:
        return Styled(member.dropped.reason, "dim")
    if member.protected:
        return Styled("protected", "strong")
    if member.row < 0:
        return Styled("running" if member.id in view.commands and not view.ended else "waiting", "dim")
    if view.ended and view.preset.method.recruits:
        return Styled("ended" if member.at >= view.clock.limit(view.preset) else "unfinished", "dim")
    return Styled("replaced" if member.is_fresh_copy else "", "dim")


def _breakage(view: RunView, member: Member) -> str:
    return "failed" if view.members.has_failed(member) else "diverged"


def statuses(view: RunView) -> dict[int, str]:
    status = status_of(view)
    return {member.id: status(member) for member in view.members.values()}


def status_of(view: RunView) -> Callable[[Member], str]:
    """Says where a member's training stands, in one word."""
    limit, ended = view.clock.limit(view.preset), view.ended
    ran_its_course = ended is not None and ended.status == "finished" and ended.reason != "max_time"
    # Those that are left by then have run out of patience, except in a search, where they wait to be promoted.
    all_are_complete = ran_its_course and not view.preset.method.recruits

    def status(member: Member) -> str:
        if has_diverged(view, member):
            return _breakage(view, member)
        if member.last.at >= limit and (member.done or not member.dropped):
            return "complete"
        if member.dropped:
            return member.dropped.reason
        if member.row < 0 and (ended or member.id not in view.commands):
            return "waiting"
        if all_are_complete:
            return "complete"
        return "unfinished" if ended else "running"

    return status


def score_columns(view: RunView) -> list[str]:
    """The history's columns worth a place in a table, the ranking metric first."""
    twin = "valid_accuracy" if view.metric == "error" else "valid_error"
    named = [f"valid_{name}" for name in (view.metric, *view.preset.train.named_scores)]
    names = [*named, *view.history.names("valid_"), *view.history.names("train_loss")]
    both = {"valid_accuracy", "valid_error"} <= set(names)
    return [name for name in dict.fromkeys(names) if not (both and name == twin and twin not in named)]


def score_column(view: RunView, column: str, row_of: Callable[[Any], int]) -> Column:
    """A column of the history in a table. `row_of` gives the history's row for one of the table's."""
    split, _, metric = column.partition("_")
    values = view.history[column]

    def value(row: Any) -> float:
        # After a resume the history may be shorter than when the table was made.
        return float(values[at]) if 0 <= (at := row_of(row)) < len(values) else math.nan

    return number_column(metric if split == "valid" else f"train {metric}", text.score_format(metric), value)


def setting_column(name: str, params_of: Callable[[Any], ev.Params]) -> Column:
    return number_column(name, text.setting_format(name), lambda row: params_of(row).get(name))


def population(view: RunView, focus: Focus) -> Table:
    """The winner as it was, and then every member as it is."""
    best, best_row, best_params = winner.best(view), view.best_row, view.best_params
    steps = view.history["step"]

    def row_of(row: PopulationRow) -> int:
        return best_row if row.is_winner else row.member.row

    def params_of(row: PopulationRow) -> ev.Params:
        return best_params if row.is_winner else row.member.params

    def state_of(row: PopulationRow) -> Styled:
        return winner.tag(best) if best and row.is_winner else state(view, row.member)

    def name_of(row: PopulationRow) -> Styled:
        name = label(row.member.id)
        return name._replace(text=f"•{name.text}") if row.member.id in focus.pinned else name

    def donor(row: PopulationRow) -> Cell:
        event = row.member.replaced
        if best and row.is_winner:
            event = _replacement_before(view, best.member, best.step)
        return Styled(f"#{event.donor} @{event.step}", event.donor) if event else text.MISSING

    def step(row: PopulationRow) -> int:
        return int(steps[row_of(row)]) if 0 <= row_of(row) < len(steps) else 0

    first, *others = (score_column(view, column, row_of) for column in score_columns(view))
    named = len({view.metric, *view.preset.train.named_scores}) - 1
    columns = [
        Column("member", name_of, lambda row: row.member.id),
        Column("rank", lambda row: "" if row.is_winner else str(row.rank), lambda row: row.rank),
        Column("state   ", state_of, left=True),
        first,
        *others[:named],
        *(setting_column(name, params_of) for name in view.preset.varied),
    ]
    if hasattr(view.preset.method, "exploit"):
        columns.append(Column("last donor", donor))
    else:
        columns.append(Column("step", lambda row: str(step(row)), step))
    rows = _PopulationRows(view.members[best.member] if best else None, ranking(view))
    empty = "The members are being built"
    table = Table("Population", columns + others[named:], rows, empty, frozen=4, leading=int(best is not None))
    table.identity = lambda row: -1 if row.is_winner else row.member.id
    if view.preset.method.recruits:
        table.legend = [Styled("those that got furthest come first", "dim")]
    status = status_of(view)
    table.facts["status"] = lambda row: status(row.member)
    return table


def _replacement_before(view: RunView, member: int, step: int) -> ev.Replace | None:
    latest = view.members[member].replaced
    if latest is None or latest.step < step:
        return latest
    for event in reversed(view.happenings):
        if isinstance(event, ev.Replace) and event.member == member and event.step < step:
            return event
    return None


def leaders(view: RunView) -> list[Table]:
    if (count := len(view.members)) < 2:
        return []
    table = population(view, Focus())
    title = "Population" if count <= LEADERS else f"The best {LEADERS} of {count:,} members"
    return [replace(table, title=title, rows=[row for row in table.rows[: LEADERS + 1] if row.rank <= LEADERS])]


class _Newest(Sequence[Any]):
    """A list from its end, without copying it."""

    def __init__(self, items: list[Any]) -> None:
        self._items, self._length = items, len(items)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._items[range(self._length - 1, -1, -1)[index]]


def changes(view: RunView, event: ev.Replace, show: Callable[[str, Any, int], str] = text.setting) -> str:
    """Those that were perturbed come before those that were only inherited."""
    parts = []
    for name in sorted(event.params, key=lambda name: name not in view.preset.mutable):
        old, new = event.old.get(name), event.params[name]
        if new != old:
            form = text.Format(partial(show, name), [old, new])
            parts.append(f"{name} {form(old)}→{form(new)}")
    return ", ".join(parts)


def describe(view: RunView, event: Happening) -> Cell:
    if isinstance(event, ev.Replace):
        reason = "" if event.reason == getattr(view.preset.method, "exploit", "") else f"{event.reason}: "
        return reason + (changes(view, event, text.brief) or "same values")
    if isinstance(event, ev.Retune):
        return f"{event.reason}: {figures.settings(view, event.params)}"
    if isinstance(event, ev.Steer):
        return f"steered: {' '.join(event.assignments) or event.action}"
    if event.reason == "cut" and event.margin is None:
        return "cut"
    if event.margin == 0:
        return "cut in a tie"
    if event.margin is not None:
        return f"cut, {text.score_format(view.metric, [0, event.margin])(event.margin)} behind the last survivor"
    error = next((error for error, members in view.errors.items() if event.member in members), "")
    return Styled(": ".join(filter(None, [event.reason, error.rpartition("\n")[2]])), "bad")


def happenings(view: RunView, focus: Focus, among: list[Happening] | None = None) -> Table:
    events = view.happenings if among is None else among

    def who(event: Happening) -> Cell:
        members: list[Any] = event.members if isinstance(event, ev.Retune) else [event.member]
        return label(members[0]) if len(members) == 1 and members[0] is not None else "all"

    def of_replace(name: str, show: Any) -> Column:
        return Column(name, lambda event: show(event) if isinstance(event, ev.Replace) else "")

    scores = text.score_format(view.metric)

    def compared(name: str, field: str) -> Column:
        def value(event: Happening) -> float | None:
            return getattr(event, field, None)

        column = of_replace(name, lambda event: scores(value(event)))
        return replace(column, key=value, digits=Digits(scores, value))

    def statistic(value: Any, form: str) -> str:
        return format(value, form) if isinstance(value, float) else "inf" if value is None else ""

    columns = [Column("step", lambda event: str(event.step), lambda event: event.step), Column("member", who)]
    empty = "Nothing has happened to any member"
    if exploit := getattr(view.preset.method, "exploit", None):
        word = "mean" if exploit == "welch" else "score"
        columns += [
            of_replace("donor", lambda event: label(event.donor)),
            compared(word, "member_score"),
            compared("donor's", "donor_score"),
        ]
        empty = "No member has been replaced"
    if exploit == "welch":
        columns.append(of_replace("t", lambda event: statistic(event.t, ".1f")))
        columns.append(
            of_replace("p", lambda event: statistic(event.p, ".3f" if not 0 < (event.p or 0) < 1e-3 else ".0e"))
        )
        empty += ". Welch's test needs a full window of scores of each"
    columns.append(Column("what" if not exploit else "old→new", lambda event: describe(view, event), left=True))
    title = "Replacements" if exploit else "Events"
    return Table(f"{title} ({len(events):,})", columns, _Newest(events), empty)
