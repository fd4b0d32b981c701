"""The view of a comparison: the grid, curves with bands, effective learning rates, and a plain verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tui_hpt import text
from tui_hpt.analysis import trials
from tui_hpt.analysis.comparison import Cell, Verdict, best_cell, fill, judge
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.config.space import identity
from tui_hpt.journal.view import RunView
from tui_hpt.views import claims, curves, members, trials_charts
from tui_hpt.views.parts import Chart, Column, Focus, MethodView, Series, Styled, Table, sheet_of

STATISTICS = ("mean ± std", "minimum", "range")
SHADES = 4
MOST_NAMED = 6
MOST_DRAWN = 12


def cells(view: RunView) -> list[Cell]:
    return _cells(view, view.version)


@lru_cache(maxsize=1)
def _cells(view: RunView, version: int) -> list[Cell]:
    config = view.preset.method
    assert isinstance(config, CompareConfig)
    return fill([Cell(*cell) for cell in config.cells(view.preset)], view)


def label(cell: Cell) -> str:
    return ", ".join(filter(None, [cell.variant, *(f"{name} {_short(value)}" for name, value in cell.choices.items())]))


def _short(value: Any) -> str:
    """With every digit that was written, so that no two choices print alike."""
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value))}]"
    if isinstance(value, float):
        return f"{value:g}" if float(f"{value:g}") == value else repr(value)
    return text.setting("", value)


def _value(cell: Cell, statistic: str) -> float | None:
    if not cell.finite:
        return None
    if statistic == "range":
        return max(cell.finite) - min(cell.finite)
    return min(cell.finite) if statistic == "minimum" else cell.mean


def _figure(cell: Cell, statistic: str, show: text.Format) -> str:
    if not cell.finite:
        return "diverged" if cell.diverged else text.MISSING
    figure = show(_value(cell, statistic)).removesuffix("%")
    if statistic == "mean ± std" and cell.std is not None:
        figure += f"±{show(cell.std).removesuffix('%')}"
    if cell.behind:
        figure = f"({figure})"
    return f"{figure} !{cell.diverged}" if cell.diverged else figure


@dataclass
class _Row:
    name: str
    cells: dict[str, int]
    """The cell under each heading."""


def _layout(found: list[Cell]) -> tuple[list[_Row], list[str]]:
    """The choice that most cells make goes across. The variants and all other choices go down."""
    names = [name for cell in found for name in cell.choices]
    across = max(reversed(dict.fromkeys(names)), key=names.count, default=None)
    rows: dict[str, _Row] = {}
    headings: dict[str, None] = {}
    for index, cell in enumerate(found):
        rest = Cell(cell.variant, {name: value for name, value in cell.choices.items() if name != across}, {})
        heading = f"{across} {_short(cell.choices[across])}" if across in cell.choices else "score"
        row = rows.setdefault(
            identity({"variant": rest.variant, "choices": rest.choices}), _Row(label(rest) or "all", {})
        )
        while heading in row.cells:  # Two choices that print alike still get a column each.
            heading += "'"
        row.cells[heading], headings[heading] = index, None
    return list(rows.values()), list(headings)


def grid(view: RunView, focus: Focus) -> Table:
    found, statistic = cells(view), STATISTICS[focus.statistic % len(STATISTICS)]
    rows, headings = _layout(found)
    best = best_cell(found, maximize=view.maximize)
    scored = [index for index, cell in enumerate(found) if cell.finite and not cell.diverged and not cell.behind]
    scored.sort(key=lambda index: found[index].mean or 0, reverse=view.maximize)
    shade = {index: place * SHADES // len(scored) for place, index in enumerate(scored)}
    values = [_value(cell, statistic) for cell in found]

    def column(heading: str) -> Column:
        own = [row.cells[heading] for row in rows if heading in row.cells]
        show = text.score_format(view.metric, [values[index] for index in own])
        if best is not None and best in own:
            show.single_out(values[best], values)

        def cell(row: _Row) -> Styled | str:
            if (index := row.cells.get(heading)) is None:
                return ""
            tone = f"shade{shade[index]}" if index in shade else "bad" if found[index].diverged else "dim"
            figure = _figure(found[index], statistic, show)
            return Styled(f"*{figure}" if index == best else figure, tone)

        return Column(heading, cell, lambda row: values[row.cells[heading]] if heading in row.cells else None)

    def epoch(row: _Row) -> float | None:
        return min((view.timings[index] for index in row.cells.values() if index in view.timings), default=None)

    columns = [Column("variant", lambda row: row.name, left=True), *map(column, headings)]
    if claimed := claims.of(view, found):
        columns += claims.columns(view, claimed, lambda row: next(iter(row.cells.values())))
        shown = [name for name in view.preset.varied if not any(name in cell.choices for cell in found)]
        columns += [
            members.setting_column(name, lambda row: found[next(iter(row.cells.values()))].params) for name in shown
        ]
    else:
        columns.append(Column("s/epoch", lambda row: f"{took:.3g}" if (took := epoch(row)) else text.MISSING, epoch))
    unit = " in %" if text.score(view.metric, 0.5).endswith("%") else ""
    key = "; !N diverged" if any(cell.diverged for cell in found) else ""
    if any(cell.behind and cell.finite for cell in found):
        key += "; ( ) unfinished"
    return Table(
        f"{_split(view).capitalize()} {view.metric}{unit}: {statistic}; * best{key}",
        columns,
        rows,
        identity=lambda row: row.name,
        legend=[Styled(words, f"shade{shade}") for shade, words in enumerate(("best quarter", "2nd", "3rd", "worst"))],
    )


def _split(view: RunView) -> str:
    return "test" if getattr(view.preset.method, "score_on", None) == "test" else "validation"


def _shown(view: RunView, focus: Focus) -> tuple[list[Cell], list[int]]:
    """The cells to draw: each row's best, with that of the row under the cursor last. Of one row, all its cells."""
    found = cells(view)
    rows = _layout(found)[0]
    if len(rows) == 1:
        return found, _best_last(view, found, list(rows[0].cells.values()))
    chosen = focus.row if isinstance(focus.row, _Row) else None
    best_of = {row.name: _best_last(view, found, list(row.cells.values()))[-1] for row in rows}
    shown = _best_last(view, found, list(best_of.values()))
    on_top = best_of.get(chosen.name) if chosen else None
    return found, shown if on_top is None else [*(index for index in shown if index != on_top), on_top]


