"""The view of successive halving: the rungs, who was cut, and the survivors' curves."""

from collections import Counter
from typing import Any

from tui_hpt import text
from tui_hpt.analysis import trials
from tui_hpt.journal.events import Rung
from tui_hpt.journal.view import RunView
from tui_hpt.views import curves, members, trials_charts
from tui_hpt.views.parts import Chart, Column, Focus, MethodView, Table, number_column

SHOWN = 4
"""Survivors with a curve of their own."""


def rungs(view: RunView, focus: Focus) -> Table:
    def cut(rung: Rung) -> str:
        line = rung.scores[rung.kept - 1]
        losers = list(zip(rung.members, rung.scores, strict=True))[rung.kept :]
        margins = {member: None if value is None or line is None else abs(value - line) for member, value in losers[:8]}
        form = text.score_format(view.metric, [0, *margins.values()])
        parts = [f"#{member} {'diverged' if margin is None else form(margin)}" for member, margin in margins.items()]
        more = f" and {len(losers) - 8:,} more" if len(losers) > 8 else ""
        return ", ".join(parts) + more

    scores = text.score_format(view.metric)
    columns = [
        Column("step", lambda rung: str(rung.step), lambda rung: rung.step),
        Column("trained", lambda rung: str(len(rung.members))),
        Column("kept", lambda rung: str(rung.kept)),
        number_column("best", scores, lambda rung: rung.scores[0]),
        number_column("last kept", scores, lambda rung: rung.scores[rung.kept - 1]),
        Column("cut, and by how much", cut, left=True),
    ]
    if view.preset.method.name == "hyperband":
        columns.insert(0, Column("bracket", lambda rung: str(rung.group)))
    return Table("Rungs", columns, view.rungs[::-1], "The first rung has not ended")


def _survivors(view: RunView, focus: Focus, column: str) -> Chart:
    shown = focus.pinned or [member.id for member in members.ranking(view)[:SHOWN] if member.row >= 0]
    on_top = view.best.member if focus.member is None and view.best else focus.member
    drawn = [*(member for member in reversed(shown) if member != on_top), on_top]
    chart = curves.score_chart(view, column, lambda read: curves.band(view, read)[:1] + curves.lines(view, read, drawn))
    chart.marks = curves.marks(view, focus)
    return chart


def loss(view: RunView, focus: Focus) -> Chart:
    return _survivors(view, focus, "train_loss")


def metric(view: RunView, focus: Focus) -> Chart:
    return _survivors(view, focus, curves.chosen_metric(view, focus))


def funnel(view: RunView, focus: Focus) -> Chart:
    """Of all brackets together."""
    reached: Counter[int] = Counter()
    for rung in view.rungs:
        reached[rung.at] += len(rung.members)
    return trials_charts.funnel(view, sorted(reached.items()))


def result(view: RunView) -> dict[str, Any]:
    return {
        "rungs": [
            {
                "step": rung.step,
                "members": sorted(rung.members),
                "kept": rung.members[: rung.kept],
                "bracket": rung.group,
            }
            for rung in view.rungs
        ]
    }


def printed(view: RunView) -> list[Table]:
    table = rungs(view, Focus())
    return [Table(table.title, table.columns, view.rungs, table.empty), *members.leaders(view)]


def contest_start(view: RunView) -> float:
    """Only those who reached the last rung could have won or, before it, those as far on as the winner."""
    furthest = max(view.rungs, key=lambda rung: rung.at, default=None)
    if furthest and furthest.kept == 1:
        return furthest.at
    return view.history["at"][view.best_row]


VIEW = MethodView(
    [members.population, rungs],
    [metric, funnel, loss],
    result,
    printed=printed,
    trials=trials.rungs,
    contest_start=contest_start,
    sheets=trials_charts.SHEETS,
)
