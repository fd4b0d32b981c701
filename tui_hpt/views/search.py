"""The view of a search: its members, how far they got, and how the best score grew."""

from typing import Any, NamedTuple

import numpy as np

from tui_hpt import text
from tui_hpt.analysis import trials
from tui_hpt.config.methods.search import RUNG_EVALUATIONS, SearchConfig
from tui_hpt.journal.view import RunView
from tui_hpt.views import curves, halving, members
from tui_hpt.views.parts import Chart, Column, Focus, MethodView, Series, Table, meter, number_column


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


def best_so_far(view: RunView, focus: Focus) -> Chart:
    """By the steps of all members together."""
    history, earlier = view.history, np.array(view.earlier_rows, np.intp)
    spent = np.cumsum(history["step"] - np.where(earlier >= 0, history["step"][earlier], 0))
    scores = np.where(view.shortfalls == 0, history["score"], np.nan)
    best = (np.fmax if view.maximize else np.fmin).accumulate(scores)
    series = [Series(spent, scores, "dim", faint=True, dots=True), Series(spent, best, "good")]
    return Chart(f"Best {view.metric} so far", series, "member-steps", percent=text.is_share(view.metric), settle=True)


def against_value(view: RunView, focus: Focus) -> Chart:
    """Each member's last score against one of its values."""
    if not (names := curves.numeric_params(view)):
        return Chart("No numeric hyperparameter", [])
    name, scores = names[focus.param % len(names)], view.history["score"]
    rows = np.array([member.row for member in view.members.values() if member.row >= 0], np.intp)
    rows = rows[np.argsort(-scores[rows] if view.maximize else scores[rows])]
    # The worst third may leave the frame, so that the rest can be read.
    better, worse = np.split(rows, [max(8, 2 * len(rows) // 3)])
    series = [Series(view.values(name, worse), scores[worse], "dim", faint=True, dots=True)]
    series.append(Series(view.values(name, better), scores[better], "plain", dots=True))
    chosen = view.members[focus.member].row if focus.member is not None else view.best_row
    if chosen >= 0:
        member, at = int(view.history["member"][chosen]), np.array([chosen])
        series.append(Series(view.values(name, at), scores[at], member, f"#{member}", dots=True))
    prior = view.preset.space.priors.get(name)
    is_log = bool(prior and prior.log)
    return Chart(f"{view.metric}: {name}", series, name, log_x=is_log, percent=text.is_share(view.metric))


def result(view: RunView) -> dict[str, Any]:
    return {"trials": len(view.members), "rungs": [{view.unit: one.at, "members": one.reached} for one in _rungs(view)]}


VIEW = MethodView(
    [members.population, funnel],
    [best_so_far, halving.metric, against_value],
    result,
    printed=lambda view: [funnel(view, Focus()), *members.leaders(view)],
    trials=trials.search,
)
