"""The processors, memory, GPUs and workers. NVML can be slow to answer, so it is asked off the UI thread."""

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical

from tui_hpt import cards
from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.lines import Lines
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.views import machine as views
from tui_hpt.views.parts import Table

EVERY = 2.0


class DevicesPage(Page):
    TAB = "Devices"

    def body(self) -> ComposeResult:
        with Vertical(classes="body"):
            yield Lines(id="host")
            yield from (TablePane(classes="pane") for _ in range(3))

    def on_mount(self) -> None:
        self.set_caption()
        self._show([Table("", [], [])] * 3)

    @work(thread=True)
    def _read(self) -> None:
        gpus = cards.gpus()
        self.call_later(self._show, [views.workers(), views.cards(gpus), views.processes(gpus)])

    def _show(self, tables: list[Table]) -> None:
        host = self.query_one("#host", Lines)
        # The next reading waits for this one, so a driver that hangs costs one thread.
        self.set_timer(EVERY if host.text else 0.1, self._read)
        host.show(views.host_lines())
        for pane, table in zip(self.query(TablePane), tables, strict=True):
            pane.display = bool(table.rows)
            pane.styles.height = f"{len(table.rows) + 2}fr"
            pane.set_table(table)
            pane.fit()
        if not self.focused:
            self.focus_next()
