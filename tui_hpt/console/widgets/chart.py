"""A chart. It is drawn when it is given new data or a new size, and never on a repaint."""

from tui_hpt.console.widgets.lines import Lines
from tui_hpt.views.axes import SMOOTHING, Lens
from tui_hpt.views.parts import Cell, Chart, Styled


class ChartPane(Lines, can_focus=True):
    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.chart = Chart("", [])
        self.lens = Lens()

    def set_chart(self, chart: Chart, lens: Lens | None = None) -> None:
        from tui_hpt.console import plot

        self.chart, self.lens = chart, lens or Lens()
        braille = not getattr(self.app, "ascii_only", False)
        glyphs = plot.glyphs(chart) if self.app.no_color else {}
        lines = plot.draw(chart, self.lens, self.size.width, self.size.height, braille=braille, glyph_of=glyphs)
        states = {
            "log": chart.log_y != self.lens.flip_log,
            "smoothed": self.lens.smoothing % len(SMOOTHING),
            f"last 1/{2**self.lens.zoom}": self.lens.zoom,
        }
        heading: list[Cell] = [chart.title, *(Styled(f" {name}", "dim") for name, on in states.items() if on)]
        if self.size.width >= 50 and not chart.title.endswith(f": {chart.x_label}"):
            heading.append(Styled(f" by {chart.x_label}", "dim"))
        room = self.size.width - 6 - self.strip(heading).cell_length
        for series in reversed(chart.series):
            label = f"{glyphs.get(series.tone, '')} {series.label}".lstrip()
            if series.label and (room := room - len(label) - 2) >= 0:
                heading.append(Styled(f"  {label}", series.tone))
        self.set_heading(heading)
        self.show(lines or [[Styled("Nothing to draw yet", "dim")]])

    def redraw(self) -> None:
        self.set_chart(self.chart, self.lens)

    def on_resize(self) -> None:
        self.redraw()
