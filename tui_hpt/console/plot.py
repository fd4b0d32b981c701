"""The one place that calls plotext.

plotext raises on infinity and on zero on a log axis, divides by zero on equal limits, stalls on a point far
outside them, and keeps one global figure. So it only ever gets finite points inside the unit square, on a
cleared figure; the logarithms, the limits and the labels are worked out here.
"""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import plotext

from tui_hpt.views.axes import Axis, Framed, Lens, frame
from tui_hpt.views.parts import Chart, Series, Styled

MIN_WIDTH, MIN_HEIGHT = 16, 3
_FIRST_CODE = 16
_FEW_DOTS = 150
"""Up to this many members' points are drawn large."""
_COLOURED = re.compile(r"(?:\x1b\[38;5;(\d+)m)?([^\x1b]+)")
_OTHER_CODES = re.compile(r"\x1b\[(?!38;5;)[\d;]*m")


def glyphs(chart: Chart) -> dict[str | int, str]:
    """A glyph for each colour, to tell curves apart where there is none. The one on top gets the first."""
    if len({one.tone for one in chart.series} - {"dim"}) < 2:
        return {}  # A lone curve needs no telling apart, and braille draws it finer.
    colours = dict.fromkeys(one.tone for one in reversed(chart.series) if isinstance(one.tone, int))
    return dict(zip(colours, itertools.cycle("ox+*@%&="), strict=False))


@dataclass
class Plot:
    lines: list[list[Styled]]
    framed: Framed
    gutter: int
    """The width of the y axis, left of the picture's `columns` and `rows`."""
    columns: int
    rows: int

    def place_of(self, column: int, row: int) -> tuple[float, float]:
        """A cell's place in the unit square."""
        return (column - self.gutter) / (self.columns - 1), 1 - row / (self.rows - 1)


def draw(
    chart: Chart, lens: Lens, width: int, height: int, *, braille: bool = True, glyph_of: Mapping[str | int, str] = {}
) -> Plot | None:
    """None if there is nothing to draw or no room for it."""
    framed = frame(chart, lens, points=2 * width)
    if not framed or width < MIN_WIDTH or height < MIN_HEIGHT:
        return None
    rows = height - 1
    y_labels = {
        round((1 - place) * (rows - 1)): label[: width // 2] for place, label in framed.y.ticks(max(2, (rows + 1) // 2))
    }
    gutter = max(map(len, y_labels.values()), default=0) + 1
    columns = width - gutter

    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(columns, rows)
    plotext.theme("clear")
    plotext.frame(False)
    plotext.xticks([])
    plotext.yticks([])
    plotext.xlim(0, 1)
    plotext.ylim(0, 1)
    tones: list[str | int] = ["strong"]
    for series in (one for one in framed.series if not one.thick):
        if series.tone not in tones:
            tones.append(series.tone)
        marker = "braille" if braille else "." if series.tone == "dim" or series.faint else "*"
        marker = glyph_of.get(series.tone, marker)
        if series.dots and series.tone not in ("dim", "plain"):
            marker = glyph_of.get(series.tone, "●" if braille else "o")
        elif series.members and len(series.x) <= _FEW_DOTS:
            marker = "•"
        put = plotext.scatter if series.dots else plotext.plot
        put(series.x.tolist(), series.y.tolist(), marker=marker, color=_FIRST_CODE + tones.index(series.tone))
    for index, (place, label) in enumerate(framed.marks):
        plotext.scatter([place] * rows, np.linspace(0, 1, rows).tolist(), marker="┊", color=_FIRST_CODE)
        if label and len(label) + 2 < columns / 2:
            level = 1 - index % rows / max(1, rows - 1)
            plotext.text(label, place, level, alignment="right" if place > 0.5 else "left", color=_FIRST_CODE)
    drawn = plotext.build().splitlines()

    lines, backdrop = [], _backdrop(framed, columns, rows)
    for row, (line, behind) in enumerate(zip(itertools.chain(drawn, itertools.repeat("")), backdrop, strict=False)):
        cells, column = list(behind), 0
        for code, text in _COLOURED.findall(_OTHER_CODES.sub("", line)):
            tone = tones[int(code) - _FIRST_CODE] if code else "plain"
            for glyph in text[: columns - column]:
                if glyph not in " ⠀":
                    cells[column] = glyph, tone
                column += 1
        parts = [Styled(f"{y_labels.get(row, ''):>{gutter - 1}}{'┤' if row in y_labels else '│'}", "dim")]
        for tone, run in itertools.groupby(cells, key=lambda cell: cell[1]):
            parts.append(Styled("".join(glyph for glyph, _ in run), tone))
        lines.append(parts)
    lines.append(_x_axis(framed.x, chart.x_label if not chart.title.endswith(chart.x_label) else "", gutter, columns))
    return Plot(lines, framed, gutter, columns, rows)


def _backdrop(framed: Framed, columns: int, rows: int) -> list[list[tuple[str, str | int]]]:
    """Each cell's glyph and tone where no line passes: bands and bars, which plotext has no way to fill."""
    cells: list[list[tuple[str, str | int]]] = [[(" ", "plain")] * columns for _ in range(rows)]

    def row_of(height: float) -> int:
        return round((1 - height) * (rows - 1))

    def span(series: Series) -> range:
        return range(max(0, round(series.x[0] * (columns - 1))), min(columns, round(series.x[-1] * (columns - 1)) + 1))

    for band in framed.bands:
        assert band.low is not None
        places = np.array(span(band)) / (columns - 1)
        highs, lows = (np.interp(places, band.x, edge).tolist() for edge in (band.y, band.low))
        for column, high, low in zip(span(band), highs, lows, strict=True):
            if high > low:
                for row in range(row_of(high), row_of(low) + 1):
                    cells[row][column] = "░", "band"
    for bar in (one for one in framed.series if one.thick):
        for column in span(bar):
            cells[row_of(bar.y[0])][column] = "▆", bar.tone
    return cells


def _x_axis(axis: Axis, name: str, gutter: int, columns: int) -> list[Styled]:
    """The ticks' labels, and at the right what they count."""
    name = name[: columns // 2]
    room = columns - len(name) - 1 if name else columns
    ticks = axis.ticks(max(2, columns // 9))
    widest = max(3, (columns - 1) // max(1, len(ticks)) - 1) if axis.names else columns
    line = ""
    for place, label in ticks:
        label = label if len(label) <= widest else f"{label[: widest - 1]}…"
        start = min(max(0, round(place * (columns - 1)) - len(label) // 2), columns - len(label))
        if (start > len(line) or (start == 0 and not line)) and start + len(label) <= room:
            line = line.ljust(start) + label
    return [Styled(" " * gutter + line.ljust(columns - len(name)), "dim"), Styled(name, "plain")]