def _best_last(view: RunView, found: list[Cell], among: list[int]) -> list[int]:
    """Up to `MOST_DRAWN` of these cells."""
    sign = 1 if view.maximize else -1
    ranked = sorted(among, key=lambda index: -math.inf if (mean := found[index].mean) is None else sign * mean)
    if (best := best_cell([found[index] for index in among], maximize=view.maximize)) is not None:
        ranked = [*(index for index in ranked if index != among[best]), among[best]]
    return ranked[-MOST_DRAWN:]


def _curves(view: RunView, column: str, found: list[Cell], shown: list[int]) -> Chart:
    """Each cell's mean over its seeds, and the range of the last."""
    groups = np.array([member.group for member in view.members.values()], np.intp)
    group_of_row = groups[view.history["member"].astype(np.intp)]
    tones = {index: tone for tone, index in enumerate(sorted(shown))}

    def series(read: curves.Read) -> list[Series]:
        drawn: list[Series] = []
        for index in shown:
            rows = np.flatnonzero(group_of_row == index)
            x, low, _, mean, high = curves.spread(view.history["at"][rows], read(rows))
            if index == shown[-1]:
                drawn.insert(0, Series(x, high, "dim", faint=True, low=low))
            drawn.append(Series(x, mean, tones[index], label(found[index])))
        return drawn

    chart = curves.score_chart(view, column, series)
    chart.title = chart.title.replace("Validation", _split(view).capitalize())
    return chart


def opened(row: _Row) -> MethodView:
    """One row of the grid: each training of each of its cells, and their curves."""

    def trainings(view: RunView, focus: Focus) -> Table:
        found, own = cells(view), {*row.cells.values()}
        rows = [members.PopulationRow(1, one) for one in view.members.values() if one.group in own]
        columns = [
            Column("member", lambda one: members.label(one.member.id), lambda one: one.member.id),
            Column("cell", lambda one: label(found[one.member.group]), left=True),
            Column("state", lambda one: members.state(view, one.member), left=True),
            Column("step", lambda one: str(one.member.last.step), lambda one: one.member.last.step),
            *(members.score_column(view, name, lambda one: one.member.row) for name in members.score_columns(view)),
        ]
        return Table(f"The trainings of {row.name}", columns, rows, identity=lambda one: one.member.id)

    def chart(column: Callable[[RunView, Focus], str], view: RunView, focus: Focus) -> Chart:
        found = cells(view)
        shown = _best_last(view, found, list(row.cells.values()))
        if focus.member is not None:
            on_top = view.members[focus.member].group
            shown = [*(index for index in shown if index != on_top), on_top]
        return _curves(view, column(view, focus), found, shown)

    return MethodView([trainings], [partial(chart, curves.chosen_metric), partial(chart, lambda *_: "train_loss")])


