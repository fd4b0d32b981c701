"""A chart's cursor: the real points that it can stand on, and what it says there."""

import math
from typing import NamedTuple

import numpy as np

from tui_hpt import text
from tui_hpt.views.axes import Framed
from tui_hpt.views.parts import Cell, Chart, Series, Styled, Values


class Cursor(NamedTuple):
    x: float
    member: int | None = None
    """In a chart of members' points, the one that it stands on."""


def stops(chart: Chart, framed: Framed) -> list[Cursor]:
    """From left to right: each member's point or, in a chart of curves, each place where one has a value."""
    found = set()
    scattered = [series for series in chart.series if series.members]
    for series in scattered or [one for one in chart.series if not one.thick and not one.dots]:
        places = place_of(framed, series.x)
        for at in np.flatnonzero(np.isfinite(series.y) & (places >= -1e-9) & (places <= 1 + 1e-9)).tolist():
            found.add(Cursor(float(series.x[at]), series.members[at] if scattered else None))
    return sorted(found)


def place_of(framed: Framed, x: Values) -> Values:
    """Between 0 and 1, where it is in the frame."""
    with np.errstate(all="ignore"):
        return framed.x.place(np.log10(x) if framed.x.log else x)


def nearest(chart: Chart, framed: Framed, across: float, up: float) -> Cursor | None:
    """The stop that is nearest to a place in the unit square."""
    if not (every := stops(chart, framed)):
        return None
    distances = np.abs(place_of(framed, np.array([stop.x for stop in every])) - across)
    if every[0].member is not None:
        scores = {member: y for one in chart.series for member, y in zip(one.members, one.y, strict=False)}
        heights = np.array([scores[stop.member] for stop in every if stop.member is not None])
        with np.errstate(all="ignore"):
            heights = framed.y.place(np.log10(heights) if framed.y.log else heights)
        distances = np.hypot(distances, np.nan_to_num(heights - up, nan=math.inf) / 3)  # Charts are wider than high.
    return every[int(distances.argmin())]


def says(chart: Chart, cursor: Cursor) -> list[Cell]:
    index = round(cursor.x)
    where = chart.x_names[index] if 0 <= index < len(chart.x_names) else _number(cursor.x)
    line: list[Cell] = [Styled(f"{chart.x_label} {where}".strip(), "strong")]
    for series in reversed(chart.series):
        if cursor.member is not None and cursor.member in series.members:
            value = _value(chart, series, series.members.index(cursor.member))
            return [*line, Styled(f"  #{cursor.member} {value}", cursor.member), Styled("  enter opens", "dim")]
        is_named = series.label or len(chart.series) == 1
        if cursor.member is None and is_named and not (series.faint and series.low is None):
            reached = np.flatnonzero((series.x <= cursor.x) & np.isfinite(series.y))
            if len(reached) and cursor.x <= series.x.max():
                line.append(Styled(f"  {series.label} {_value(chart, series, int(reached[-1]))}", series.tone))
    return line


def _value(chart: Chart, series: Series, at: int) -> str:
    if series.texts:
        return series.texts[at]
    values = [series.y[at]] if series.low is None else [series.low[at], series.y[at]]
    return "–".join(f"{value:.2%}" if chart.percent and 0 <= value <= 1 else text.number(value) for value in values)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value.is_integer() and abs(value) < 1e12 else f"{value:.4g}"
