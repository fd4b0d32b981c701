"""The charts that most methods show: scores and hyperparameters over time, with the population's band."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tui_hpt.analysis.lineage import ancestry
from tui_hpt.journal.view import RunView
from tui_hpt.views.parts import Chart, Focus, Series, Values

POINTS = 240
"""A band is worked out at no more evaluations than this, however long the run."""

Rows = NDArray[np.intp]
Read = Callable[[Rows], Values]
Draw = Callable[[Read], list[Series]]


def spread(x: Values, y: Values) -> tuple[Values, Values, Values, Values, Values]:
    """For each distinct x: x, then the lowest, median, mean and highest of its finite y."""
    finite = np.isfinite(y)
    x, y = x[finite], y[finite]
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    first = np.flatnonzero(np.diff(x, prepend=np.nan) != 0)
    places, counts = x[first], np.diff(first, append=len(x))
    for start, count in zip(first.tolist(), counts.tolist(), strict=True):
        y[start : start + count].sort()
    median = y[first + (counts - 1) // 2] / 2 + y[first + counts // 2] / 2
    mean = np.add.reduceat(y, first) / counts if len(y) else y
    return places, y[first], median, mean, y[first + counts - 1]


def thinned(view: RunView) -> Rows:
    """The history's rows at up to `POINTS` evenly spread evaluations, fewer for many members, and the winner's."""
    at = view.history["at"]
    ticks = np.unique(at[np.flatnonzero(np.diff(at, prepend=-1))])
    members = max(1, len(view.members))
    most = min(POINTS, max(40, 16_000 // members), max(8, 80_000 // members))
    if len(ticks) <= most:
        return np.arange(len(at))
    kept = ticks[np.linspace(0, len(ticks) - 1, most).astype(int)]
    if view.best:
        kept = np.append(kept, at[view.best_row])
    return np.flatnonzero(np.isin(at.astype(np.int64), kept.astype(np.int64)))


def band(view: RunView, read: Read, *, faint: bool = True) -> list[Series]:
    if len(view.members) < 2:
        return []
    rows = thinned(view)
    x, low, median, _, high = spread(view.history["at"][rows], read(rows))
    return [Series(x, high, "dim", "range", faint, low=low), Series(x, median, "plain", "median")]


def lines(view: RunView, read: Read, members: Iterable[int | None]) -> list[Series]:
    series = []
    for member in dict.fromkeys(members):
        if member is not None:
            rows = view.history.rows([member])
            series.append(Series(view.history["at"][rows], read(rows), member, f"#{member}"))
    return series


def followed(view: RunView, focus: Focus, read: Read) -> list[Series]:
    """The chosen member's curve or else the winner's, which runs through its ancestors and ends at its step.

    Those of the pinned members lie under it.
    """
    if focus.member is not None or not view.best:
        return lines(view, read, [*(one for one in focus.pinned if one != focus.member), focus.member])
    if len(view.members) == 1:  # No band shows what came after its best.
        return lines(view, read, [view.best.member])
    rows = ancestry(view, view.best_row)
    line = Series(view.history["at"][rows], read(rows), view.best.member, f"#{view.best.member} @{view.best.step}")
    return [*lines(view, read, [one for one in focus.pinned if one != view.best.member]), line]


def winner_marks(view: RunView) -> list[tuple[float, str]]:
    return [(float(view.history["at"][view.best_row]), "best")] if view.best else []


def marks(view: RunView, focus: Focus) -> list[tuple[float, str]]:
    return winner_marks(view) if view.best and focus.member in (None, view.best.member) else []


def score_chart(view: RunView, column: str, series: Draw) -> Chart:
    split, _, metric = column.partition("_")
    values = view.history[column]
    drawn = series(values.__getitem__)
    log = metric == "loss" and not any((one.y <= 0).any() for one in drawn)
    title = f"{'Validation' if split == 'valid' else 'Training'} {re.sub('^val(id)?_', '', metric)}"
    return Chart(title, drawn, view.unit, log_y=log, percent=metric in ("accuracy", "error"), settle=True)


def metric_columns(view: RunView) -> list[str]:
    return list(dict.fromkeys([f"valid_{view.metric}", *view.history.names("valid_"), *view.history.names("train_")]))


def chosen_metric(view: RunView, focus: Focus) -> str:
    columns = metric_columns(view)
    return columns[focus.metric % len(columns)]


def _population(view: RunView, focus: Focus, column: str) -> Chart:
    chart = score_chart(view, column, lambda read: band(view, read) + followed(view, focus, read))
    chart.marks = marks(view, focus)
    return chart


def loss(view: RunView, focus: Focus) -> Chart:
    return _population(view, focus, "train_loss")


def metric(view: RunView, focus: Focus) -> Chart:
    return _population(view, focus, chosen_metric(view, focus))


def numeric_params(view: RunView) -> list[str]:
    """The hyperparameters that can be drawn, the learning rate first."""
    sample = view.configs[:50]
    names = dict.fromkeys(["lr", *view.preset.varied] if "lr" in view.preset.varied else [*view.preset.varied, "lr"])
    return [name for name in names if any(type(params.get(name)) in (int, float) for params in sample)]


def hyperparameter(view: RunView, focus: Focus, own: Draw | None = None) -> Chart:
    """`own` draws what lies over the band, where that is not the followed member."""
    if not (names := numeric_params(view)):
        return Chart("No numeric hyperparameter", [])
    name = names[focus.param % len(names)]
    prior = view.preset.space.priors.get(name)

    def read(rows: Rows) -> Values:
        return view.values(name, rows)

    series = band(view, read, faint=False) + (own(read) if own else followed(view, focus, read))
    log = (name == "lr" or bool(prior and prior.log)) and not any((one.y <= 0).any() for one in series)
    title = "Learning rate" if name == "lr" else name
    return Chart(title, series, view.unit, log_y=log, marks=[] if own else marks(view, focus))


def schedules(view: RunView, focus: Focus) -> Iterator[Chart]:
    """Each numeric hyperparameter over time, from the chosen one on."""
    for offset in range(len(numeric_params(view))):
        yield hyperparameter(view, replace(focus, param=focus.param + offset))
