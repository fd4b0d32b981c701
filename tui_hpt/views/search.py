"""The view of a search: its members, how far they got, and how the best score grew."""

from typing import Any, NamedTuple

import numpy as np

from tui_hpt import text
from tui_hpt.analysis import trials
from tui_hpt.config.methods.search import RUNG_EVALUATIONS, SearchConfig
from tui_hpt.journal.view import RunView
from tui_hpt.views import halving, members, trials_charts
from tui_hpt.views.parts import Chart, Column, Focus, MethodView, Table, meter, number_column, sheet_of


class _Rung(NamedTuple):
    at: int
    reached: int
    best: float | None


def _rungs(view: RunView) -> list[_Rung]:
    """At each rung that some member has reached, and at the furthest evaluation."""
    at, scores = view.history["at"], np.where(view.shortfalls == 0, view.history["score"], np.nan)
    places = np.unique(at)
    config = view.preset.method
    counts = sorted(config.rungs) if isinstance(config, SearchConfig) and config.rungs else RUNG_EVALUATIONS
    rungs = [places[count - 1] for count in counts if count <= len(places)]
    found = []
    for place in dict.fromkeys([*rungs, *places[-1:]]):
        there = scores[at == place]
        sound = there[~np.isnan(there)].tolist()
        found.append(_Rung(int(place), len(there), (max if view.maximize else min)(sound, default=None)))
    return found


def funnel(view: RunView, focus: Focus) -> Table:
    rungs = _rungs(view)
    columns = [
        Column(view.unit, lambda rung: str(rung.at), lambda rung: rung.at),
        Column("members", lambda rung: f"{rung.reached:,}", lambda rung: rung.reached),
        number_column(f"best {view.metric}", text.score_format(view.metric), lambda rung: rung.best),
        Column("", lambda rung: meter(max(0.04, rung.reached / rungs[0].reached), 25)[0], left=True),
    ]
    return Table("How far members got", columns, rungs, "Waiting for the first scores", lambda rung: rung.at)


def funnel_chart(view: RunView, focus: Focus) -> Chart:
    return trials_charts.funnel(view, [(rung.at, rung.reached) for rung in _rungs(view)])


def result(view: RunView) -> dict[str, Any]:
    return {"trials": len(view.members), "rungs": [{view.unit: one.at, "members": one.reached} for one in _rungs(view)]}


VIEW = MethodView(
    [members.population, funnel],
    [trials_charts.best_by_trial, halving.metric, trials_charts.against_chosen_value],
    result,
    printed=lambda view: [funnel(view, Focus()), *members.leaders(view)],
    trials=trials.search,
    sheets=trials_charts.SHEETS | {"curves": sheet_of(halving.metric, funnel_chart, halving.loss)},
)
