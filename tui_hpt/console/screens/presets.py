"""The list of presets, with the selected one's text beside it."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, VerticalScroll

from tui_hpt.config import library, loading
from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.errors import InputError
from tui_hpt.views.parts import Cell, Styled
from tui_hpt.views.presets import presets_table


class PresetsPage(Page):
    TAB = "Presets"
    BINDINGS = [Binding("r", "run", "run")]

    def __init__(self, selected: library.Entry | None) -> None:
        super().__init__()
        self._named = selected

    def body(self) -> ComposeResult:
        with Container(id="split", classes="body"):
            yield TablePane(id="presets", classes="pane")
            with VerticalScroll(id="preview", classes="pane"):
                yield Prose(most=400)

    @property
    def table(self) -> TablePane:
        return self.query_one(TablePane)

    def on_mount(self) -> None:
        self.reload(self._named or library.find(library.DEFAULT))

    def on_screen_resume(self) -> None:
        self.reload()

    def reload(self, select: library.Entry | None = None) -> None:
        self.table.set_table(presets_table(self._named))
        if select:
            self.table.point_at(select)
        self.on_table_pane_moved()
        self.set_caption(*self.shell.running())

    def on_table_pane_moved(self) -> None:
        lines: list[Cell] = []
        if entry := self.table.current:
            try:
                text = loading.read_text(entry.path)
                lines = [Styled(line, "strong") if line.startswith("[") else line for line in text.splitlines()[:400]]
                loading.from_text(text, entry.path)
            except InputError as error:
                lines.insert(0, Styled(str(error), "bad"))
        self.query_one("#preview").border_title = "Text"
        self.query_one("#preview Prose", Prose).say(lines)

    def action_run(self) -> None:
        if entry := self.table.current:
            self.attempt(lambda: self.shell.start(loading.load(entry.path), entry.name))
