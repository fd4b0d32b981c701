"""Live and past runs."""

import time

from textual.app import ComposeResult
from textual.binding import Binding

from tui_hpt.console.screens.acts import RunActs, Subject
from tui_hpt.console.screens.dialogs import Choose
from tui_hpt.console.screens.overlay import OverlayPage
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal.claim import delete
from tui_hpt.journal.runs import Run, runs_folder
from tui_hpt.views import summary
from tui_hpt.views.parts import Column, Styled


class RunsPage(RunActs):
    TAB = "Runs"
    BINDINGS = [
        Binding("a", "attach", "Attach", show=False),
        Binding("space", "mark", "mark", tooltip="Mark the run, to set it beside others"),
        Binding("v", "overlay", "overlay", tooltip="Overlay the marked runs, and see how they differ"),
        Binding("d", "delete", "delete", tooltip="Delete the run"),
        Binding("i", "importance", "Importance: which hyperparameters mattered", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.marked: list[Run] = []

    def body(self) -> ComposeResult:
        yield TablePane(classes="pane body")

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
        table = summary.runs_table(summary.list_runs(), time.time())
        table.empty += ". Press 1, choose a preset, and press r"
        table.columns.insert(0, Column(" ", lambda one: Styled("*" * (one["id"] in marked), "good")))
        self.table.set_table(table)
        # The cursor keeps to its run when a newer one appears, so that no key acts on another.
        self.table.pinned = bool(table.rows)
        self.set_caption(Styled(f"{len(marked)} marked" if marked else "Enter attaches", "dim"))
        if self.subject() != before:
            self.refresh_bindings()

    def on_table_pane_moved(self) -> None:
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
            self.marked.remove(subject.run) if subject.run in self.marked else self.marked.append(subject.run)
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
