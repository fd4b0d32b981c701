"""As many of a sheet's charts as there is room for."""

from collections.abc import Iterable
from itertools import islice

from textual.app import ComposeResult
from textual.containers import Container

from tui_hpt.console.widgets.chart import ChartPane
from tui_hpt.views.axes import Lens
from tui_hpt.views.parts import Chart

MOST = 9
_LEAST_WIDTH, _LEAST_HEIGHT = 38, 9


class SheetPane(Container):
    def compose(self) -> ComposeResult:
        for _ in range(MOST):
            pane = ChartPane(classes="pane")
            pane.display = False
            yield pane

    @property
    def panes(self) -> list[ChartPane]:
        """Those on show."""
        return [pane for pane in self.query(ChartPane) if pane.display]

    def show(self, charts: Iterable[Chart], lens: Lens) -> None:
        """One with nothing to draw gives way to the next. Only those that are shown are worked out."""
        width, height = self.size
        across, down = max(1, (width + 1) // _LEAST_WIDTH), max(1, height // _LEAST_HEIGHT)
        empty: list[Chart] = []

        def has_values(chart: Chart) -> bool:
            if chart.is_empty:
                empty.append(chart)
                return False
            return True

        shown = list(islice(filter(has_values, charts), min(MOST, across * down))) or empty[:1]
        # A single row is higher, and leaves no hole in the grid.
        in_one_row = len(shown) <= across and down < len(shown)
        columns = len(shown) if in_one_row else -(-len(shown) // down) or 1
        if self.styles.grid_size_columns != columns:
            self.styles.grid_size_columns = columns
        for at, pane in enumerate(self.query(ChartPane)):
            if pane.display != (at < len(shown)):
                pane.display = at < len(shown)
            if at < len(shown):
                pane.set_chart(shown[at], lens)
