"""What one member has printed, as it prints it."""

from textual.app import ComposeResult
from textual.binding import Binding

from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal.member_logs import LogReader
from tui_hpt.journal.runs import Run
from tui_hpt.views.parts import Column, Styled, Table

TICK = 0.5
MOST_LINES = 10_000
LONGEST_LINE = 2000


class LogPage(Page):
    TAB = "Run"
    BINDINGS = [Binding("escape,L", "app.pop_screen", "back")]

    def __init__(self, run: Run, member: int) -> None:
        super().__init__()
        run.refuse_links()
        self._run, self._member = run, member
        self._reader = LogReader(run.member_log(member))
        self._lines: list[str] = []
        self._count = 0
        """Of all lines so far, which numbers them even after the first have gone."""

    def body(self) -> ComposeResult:
        yield TablePane(classes="pane body")

    def on_mount(self) -> None:
        self.set_caption(Styled(f"Log of #{self._member}", "strong"), Styled(f" {self._run.id}", "dim"))
        self.set_interval(TICK, self._catch_up)
        self.once_laid_out(lambda: self._catch_up(at_first=True))

    def _catch_up(self, *, at_first: bool = False) -> None:
        """The cursor stays on the last line, unless the user has moved it up."""
        pane = self.query_one(TablePane)
        if not (new := self._reader.read(whole_lines=True)) and not at_first:
            return
        is_following = pane.cursor >= len(pane.rows) - 1
        width = max(20, pane.size.width - 2)
        for line in new.splitlines()[-MOST_LINES:]:
            pieces = [line[start : start + width] for start in range(0, min(len(line), LONGEST_LINE) or 1, width)]
            self._lines += pieces
            self._count += len(pieces)
        lines = self._lines = self._lines[-MOST_LINES:]
        rows = list(enumerate(lines, self._count - len(lines)))
        column = Column("", lambda row: row[1], lambda row: row[0], left=True)
        pane.set_table(Table("Output", [column], rows, "It has printed nothing", lambda row: row[0]))
        if is_following and rows:
            pane.point_at(rows[-1][0])
