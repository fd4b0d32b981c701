"""Several runs side by side: their curves in one chart, and where their presets and results differ."""

from collections.abc import Mapping

from tui_hpt import text
from tui_hpt.config.data import MAXIMIZED
from tui_hpt.config.loading import as_typed, flatten
from tui_hpt.journal.view import RunView
from tui_hpt.views import curves
from tui_hpt.views.parts import Chart, Column, Focus, Series, Styled, Table

Views = Mapping[str, RunView]
"""By the run's id."""


def _name(run: str, view: RunView) -> str:
    return (view.created.name or view.created.title)[:24] + " " + run[-4:]


def chart(views: Views, focus: Focus) -> Chart:
    """At each evaluation, the best score in each population. The first run chooses the metric."""
    first = next(iter(views.values()))
    column = curves.chosen_metric(first, focus)
    metric = column.partition("_")[2]
    maximize = first.maximize if metric == first.metric else metric in MAXIMIZED
    series = []
    for tone, (run, view) in enumerate(views.items()):
        rows = curves.thinned(view)
        x, low, _, _, high = curves.spread(view.history["at"][rows], view.history[column][rows])
        series.append(Series(x, high if maximize else low, tone, _name(run, view)))
    drawn = curves.score_chart(first, column, lambda read: series[::-1])
    drawn.title = f"Best {drawn.title.lower()}"
    drawn.x_label = " or ".join(dict.fromkeys(view.unit for view in views.values()))
    return drawn


def differences(views: Views) -> Table:
    def outcome(view: RunView) -> dict[str, str]:
        valid, test = view.best.valid if view.best else {}, (view.ended.test if view.ended else None) or {}
        return {
            f"validation {view.metric}": text.score(view.metric, valid.get(view.metric)),
            f"test {view.metric}": text.score(view.metric, test.get(view.metric)),
            "member-steps": f"{view.member_steps:,}",
            "time": text.duration(view.seconds),
        }

    outcomes = [outcome(view) for view in views.values()]
    whole = [dict(flatten(view.stored_preset)) for view in views.values()]
    presets = [{key: as_typed(value)[:40] for key, value in one.items()} for one in whole]
    keys = dict.fromkeys(key for preset in presets for key in preset if key != "description")
    differing = [key for key in keys if any(one.get(key) != whole[0].get(key) for one in whole)]
    results = list(dict.fromkeys(key for one in outcomes for key in one))

    def column(tone: int, name: str) -> Column:
        values = presets[tone] | outcomes[tone]
        return Column(name, lambda key: Styled(values.get(key, text.MISSING), tone), left=True)

    columns = [Column("", lambda key: Styled(key, "strong" if key in results else "plain"), left=True)]
    columns += [column(tone, _name(run, view)) for tone, (run, view) in enumerate(views.items())]
    title = "Results, and where the presets differ" if differing else "Results; the presets are the same"
    return Table(title, columns, results + differing)
