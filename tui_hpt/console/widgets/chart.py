"""A chart. It is drawn when it is given new data or a new size, and never on a repaint."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from typing import TYPE_CHECKING

from textual import events
from textual.binding import Binding
from textual.message import Message

from tui_hpt.console.widgets.lines import Lines
from tui_hpt.views import readout
from tui_hpt.views.axes import SMOOTHING, Lens, told_apart
from tui_hpt.views.parts import Cell, Chart, Styled

if TYPE_CHECKING:
    from tui_hpt.console.plot import Plot


class ChartPane(Lines, can_focus=True):
    BINDINGS = [
        Binding("left", "move(-1)", "Move the cursor left", show=False),
        Binding("right", "move(1)", "Move the cursor right", show=False),
        Binding("enter", "open", "Open the member under the cursor", show=False),
        Binding("escape", "let_go", "Take the cursor away", show=False),
    ]

    class Picked(Message):
        """The cursor has been put on a member's point."""

        def __init__(self, member: int, *, opened: bool) -> None:
            super().__init__()
            self.member, self.opened = member, opened

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.chart = Chart("", [])
        self.lens = Lens()
        self.cursor: readout.Cursor | None = None
        self._plot: Plot | None = None

    def set_chart(self, chart: Chart, lens: Lens | None = None) -> None:
        if (chart.x_label, chart.x_names) != (self.chart.x_label, self.chart.x_names):
            self.cursor = None
        self.chart, self.lens = told_apart(chart), lens or Lens()
        self.redraw()

    def redraw(self) -> None:
        from tui_hpt.console import plot

        if not self.size:  # It is drawn once it has one.
            return
        chart, (width, height) = self.chart, self.size
        above = [readout.says(chart, self.cursor)] if self.cursor else []
        if self.cursor:
            chart = replace(chart, marks=[(self.cursor.x, "")])
        braille = not getattr(self.app, "ascii_only", False)
        glyphs = plot.glyphs(chart) if self.app.no_color else {}
        heading, overflow = self._heading_and_rest(glyphs)
        below = [overflow] if overflow and height >= 10 else []
        self._plot = plot.draw(chart, self.lens, width, height - len(above + below), braille=braille, glyph_of=glyphs)
        self.set_heading(heading)
        self.show([*above, *self._plot.lines, *below] if self._plot else [[Styled("Nothing to draw yet", "dim")]])

    def _heading_and_rest(self, glyphs: dict[str | int, str]) -> tuple[list[Cell], list[Cell]]:
        """The title with as much of the legend as fits beside it, and the rest of the legend."""
        chart = self.chart
        states = {
            "log": chart.log_y != self.lens.flip_log and not chart.y_names,
            "smoothed": self.lens.smoothing % len(SMOOTHING),
            f"last 1/{2**self.lens.zoom}": self.lens.zoom,
        }
        heading: list[Cell] = [chart.title, *(Styled(f" {name}", "dim") for name, on in states.items() if on)]
        rest: list[Cell] = []
        room = self.size.width - 6 - self.strip(heading).cell_length
        for series in (one for one in reversed(chart.series) if one.label):
            sign = "░" if series.low is not None else glyphs.get(series.tone, "")
            label = f"  {sign} {series.label}" if sign else f"  {series.label}"
            room -= len(label)
            if room >= 0:
                heading.append(Styled(label, series.tone))
            elif self.strip([*rest, label]).cell_length <= self.size.width:
                rest.append(Styled(label, series.tone))
        return heading, rest

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open":
            return self.cursor is not None and self.cursor.member is not None
        return action != "let_go" or self.cursor is not None

    def action_move(self, by: int) -> None:
        """To the next point or, along a dense curve, about a column on."""
        if not self._plot or not (stops := readout.stops(self.chart, self._plot.framed)):
            return
        at = len(stops) - 1
        if self.cursor:
            stride = 1 if self.cursor.member is not None else 1 + len(stops) // self.size.width
            at = bisect_right(stops, self.cursor) - 1 + stride if by > 0 else bisect_left(stops, self.cursor) - stride
        self._put(stops[min(max(at, 0), len(stops) - 1)])

    def action_open(self) -> None:
        if self.cursor and self.cursor.member is not None:
            self.post_message(self.Picked(self.cursor.member, opened=True))

    def action_let_go(self) -> None:
        self._put(None)

    def _put(self, cursor: readout.Cursor | None) -> None:
        self.cursor = cursor
        self.redraw()
        if cursor and cursor.member is not None:
            self.post_message(self.Picked(cursor.member, opened=False))

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2:
            self.action_open()
        elif self._plot and (offset := event.get_content_offset(self)):
            place = self._plot.place_of(offset.x, offset.y - bool(self.cursor))
            self._put(readout.nearest(self.chart, self._plot.framed, *place))

    def on_resize(self) -> None:
        self.redraw()
