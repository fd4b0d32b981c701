"""Live and past runs."""

import time

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from tui_hpt.console.screens.actions import RunActions, Subject
from tui_hpt.console.screens.overlay import OverlayPage
from tui_hpt.console.widgets.dialogs import Choose
from tui_hpt.console.widgets.selection import SelectionPane
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal.lock import delete
from tui_hpt.journal.runs import Run, runs_folder
from tui_hpt.outputs import listing
from tui_hpt.views import runs as runs_view
from tui_hpt.views.parts import Column, Styled


class RunsPage(RunActions):
    TAB = "Runs"
    BINDINGS = [
        Binding("a", "attach", "Attach", show=False),
        Binding("space", "mark", "mark", tooltip="Mark the run, to set it beside others"),
        Binding("v", "overlay", "overlay", tooltip="Overlay the marked runs, and see how they differ"),
        Binding("d", "delete", "delete", tooltip="Delete the run"),
        Binding("c", "carry_on", "Carry the result into a new preset", show=False),
        Binding("i", "importance", "Importance: which hyperparameters mattered", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.marked: list[Run] = []

    def body(self) -> ComposeResult:
        with Container(id="split", classes="body runs"):
            yield TablePane(classes="pane")
            yield SelectionPane(id="preview", classes="pane")

    @property
    def table(self) -> TablePane:
        return self.query_one(TablePane)

    def subject(self) -> Subject | None:
        one = next((pane.current for pane in self.query(TablePane)), None)
        return Subject(Run(runs_folder() / one["id"]), one["status"], one["method"]) if one else None

    def on_mount(self) -> None:
        self.set_interval(2, self.reload)

    def on_screen_resume(self) -> None:
        self.reload()

    def reload(self) -> None:
        if not self.is_active:
            return
        before, marked = self.subject(), {run.id for run in self.marked}
        table = runs_view.table(listing.list_runs(), time.time(), narrow=True)
        table.empty += ". Press 1, choose a preset, and press r"
        table.columns.insert(0, Column(" ", lambda one: Styled("*" if one["id"] in marked else "", "good")))
        table.frozen = 2
        self.table.set_table(table)
        self._preview()
        # The cursor keeps to its run when a newer one appears, so that no key acts on another.
        self.table.pinned = bool(table.rows)
        self.set_caption(Styled(f"{len(marked)} marked" if marked else "Enter attaches", "dim"))
        if self.subject() != before:
            self.refresh_bindings()

    def _preview(self) -> None:
        one = self.table.current
        self.query_one(SelectionPane).describe(one["id"] if one else "", runs_view.preview(one) if one else [])

    def on_table_pane_moved(self) -> None:
        self._preview()
        self.refresh_bindings()

    def on_table_pane_opened(self) -> None:
        self.action_attach()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "overlay":
            return len(self.marked) > 1
        if action in ("attach", "mark", "delete"):
            subject = self.subject()
            return subject is not None and (action != "delete" or subject.status not in ("running", "paused"))
        return super().check_action(action, parameters)

    def action_attach(self) -> None:
        if subject := self.subject():
            self.attempt(lambda: self.shell.attach(subject.run))

    def action_mark(self) -> None:
        if subject := self.subject():
            if subject.run in self.marked:
                self.marked.remove(subject.run)
            else:
                self.marked.append(subject.run)
            self.reload()
            self.table.action_move(1)

    def action_overlay(self) -> None:
        self.attempt(lambda: self.app.push_screen(OverlayPage(self.marked)))

    def action_delete(self) -> None:
        def remove(run: Run) -> None:
            delete(run)
            self.marked = [other for other in self.marked if other != run]
            self.shell.watched = None if self.shell.watched == run else self.shell.watched

        if subject := self.subject():
            what = f"{subject.run.id}, with its history, checkpoints and best weights"
            options = [("n", "No, keep it", lambda: None), ("y", "Yes, delete it", lambda: remove(subject.run))]
            self.app.push_screen(Choose(f"Delete {what}?", options))
