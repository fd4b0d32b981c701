"""The tables that most methods show: the population, and what has happened to its members."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tui_hpt import text
from tui_hpt.journal import events as ev
from tui_hpt.journal.view import Happening, Member, RunView
from tui_hpt.views.parts import Cell, Column, Focus, Styled, Table


class Standing(NamedTuple):
    rank: int
    member: Member


def label(member: int) -> Styled:
    return Styled(f"#{member}", member)


def ranking(view: RunView) -> list[Member]:
    """Best first. A diverged member ranks last, and a stopped one behind all who trained longer."""
    members = list(view.members.values())
    scores = view.latest(f"valid_{view.metric}")
    merit = np.where([has_diverged(view, member) for member in members], np.nan, scores if view.maximize else -scores)
    stopped_at = np.where([member.dropped is not None for member in members], view.latest("at"), np.inf)
    return [members[index] for index in np.lexsort((-merit, -stopped_at, np.isnan(merit)))]


def has_diverged(view: RunView, member: Member) -> bool:
    """Going by its last scores, even if it has been replaced since."""
    if member.dropped:
        return member.dropped.reason in ("diverged", "failed")
    return member.diverged


def state(view: RunView, member: Member) -> Styled:
    if has_diverged(view, member):
        return Styled(member.dropped.reason if member.dropped else "diverged", "bad")
    if member.dropped:
        return Styled(member.dropped.reason, "dim")
    if member.protected:
        return Styled("protected", "strong")
    if member.row < 0:
        return Styled("waiting", "dim")
    return Styled("best", "good") if view.best and view.best.member == member.id else Styled("", "dim")


def score_columns(view: RunView) -> list[str]:
    """The history's columns worth a place in a table, the ranking metric first."""
    twin = "valid_accuracy" if view.metric == "error" else "valid_error"
    names = [f"valid_{view.metric}", *view.history.names("valid_"), *view.history.names("train_loss")]
    both = {"valid_accuracy", "valid_error"} <= set(names)
    return [name for name in dict.fromkeys(names) if not (both and name == twin)]


def population(view: RunView, focus: Focus) -> Table:
    def score(column: str) -> Column:
        split, _, metric = column.partition("_")
        values = view.history[column]

        def value(row: Standing) -> float:
            return float(values[row.member.row]) if 0 <= row.member.row < len(values) else math.nan

        return Column(
            metric if split == "valid" else f"train {metric}",
            lambda row: text.score(metric, value(row)),
            value,
        )

    def setting(name: str) -> Column:
        def value(row: Standing) -> Any:
            return view.params(row.member).get(name)

        return Column(name, lambda row: text.setting(name, value(row)), value)

    def donor(row: Standing) -> Cell:
        event = row.member.replaced
        return Styled(f"#{event.donor} @{event.step}", event.donor) if event else text.MISSING

    first, *others = map(score, score_columns(view))
    steps = view.history["step"]
    columns = [
        Column("member", lambda row: label(row.member.id), lambda row: row.member.id),
        Column("rank", lambda row: str(row.rank), lambda row: row.rank),
        Column("state   ", lambda row: state(view, row.member), left=True),
        first,
        *map(setting, view.preset.varied),
    ]
    if hasattr(view.preset.method, "exploit"):
        columns.append(Column("last donor", donor))
    else:

        def step(row: Standing) -> int:
            return int(steps[row.member.row]) if 0 <= row.member.row < len(steps) else 0

        columns.append(Column("step", lambda row: str(step(row)), step))
    rows = [Standing(rank, member) for rank, member in enumerate(ranking(view), 1)]
    return Table("Population", columns + others, rows, "The members are being built", lambda row: row.member.id)


def leaders(view: RunView) -> list[Table]:
    table = population(view, Focus())
    title = "Population" if len(table.rows) <= 16 else f"The best 16 of {len(table.rows):,} members"
    return [Table(title, table.columns, table.rows[:16])] if len(table.rows) > 1 else []


class _Newest(Sequence[Any]):
    """A list from its end, without copying it."""

    def __init__(self, items: list[Any]) -> None:
        self._items, self._length = items, len(items)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._items[range(self._length - 1, -1, -1)[index]]


def changes(view: RunView, event: ev.Replace, show: Callable[[str, Any], str] = text.setting) -> str:
    """Those that were perturbed come before those that were only inherited."""
    return ", ".join(
        f"{name} {show(name, event.old.get(name))}→{show(name, value)}"
        for name, value in sorted(event.params.items(), key=lambda pair: pair[0] not in view.preset.mutable)
        if value != event.old.get(name)
    )


def describe(view: RunView, event: Happening) -> Cell:
    if isinstance(event, ev.Replace):
        reason = "" if event.reason == getattr(view.preset.method, "exploit", "") else f"{event.reason}: "
        return reason + (changes(view, event, text.brief) or "same values")
    if isinstance(event, ev.Retune):
        return f"{event.reason}: {text.settings(event.params)}"
    if isinstance(event, ev.Steer):
        return f"steered: {' '.join(event.assignments) or event.action}"
    if event.margin is not None:
        return (
            f"cut, {text.score(view.metric, event.margin)} behind the last survivor" if event.margin else "cut in a tie"
        )
    error = next((error for error, members in view.errors.items() if event.member in members), "")
    return Styled(": ".join(filter(None, [event.reason, error.rpartition("\n")[2]])), "bad")


def happenings(view: RunView, focus: Focus, among: list[Happening] | None = None) -> Table:
    events = view.happenings if among is None else among

    def who(event: Happening) -> Cell:
        members: list[Any] = event.members if isinstance(event, ev.Retune) else [event.member]
        return label(members[0]) if len(members) == 1 and members[0] is not None else "all"

    def of_replace(name: str, show: Any) -> Column:
        return Column(name, lambda event: show(event) if isinstance(event, ev.Replace) else "")

    def statistic(value: Any, form: str) -> str:
        return format(value, form) if isinstance(value, float) else "inf" if value is None else ""

    columns = [Column("step", lambda event: str(event.step), lambda event: event.step), Column("member", who)]
    empty = "Nothing has happened to any member"
    if exploit := getattr(view.preset.method, "exploit", None):
        word = "mean" if exploit == "welch" else "score"
        columns += [
            of_replace("donor", lambda event: label(event.donor)),
            of_replace(word, lambda event: text.score(view.metric, event.member_score)),
            of_replace("donor's", lambda event: text.score(view.metric, event.donor_score)),
        ]
        empty = "No member has been replaced"
    if exploit == "welch":
        columns.append(of_replace("t", lambda event: statistic(event.t, ".1f")))
        columns.append(
            of_replace("p", lambda event: statistic(event.p, ".3f" if not 0 < (event.p or 0) < 1e-3 else ".0e"))
        )
        empty += f". Welch's test needs {getattr(view.preset.method, 'window', 0)} scores of each"
    columns.append(Column("what" if not exploit else "old→new", lambda event: describe(view, event), left=True))
    title = "Replacements" if exploit else "Events"
    return Table(f"{title} ({len(events):,})", columns, _Newest(events), empty)
