"""Charts of a search's trials: how the best score grew, what each value gave, and who trained when."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tui_hpt import text
from tui_hpt.analysis import trials
from tui_hpt.config.priors import Prior
from tui_hpt.journal.view import RunView
from tui_hpt.views.axes import HUES
from tui_hpt.views.curves import Rows
from tui_hpt.views.parts import Chart, Focus, Series, Sheet, Values, sheet_of

MOST_LINES = 40
"""In parallel coordinates, besides those in colour."""
MOST_BATCHES = 600
"""The workers' chart shows this many of the latest."""


def _scores(view: RunView) -> Values:
    """By row of the history; NaN where a requirement was missed."""
    return np.where(view.shortfalls == 0, view.history["score"], np.nan)


def running_best(view: RunView, rows: Rows | slice = slice(None)) -> Values:
    """The best score up to each of these rows, among those that meet the requirements."""
    return (np.fmax if view.maximize else np.fmin).accumulate(_scores(view)[rows])


def best_rows(view: RunView) -> Rows:
    """The row of each member's best score, the best member's first."""
    return np.fromiter(trials.best_rows(view, np.arange(len(view.history))).values(), np.intp)


def _highlighted(view: RunView, focus: Focus, rows: Rows) -> list[tuple[int, int]]:
    """The pinned members and then the chosen one or the winner, each with its place among `rows`."""
    chosen = focus.member if focus.member is not None else view.best.member if view.best else None
    members = view.history["member"][rows]
    wanted = [*(one for one in focus.pinned if one != chosen), chosen]
    return [(one, int(at[0])) for one in wanted if one is not None and len(at := np.flatnonzero(members == one))]


