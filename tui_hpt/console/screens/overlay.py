"""Several runs in one chart, above what sets them apart."""

import contextlib

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from tui_hpt.console.screens.charted import ChartedPage
from tui_hpt.console.widgets.chart import ChartPane
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal.runs import Run
from tui_hpt.views import overlay
from tui_hpt.views.parts import Styled


class OverlayPage(ChartedPage):
    TAB = "Runs"
    AUTO_FOCUS = "TablePane"
    BINDINGS = [Binding("m", "cycle('metric')", "metric"), Binding("escape", "back", "back")]

    def __init__(self, runs: list[Run]) -> None:
        super().__init__()
        self._readers = {run.id: run.read() for run in runs}

    def body(self) -> ComposeResult:
        with Vertical(classes="body"):
            yield ChartPane(classes="pane")
            yield TablePane(classes="pane")

    def on_mount(self) -> None:
        self.set_caption(Styled(f"{len(self._readers)} runs side by side", "strong"))
        self.set_interval(2, self._catch_up)
        self.draw()

    def _catch_up(self) -> None:
        with contextlib.suppress(OSError):  # A run has been deleted.
            if sum(reader.catch_up() for reader in self._readers.values()):
                self.draw()

    def draw(self) -> None:
        views = {run: reader.view for run, reader in self._readers.items()}
        self.query_one(ChartPane).set_chart(overlay.chart(views, self.chosen), self.lens)
        self.query_one(TablePane).set_table(overlay.differences(views))
