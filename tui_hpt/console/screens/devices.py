"""The processors, the memory and the GPUs. NVML can be slow to answer, so it is asked off the UI thread."""

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical

from tui_hpt import machine
from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.lines import Lines
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.views import machine as views

EVERY = 2.0


class DevicesPage(Page):
    TAB = "Devices"

    def body(self) -> ComposeResult:
        with Vertical(classes="body"):
            yield Lines(id="host")
            yield TablePane(id="cards", classes="pane gpu")
            yield TablePane(id="processes", classes="pane gpu")

    def on_mount(self) -> None:
        self.set_caption()
        self._show([])

    @work(thread=True)
    def _read(self) -> None:
        self.call_later(self._show, machine.gpus())

    def _show(self, gpus: list[machine.Gpu]) -> None:
        host = self.query_one("#host", Lines)
        # The next reading waits for this one, so a driver that hangs costs one thread.
        self.set_timer(EVERY if host.text else 0.1, self._read)
        host.show(views.host_lines())
        for pane, table in zip(self.query(TablePane), (views.cards, views.processes), strict=True):
            pane.display = bool(gpus)
            pane.set_table(table(gpus))
        if gpus and not self.focused:
            self.focus_next()
