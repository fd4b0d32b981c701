"""The one place that calls plotext.

plotext raises on infinity and on zero on a log axis, divides by zero on equal limits, stalls on a point far
outside them, and keeps one global figure. So it only ever gets finite points inside the unit square, on a
cleared figure; the logarithms, the limits and the labels are worked out here.
"""

import itertools
import re
from collections.abc import Mapping

import numpy as np
import plotext

from tui_hpt.views.axes import Axis, Lens, frame
from tui_hpt.views.parts import Chart, Styled

MIN_WIDTH, MIN_HEIGHT = 16, 3
_FIRST_CODE = 16
_COLOURED = re.compile(r"(?:\x1b\[38;5;(\d+)m)?([^\x1b]+)")
_OTHER_CODES = re.compile(r"\x1b\[(?!38;5;)[\d;]*m")


def glyphs(chart: Chart) -> dict[str | int, str]:
    """A glyph for each colour, to tell curves apart where there is none. The one on top gets the first."""
    if len({one.tone for one in chart.series} - {"dim"}) < 2:
        return {}  # A lone curve needs no telling apart, and braille draws it finer.
    colours = dict.fromkeys(one.tone for one in reversed(chart.series) if isinstance(one.tone, int))
    return dict(zip(colours, itertools.cycle("ox+*@%&="), strict=False))


def draw(
    chart: Chart, lens: Lens, width: int, height: int, *, braille: bool = True, glyph_of: Mapping[str | int, str] = {}
) -> list[list[Styled]]:
    """The chart's lines, or none if there is nothing to draw or no room for it."""
    framed = frame(chart, lens, points=2 * width)
    if not framed or width < MIN_WIDTH or height < MIN_HEIGHT:
        return []
    rows = height - 1
    y_labels = {round((1 - place) * (rows - 1)): label for place, label in framed.y.ticks(max(2, (rows + 1) // 2))}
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
    for series in framed.series:
        tones += [series.tone] * (series.tone not in tones)
        marker = "braille" if braille else "." if series.tone == "dim" or series.faint else "*"
        marker = glyph_of.get(series.tone, marker)
        if series.dots and series.tone not in ("dim", "plain"):
            marker = glyph_of.get(series.tone, "●" if braille else "o")
        put = plotext.scatter if series.dots else plotext.plot
        put(series.x.tolist(), series.y.tolist(), marker=marker, color=_FIRST_CODE + tones.index(series.tone))
    for index, (place, label) in enumerate(framed.marks):
        plotext.scatter([place] * rows, np.linspace(0, 1, rows).tolist(), marker="┊", color=_FIRST_CODE)
        if len(label) + 2 < columns / 2:
            level = 1 - index % rows / max(1, rows - 1)
            plotext.text(label, place, level, alignment="right" if place > 0.5 else "left", color=_FIRST_CODE)
    drawn = plotext.build().splitlines()

    lines = []
    for row, line in enumerate(drawn[:rows]):
        parts = [Styled(f"{y_labels.get(row, ''):>{gutter - 1}}{'┤' if row in y_labels else '│'}", "dim")]
        for code, text in _COLOURED.findall(_OTHER_CODES.sub("", line)):
            parts.append(Styled(text, tones[int(code) - _FIRST_CODE] if code else "plain"))
        lines.append(parts)
    return [*lines, [Styled(" " * gutter + _x_labels(framed.x, columns), "dim")]]


def _x_labels(axis: Axis, columns: int) -> str:
    line = ""
    for place, label in axis.ticks(max(2, columns // 9)):
        start = min(max(0, round(place * (columns - 1)) - len(label) // 2), columns - len(label))
        if start > len(line) or (start == 0 and not line):
            line = line.ljust(start) + label
    return line
