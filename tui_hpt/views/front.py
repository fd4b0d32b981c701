"""The Pareto front, which is the result of a run with several objectives."""

from dataclasses import replace
from typing import Any

import numpy as np

from tui_hpt import text
from tui_hpt.errors import InputError
from tui_hpt.journal.members import Result
from tui_hpt.journal.view import RunView
from tui_hpt.views import halving, members
from tui_hpt.views.parts import Chart, Column, Focus, MethodView, Series, Table

PRINTED = 40


def table(view: RunView, focus: Focus) -> Table:
    points = view.front.points()
    names = dict.fromkeys([*(objective.metric for objective in view.objectives), *view.preset.train.named_scores])
    columns = [
        Column("member", lambda point: members.label(point.member), lambda point: point.member),
        Column("step", lambda point: str(point.step), lambda point: point.step),
        *(members.score_column(view, f"valid_{name}", lambda point: point.row) for name in names),
        *(members.setting_column(name, lambda point: view.params_at(point.row)) for name in view.preset.varied),
    ]
    empty = "No member has met the requirements" if len(view.history) else "Waiting for the first scores"
    return Table(f"Pareto front ({len(points):,})", columns, points, empty, lambda point: point.row)


def chart(view: RunView, focus: Focus) -> Chart:
    """The first objective against one of the others, with every member's last scores behind the front."""
    first, *others = (objective.metric for objective in view.objectives)
    across = others[focus.param % len(others)]
    x, y = view.history[f"valid_{across}"], view.history[f"valid_{first}"]
    last_rows = [member.row for member in view.members.values() if member.row >= 0]
    front_rows = [point.row for point in view.front.points()]
    series = [Series(x[last_rows], y[last_rows], "dim", "", faint=True, dots=True)]
    series.append(
        Series(
            x[front_rows],
            y[front_rows],
            "good",
            "front",
            dots=True,
            members=[point.member for point in view.front.points()],
        )
    )
    if isinstance(chosen := focus.row, Result):
        series.append(Series(x[[chosen.row]], y[[chosen.row]], "strong", f"#{chosen.member}", dots=True))
    known = x[np.isfinite(x)]
    is_wide = len(known) > 0 and 0 < 30 * known.min() < known.max()
    return Chart(f"{first}: {across}", series, across, log_x=is_wide, percent=text.is_share(first))


def point_of(view: RunView, member: int, step: int | None) -> Result:
    points = view.front.points()
    own = [point for point in points if point.member == member]
    if len(found := [point for point in own if step in (None, point.step)]) == 1:
        return found[0]
    if own:
        steps = ", ".join(str(point.step) for point in own)
        raise InputError(f"Member {member} is on the front at step {steps}. Choose with --step")
    if not view.preset.further_objectives:
        raise InputError("A run with one objective keeps the winner's weights alone. Leave --member out")
    offered = ", ".join(map(str, list(dict.fromkeys(point.member for point in points))[:PRINTED])) or "none"
    raise InputError(f"Member {member} is not on the Pareto front, so its weights were not kept. These are: {offered}")


def as_json(view: RunView) -> list[dict[str, Any]]:
    return [
        {"member": one.member, "step": one.step, "params": view.params_at(one.row), "valid": view.scores_at(one.row)}
        for one in view.front.points()
    ]


def sentence(view: RunView) -> str:
    """How far each objective ranges along the front."""
    rows, ranges = [point.row for point in view.front.points()], []
    for metric, maximize in view.objectives:
        values = sorted(view.history[f"valid_{metric}"][rows].tolist(), reverse=maximize)
        form = text.score_format(metric, [values[0], values[-1]])
        ranges.append(f"{metric} {' to '.join(dict.fromkeys([form(values[0]), form(values[-1])]))}")
    return f"Pareto front: {text.counted(len(rows), 'point')}, with {' and '.join(ranges)}"


def _printed(view: RunView) -> Table:
    whole = table(view, Focus())
    if len(whole.rows) <= PRINTED:
        return whole
    spread = np.linspace(0, len(whole.rows) - 1, PRINTED).astype(int)
    title = f"Pareto front, {PRINTED} of {len(whole.rows):,} points"
    return replace(whole, title=title, rows=[whole.rows[index] for index in spread])


def in_front_of(parts: MethodView) -> MethodView:
    """A method's view, led by the front."""
    return replace(
        parts,
        tables=[table, members.population],
        charts=[chart, halving.metric],
        printed=lambda view: [_printed(view)],
        result=lambda view: parts.result(view) | {"front": as_json(view)},
    )
