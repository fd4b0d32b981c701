"""The view of population based training. Its product is the winner's schedule."""

from typing import Any

from tui_hpt.analysis import trials
from tui_hpt.analysis.lineage import Stretch, schedule
from tui_hpt.journal.events import Replace
from tui_hpt.journal.view import RunView
from tui_hpt.views import curves, members, trials_charts, winner
from tui_hpt.views.parts import Column, MethodView, Table, sheet_of


def winning_schedule(view: RunView) -> list[Stretch]:
    return schedule(view, view.best_row) if winner.best(view) else []


def schedule_table(view: RunView, stretches: list[Stretch], title: str) -> Table:
    columns = [
        Column(f"from {view.unit}", lambda stretch: str(stretch.start)),
        Column("to", lambda stretch: str(stretch.end)),
        Column("member", lambda stretch: members.label(stretch.member)),
        *(members.setting_column(name, lambda stretch: stretch.params) for name in view.preset.varied),
    ]
    return Table(title, columns, stretches, "No member has been scored yet")


def result(view: RunView) -> dict[str, Any]:
    varied = view.preset.varied
    return {
        "replacements": sum(isinstance(event, Replace) for event in view.happenings),
        "schedule": [
            {
                view.unit: one.start,
                "member": one.member,
                "params": {n: one.params[n] for n in varied if n in one.params},
            }
            for one in winning_schedule(view)
        ],
    }


def printed(view: RunView) -> list[Table]:
    stretches = winning_schedule(view)
    title = "The winner's schedule"
    if len(stretches) > 16:
        title += f", the last 16 of {len(stretches)} stretches"
    tables = members.leaders(view)
    if stretches:
        tables.append(schedule_table(view, stretches[-16:], title))
    return tables


VIEW = MethodView(
    [members.population, members.happenings],
    [curves.metric, curves.hyperparameter, curves.loss],
    result,
    printed=printed,
    trials=trials.intervals,
    sheets={
        "schedules": curves.schedules,
        "curves": sheet_of(curves.metric, curves.loss),
        "progress": sheet_of(trials_charts.best_by_time, trials_charts.best_by_steps),
        "workers": sheet_of(trials_charts.workers),
    },
)
