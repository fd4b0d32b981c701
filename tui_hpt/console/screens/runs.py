"""Live and past runs."""

import time

from textual.app import ComposeResult
from textual.binding import Binding

from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal.runs import Run, runs_folder
from tui_hpt.views import summary


class RunsPage(Page):
    TAB = "Runs"
    BINDINGS = [Binding("a", "attach", "attach", key_display="⏎")]

    def body(self) -> ComposeResult:
        yield TablePane(classes="pane body")

    @property
    def table(self) -> TablePane:
        return self.query_one(TablePane)

    @property
    def selected(self) -> Run | None:
        return Run(runs_folder() / self.table.current["id"]) if self.table.current else None

    def on_mount(self) -> None:
        self.set_interval(2, self.reload)

    def on_screen_resume(self) -> None:
        self.reload()

    def reload(self) -> None:
        if self.is_active:
            table = summary.runs_table(summary.list_runs(), time.time())
            table.empty += ". Press 1, choose a preset, and press r"
            self.table.set_table(table)
            self.set_caption()

    def on_table_pane_opened(self) -> None:
        self.action_attach()

    def action_attach(self) -> None:
        if run := self.selected:
            self.attempt(lambda: self.shell.attach(run))
