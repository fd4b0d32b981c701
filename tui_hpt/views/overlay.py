"""Several runs side by side: their curves in one chart, and where their presets and results differ."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tui_hpt import text
from tui_hpt.config.data import MAXIMIZED
from tui_hpt.config.loading import as_typed, flatten
from tui_hpt.journal.view import RunView
from tui_hpt.views import curves, figures, summary, winner
from tui_hpt.views.parts import Chart, Column, Focus, Series, Styled, Table, Values

Views = Mapping[str, RunView]
"""By the run's id."""


def _name(run: str, view: RunView) -> str:
    return (view.created.name or view.created.title)[:24] + " " + run[-4:]


def _best_curve(view: RunView, column: str, *, maximize: bool) -> tuple[Values, Values]:
    at, scores = view.history["at"], view.history[column]
    if (cell := winner.best_cell(view)) is not None:
        rows = view.history.rows(member.id for member in view.members.values() if member.group == cell)
        x, _, _, mean, _ = curves.spread(at[rows], scores[rows])
        return x, mean
    rows = curves.thinned(view)
    x, low, _, _, high = curves.spread(at[rows], scores[rows])
    return x, high if maximize else low


def chart(views: Views, focus: Focus) -> Chart:
    """At each evaluation, each population's best score or best cell's mean. The first run chooses the metric."""
    first = next(iter(views.values()))
    column = curves.chosen_metric(first, focus)
    metric = column.partition("_")[2]
    maximize = first.maximize if metric == first.metric else metric in MAXIMIZED
    series = []
    for tone, (run, view) in enumerate(views.items()):
        series.append(Series(*_best_curve(view, column, maximize=maximize), tone, _name(run, view)))
    drawn = curves.score_chart(first, column, lambda read: series[::-1])
    drawn.title = f"Best {drawn.title.lower()}"
    drawn.x_label = " or ".join(dict.fromkeys(view.unit for view in views.values()))
    return drawn


def _winner(view: RunView) -> tuple[str, dict[str, Any]]:
    """Who won, and with which values."""
    if not view.all_diverged and (cell := winner.best_cell(view)) is not None:
        seeds = [member for member in view.members.values() if member.group == cell]
        return f"a cell's mean of {text.counted(len(seeds), 'seed')}", winner.searched(view, seeds[0].params)
    if best := winner.best(view):
        return winner.name(best), winner.searched(view, view.best_params)
    return text.MISSING, {}


class _Figure(NamedTuple):
    value: Any
    form: text.Format


def _figures(view: RunView, params: dict[str, Any]) -> dict[str, _Figure]:
    """A run's scores and its winner's values, by the name of their row."""
    metric, score = view.metric, summary.best_score(view)
    test = ((view.ended.test if view.ended else None) or {}).get(metric)
    split = "test" if getattr(view.preset.method, "score_on", None) == "test" else "validation"
    found = {f"{split} {metric}": _Figure(score, figures.score_format(view, metric, score))}
    test_row = f"test {metric} of one seed" if winner.is_comparison(view) else f"test {metric}"
    found[test_row] = _Figure(test, figures.score_format(view, metric, test))
    for name, value in params.items():
        found[f"best {name}"] = _Figure(value, figures.setting_format(view, name, value))
    return found


def _outcomes(views: Views) -> list[dict[str, str]]:
    """Each run's results. A row has the digits of the runs' own findings, and more if runs would look alike."""
    outcomes: list[dict[str, str]] = []
    rows: dict[str, dict[int, _Figure]] = {}
    for place, view in enumerate(views.values()):
        who, params = _winner(view)
        outcomes.append({"best": who})
        for key, figure in _figures(view, params).items():
            rows.setdefault(key, {})[place] = figure
    for key, row in rows.items():
        form = max((figure.form for figure in row.values()), key=lambda form: form.extra)
        form.tell_apart(figure.value for figure in row.values())
        for place, figure in row.items():
            outcomes[place][key] = form(figure.value)
    return outcomes


def differences(views: Views) -> Table:
    outcomes = _outcomes(views)
    results = [*dict.fromkeys(key for one in outcomes for key in one), "member-steps", "time"]
    for outcome, view in zip(outcomes, views.values(), strict=True):
        outcome |= {"member-steps": f"{view.member_steps:,}", "time": text.duration(view.seconds)}
    whole = [dict(flatten(view.stored_preset)) for view in views.values()]
    presets = [{key: as_typed(value)[:40] for key, value in one.items()} for one in whole]
    keys = dict.fromkeys(key for preset in presets for key in preset if key != "description")
    differing = [key for key in keys if any(one.get(key) != whole[0].get(key) for one in whole)]

    def column(tone: int, name: str) -> Column:
        values = presets[tone] | outcomes[tone]
        return Column(name, lambda key: Styled(values.get(key, text.MISSING), tone), left=True)

    columns = [Column("", lambda key: Styled(key, "strong" if key in results else "plain"), left=True)]
    columns += [column(tone, _name(run, view)) for tone, (run, view) in enumerate(views.items())]
    title = "Results, and where the presets differ" if differing else "Results; the presets are the same"
    return Table(title, columns, results + differing)