def _points(view: RunView, focus: Focus, rows: Rows, x: Values) -> list[Series]:
    """A dot for each of `best_rows`. The worst third may leave the frame, so that the rest can be read."""
    scores, members = view.history["score"][rows], view.history["member"][rows].astype(int).tolist()
    cut = max(8, 2 * len(rows) // 3)
    series = [
        Series(x[cut:], scores[cut:], "dim", faint=True, dots=True, members=members[cut:]),
        Series(x[:cut], scores[:cut], "plain", dots=True, members=members[:cut]),
    ]
    for member, at in _highlighted(view, focus, rows):
        series.append(Series(x[[at]], scores[[at]], member, f"#{member}", dots=True, members=[member]))
    return series


def best_by_trial(view: RunView, focus: Focus) -> Chart:
    rows = best_rows(view)
    numbers = view.history["member"][rows]
    order = np.argsort(numbers)
    *crowd, line = (
        *_points(view, focus, rows, numbers),
        _steps(numbers[order], running_best(view, rows[order])),
    )
    series = [*crowd[:2], line, *crowd[2:]]
    return Chart(f"Best {view.metric} so far", series, "trial", percent=text.is_share(view.metric))


def _steps(x: Values, best: Values) -> Series:
    """A staircase, since the best score stays what it was until it is beaten."""
    changes = np.flatnonzero(np.isfinite(best) & (np.diff(best, prepend=np.nan) != 0))
    if not len(changes):
        return Series(x[:0], best[:0], "good")
    return Series(np.append(x[changes].repeat(2)[1:], x[-1]), best[changes].repeat(2), "good", "best")


def _best_over(view: RunView, x: Values, unit: str) -> Chart:
    scores = _scores(view)
    series = [Series(x, scores, "dim", faint=True, dots=True), _steps(x, running_best(view))]
    return Chart(f"Best {view.metric} so far", series, unit, percent=text.is_share(view.metric), settle=True)


def best_by_steps(view: RunView, focus: Focus) -> Chart:
    """By the steps of all members together."""
    steps, earlier = view.history["step"], np.array(view.earlier_rows, np.intp)
    return _best_over(view, np.cumsum(steps - np.where(earlier >= 0, steps[earlier], 0)), "member-steps")


def _time_unit(seconds: float) -> tuple[str, float]:
    return ("hours", 3600) if seconds > 3 * 3600 else ("minutes", 60) if seconds > 300 else ("seconds", 1)


def best_by_time(view: RunView, focus: Focus) -> Chart:
    unit, seconds = _time_unit(view.seconds)
    sizes = [len(rows) for rows in view.members.batches.values()]
    return _best_over(view, np.repeat(view.batch_ends, sizes) / seconds, unit)


def _searched(view: RunView, focus: Focus) -> list[tuple[str, Prior]]:
    """The hyperparameters that have one value to draw: the learning rate first, or else from the chosen one on."""
    priors = [(name, prior) for name, prior in view.preset.space.priors.items() if not prior.shape]
    priors.sort(key=lambda pair: pair[0] not in ("lr", "learning_rate"))
    first = focus.param % max(1, len(priors))
    return priors[first:] + priors[:first]


def _places(prior: Prior, values: Sequence[Any]) -> Values:
    """Options go by their place among the prior's. NaN where a member has no value."""
    if prior.options:
        return np.array([prior.options.index(one) if one in prior.options else math.nan for one in values], float)
    return np.array([one if isinstance(one, int | float) else math.nan for one in values], float)


def _values(view: RunView, rows: Rows, name: str) -> list[Any]:
    return [view.configs[config].get(name, math.nan) for config in view.history["config"][rows].astype(int).tolist()]


def against_values(view: RunView, focus: Focus) -> Iterator[Chart]:
    """Each member's best score against each of its values."""
    rows = best_rows(view)
    for name, prior in _searched(view, focus):
        x = _places(prior, _values(view, rows, name)) if prior.options else view.values(name, rows)
        series = _points(view, focus, rows, x)
        chart = Chart(f"{view.metric}: {name}", series, name, log_x=prior.log, percent=text.is_share(view.metric))
        chart.x_names = [text.brief(name, option)[:12] for option in prior.options]
        yield chart


def against_chosen_value(view: RunView, focus: Focus) -> Chart:
    return next(against_values(view, focus), Chart("No hyperparameter is searched", []))


def parallel(view: RunView, focus: Focus) -> Chart:
    """A line for each member through its place in each prior, and then through its rank."""
    rows, searched = best_rows(view), _searched(view, focus)[:12]
    leaders = list(range(min(8, max(1, len(rows) // 10), len(rows))))
    others = np.unique(np.linspace(len(leaders), len(rows) - 1, MOST_LINES).astype(int)).tolist()
    highlighted = _highlighted(view, focus, rows)
    drawn = [*(others if len(rows) > len(leaders) else ()), *leaders, *(at for _, at in highlighted)]
    heights, values = [], []
    for name, prior in searched:
        values.append(_values(view, rows[drawn], name))
        places, (low, high) = _places(prior, values[-1]), prior.raw_bounds
        with np.errstate(all="ignore"):
            heights.append(((np.log10(places) if prior.log else places) - low) / (high - low or 1))
    heights.append(1 - np.array(drawn) / max(1, len(rows) - 1))
    table, x = np.array(heights).clip(0, 1).T, np.arange(len(heights), dtype=float)
    series = [
        Series(x, line, "plain" if at in leaders else "dim", faint=True) for at, line in zip(drawn, table, strict=True)
    ]
    if leaders:
        series[-len(highlighted) - 1].label = f"best {len(leaders)}"
    for place, (member, at) in enumerate(highlighted, len(series) - len(highlighted)):
        texts = [text.setting(name, own[place]) for (name, _), own in zip(searched, values, strict=True)]
        texts.append(text.score(view.metric, float(view.history["score"][rows[at]])))
        series[place] = replace(series[place], tone=member, label=f"#{member}", faint=False, texts=texts)
    names = [*(name for name, _ in searched), "rank"]
    return Chart("Parallel coordinates", series if searched else [], "", x_names=names, y_names=["low", "high"])


def funnel(view: RunView, rungs: Sequence[tuple[int, int]]) -> Chart:
    """`rungs` has each one's place on the run's clock and the members that reached it, the first rung first."""
    series = [
        Series(np.array([-count / 2, count / 2]), np.full(2, float(height)), "shade1", thick=True)
        for height, (_, count) in enumerate(reversed(rungs))
    ]
    names = [f"{count:,} to {view.unit} {at:,}" for at, count in reversed(rungs)]
    return Chart("How far members got", series, "", x_names=[""], y_names=names)


def workers(view: RunView, focus: Focus) -> Chart:
    """A bar for each batch, in its member's colour. Members that trained stacked have none. Gaps are idle time."""
    unit, seconds = _time_unit(view.seconds)
    count, first = max(view.batch_workers, default=0) + 1, max(0, len(view.batch_ends) - MOST_BATCHES)
    batches = zip(view.batch_workers, view.batch_ends, view.batch_seconds, view.members.batches.values(), strict=True)
    bars: dict[tuple[int, int | str], list[float]] = {}
    for worker, end, took, rows in list(batches)[first:]:
        member = int(view.history["member"][rows[0]])
        tone: int | str = "plain" if len(rows) > 1 else member % HUES
        if took:
            bars.setdefault((worker, tone), []).extend([max(0, end - took), end, end])
    series = []
    for (worker, tone), times in bars.items():
        heights = np.resize([count - worker, count - worker, np.nan], len(times))
        series.append(Series(np.array(times) / seconds, heights, tone, thick=True))
    span = view.seconds - (view.batch_ends[first - 1] if first else 0)
    busy = f", {min(1, sum(view.batch_seconds[first:]) / span / count):.0%} busy" if span > 0 else ""
    names = ["", *(f"worker {number}" for number in reversed(range(count))), ""]
    return Chart(f"Workers{busy}", series, unit, y_names=names)


SHEETS: dict[str, Sheet] = {
    "values": against_values,
    "parallel": sheet_of(parallel),
    "progress": sheet_of(best_by_time, best_by_trial, best_by_steps),
    "workers": sheet_of(workers),
}
