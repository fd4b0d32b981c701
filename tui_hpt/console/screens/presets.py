"""The list of presets, with the selected one's text beside it."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, VerticalScroll

from tui_hpt.config import library, loading
from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.dialogs import Ask, Choose
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.editing.draft import Draft, delete, unsaved
from tui_hpt.errors import InputError
from tui_hpt.text import counted
from tui_hpt.views.parts import Cell, Styled
from tui_hpt.views.presets import presets_table


class PresetsPage(Page):
    TAB = "Presets"
    BINDINGS = [
        Binding("s", "start", "start", tooltip="Start: tune a script or a table of your own"),
        Binding("r", "run", "run"),
        Binding("e", "edit", "edit"),
        Binding("n", "new", "new", tooltip="New preset"),
        Binding("c", "duplicate", "duplicate"),
        Binding("m", "rename", "rename"),
        Binding("d", "delete", "delete"),
    ]

    def body(self) -> ComposeResult:
        yield Prose(id="findings", most=1)
        with Container(id="split", classes="body"):
            yield TablePane(id="presets", classes="pane")
            with VerticalScroll(id="preview", classes="pane"):
                yield Prose(most=400)

    @property
    def table(self) -> TablePane:
        return self.query_one(TablePane)

    def on_mount(self) -> None:
        self.query_one("#findings", Prose).say([Styled(_WELCOME, "accent")])

    def action_start(self) -> None:
        from tui_hpt.console.screens.start import StartPage

        self.app.push_screen(StartPage())

    def on_screen_resume(self) -> None:
        self.reload()

    def reload(self, select: library.Entry | None = None) -> None:
        self.table.set_table(presets_table(self.shell.named))
        self.table.point_at(select or self.shell.chosen)
        self.on_table_pane_moved()
        count = len(unsaved())
        edited = [Styled(f"{counted(count, 'preset')} with unsaved edits", "shade2")] if count else []
        self.set_caption(*self.shell.running() or edited)

    def on_table_pane_moved(self) -> None:
        lines: list[Cell] = []
        if entry := self.table.current:
            self.shell.chosen = entry
            try:
                draft = Draft(entry)
                shown = draft.text.splitlines()[:400]
                lines = [Styled(line, "strong") if line.startswith("[") else line for line in shown]
                draft.preset()
            except InputError as error:
                lines.insert(0, Styled(str(error), "bad"))
        self.query_one("#preview").border_title = "Text"
        self.query_one("#preview Prose", Prose).say(lines)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("run", "edit", "duplicate", "rename", "delete"):
            entry = next((pane.current for pane in self.query(TablePane)), None)
            if entry and loading.is_sweep(entry.path) and action in ("duplicate", "rename"):
                return False
            return entry is not None and (action not in ("rename", "delete") or entry.origin != "shipped")
        return True

    def on_table_pane_opened(self) -> None:
        self.action_edit()

    def action_edit(self) -> None:
        self.attempt(lambda: self.shell.edit(Draft.to_edit(self.table.current)))

    def action_run(self) -> None:
        def start() -> None:
            draft = Draft(entry := self.table.current)
            if not (draft.dirty and entry.path.exists()):
                return self.shell.start_draft(draft)
            options = [
                ("e", "Run it with the edits", lambda: self.shell.start_draft(draft)),
                ("s", "Run the saved file", lambda: self.shell.start(loading.load(entry.path), entry.name)),
            ]
            self.app.push_screen(Choose(f"{entry.name} has unsaved edits", options))
            return None

        self.attempt(start)

    def action_new(self) -> None:
        self.attempt(lambda: self.shell.edit(Draft.new("new", _NEW, here=True)))

    def action_duplicate(self) -> None:
        def duplicate(name: str) -> None:
            self.reload(Draft(entry).duplicate(name))

        entry = self.table.current
        self.app.push_screen(Ask(f"A name for the copy of {entry.name}", duplicate, f"{entry.name}-2"))

    def action_rename(self) -> None:
        def rename(name: str) -> None:
            (draft := Draft(entry)).rename(name)
            self.reload(draft.entry)

        entry = self.table.current
        self.app.push_screen(Ask(f"A new name for {entry.name}", rename, entry.name))

    def action_delete(self) -> None:
        entry = self.table.current
        options = [("n", "No, keep it", lambda: None), ("y", "Yes, delete it", lambda: delete(entry))]
        self.app.push_screen(Choose(f"Delete {entry.path}?", options))


_WELCOME = "Press s to tune a script or a table of your own, or r to run a preset."
_NEW = """[data]
source = "digits"

[params]
lr = "loguniform(1e-5, 1)"

[method]
name = "search"
trials = 100
"""