def effective_rates(view: RunView, focus: Focus) -> Chart:
    found, shown = _shown(view, focus)
    points = [
        (step, layers)
        for event in view.rates
        for member, step, layers in zip(event.members, event.steps, event.layers, strict=True)
        if shown and view.members[member].group == shown[-1]
    ]
    series = []
    if points:
        steps, rates = (
            np.array([step for step, _ in points], float),
            np.array([layers for _, layers in points], float),
        )
        for layer in range(rates.shape[1]):
            x, _, median, _, _ = curves.spread(steps, rates[:, layer])
            series.append(Series(x, median, layer + 2, f"layer {layer + 1}"))
    return Chart("Effective rate" + (f": {label(found[shown[-1]])}" if shown else ""), series, log_y=True)


def _judge(view: RunView, found: list[Cell]) -> Verdict | None:
    rows = view.started.valid_rows if view.started else None
    resolution = 1 / rows if rows and view.metric in ("accuracy", "error") else math.inf
    return judge(found, maximize=view.maximize, resolution=resolution)


def result(view: RunView) -> dict[str, Any]:
    found = cells(view)
    judged, claimed = _judge(view, found), claims.of(view, found)
    return {
        "metric": view.metric,
        "split": _split(view),
        "cells": [
            {"label": cell.variant or label(cell), "params": cell.params, "values": cell.values}
            | {
                "mean": cell.mean,
                "std": cell.std,
                "diverged": cell.diverged,
                "unmet": cell.unmet,
                "epoch_seconds": view.timings.get(index),
            }
            | (claimed[index]._asdict() if index in claimed else {})
            for index, cell in enumerate(found)
        ],
        "best": judged and judged.best,
        "tied": judged.tied if judged and found[judged.best].std is not None else None,
        "worse": judged and judged.worse,
        "unsteady": judged and judged.unsteady,
        "unfinished": judged and judged.unfinished,
        "edges": judged and judged.edges,
    }


def _names(found: list[Cell], indices: list[int]) -> str:
    names = "; ".join(label(found[index]) for index in indices[:MOST_NAMED])
    return f"{names} and {len(indices) - MOST_NAMED} more" if len(indices) > MOST_NAMED else names


def verdict(view: RunView) -> list[str]:
    found = cells(view)
    if not (judged := _judge(view, found)):
        return []
    best = found[judged.best]
    done = view.ended is not None and view.ended.status == "finished" and view.ended.reason != "max_time"
    show = text.score_format(view.metric)
    show.single_out(best.mean, [cell.mean for cell in found])
    spread = f" ± {show(best.std)}" if best.std is not None else ""
    score = f"{_split(view)} {view.metric} {show(best.mean)}{spread}"
    heading = "Best cell" if done else "Best cell so far"
    lines = [f"{heading}: {label(best)}, {score}"]
    if judged.tied:
        lines.append(f"As good as the best: {_names(found, judged.tied)}")
    lines += claims.sentences(view, found, judged)
    if judged.unsteady and best.std is None:
        lines.append("With one seed, no cell can be told from another")
    elif judged.unsteady:
        lines.append(f"Too unsteady to say: {_names(found, judged.unsteady)}")
    if judged.worse and len(judged.worse) == len(found) - 1:
        lines.append("Every other cell is clearly worse")
    elif judged.worse:
        lines.append(f"Worse: {_names(found, judged.worse)}")
    if judged.unfinished:
        lines.append(f"Not trained far enough to judge: {_names(found, judged.unfinished)}")
    if judged.edges:
        lines.append(f"The best lies on the grid's edge in {' and '.join(judged.edges)}: try beyond")
    if diverged := sum(cell.diverged for cell in found):
        lines.append(f"{diverged:,} of {text.counted(len(view.members), 'training')} diverged; means are of the rest")
    if unmet := sum(cell.unmet for cell in found):
        lines.append(f"{unmet:,} of {text.counted(len(view.members), 'training')} missed a requirement")
    return lines


def best_score(view: RunView) -> float | None:
    """The best cell's mean, since the best member is only the luckiest seed."""
    found = cells(view)
    best = best_cell(found, maximize=view.maximize)
    return None if best is None else found[best].mean


VIEW = MethodView(
    [grid],
    [
        lambda view, focus: _curves(view, curves.chosen_metric(view, focus), *_shown(view, focus)),
        lambda view, focus: _curves(view, "train_loss", *_shown(view, focus)),
    ],
    result,
    verdict,
    printed=lambda view: [grid(view, Focus())],
    best_score=best_score,
    trials=trials.cells,
    sheets={"rates": sheet_of(effective_rates), "workers": sheet_of(trials_charts.workers)},
    opened=opened,
)
