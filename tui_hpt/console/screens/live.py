"""Tables and charts of one run, live or finished, that follow its journal."""

import time

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.timer import Timer

from tui_hpt.console.screens.base import WIDE
from tui_hpt.console.screens.charted import ChartedPage
from tui_hpt.console.screens.log import LogPage
from tui_hpt.console.widgets.chart import ChartPane
from tui_hpt.console.widgets.dialogs import Tell
from tui_hpt.console.widgets.lines import Lines, Prose
from tui_hpt.console.widgets.selection import SelectionPane
from tui_hpt.console.widgets.sheet import SheetPane
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.console.widgets.tabs import TabLine
from tui_hpt.journal import weights
from tui_hpt.journal.lock import is_live, read_heartbeat
from tui_hpt.journal.log import Reader
from tui_hpt.journal.member_logs import last_lines
from tui_hpt.journal.members import Result
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import Happening, RunView
from tui_hpt.views import details, summary
from tui_hpt.views.axes import HUES
from tui_hpt.views.members import PopulationRow
from tui_hpt.views.parts import Cell, MethodView, Styled, meter, text_of

TICK = 0.25
DRAWING_SHARE = 0.03
"""Of the clock. Drawing holds the interpreter's lock, and training in this process waits meanwhile."""
_CURSOR_HINT = "tab, ←→: cursor"


def _member_of(row: object) -> int | None:
    """The member that a table's row stands for, if any."""
    if isinstance(row, PopulationRow):
        return row.member.id
    return row.member if isinstance(row, Result) else None


class LivePage(ChartedPage):
    TAB = "Run"
    BINDINGS = [
        Binding("right_square_bracket,g", "turn(1)", "views", tooltip="The next set of charts", key_display="g"),
        Binding("left_square_bracket,G", "turn(-1)", "The set of charts before", show=False),
        Binding("L", "member_log", "log", tooltip="What the selected member has printed, with its errors"),
        Binding("space", "pin", "Pin the member in the charts, or let it go", show=False),
        Binding("h", "cycle('param')", "Next hyperparameter", show=False),
    ]

    def __init__(self, run: Run, reader: Reader, parts: MethodView, layout: str) -> None:
        """`layout` is a class for the style sheet."""
        super().__init__()
        self.run, self.reader, self.parts, self._layout_class = run, reader, parts, layout
        self.live, self.status = True, ""
        self.sheets, self._sheet = parts.all_sheets(), 0
        self._drawn = -1
        self._due = self._spent = 0.0
        self._following: Timer | None = None

    @property
    def view(self) -> RunView:
        return self.reader.view

    def body(self) -> ComposeResult:
        yield Lines(id="progress")
        yield Prose(most=3, id="findings")
        yield Prose(most=1, id="next")
        with Container(id="panes", classes=f"body tables-{len(self.parts.tables)} {self._layout_class}"):
            with Container(id="tables"):
                yield TablePane(id="table-0", classes="pane")
                with Container(id="lower"):
                    yield from (TablePane(id="table-1", classes="pane") for _ in self.parts.tables[1:])
                    yield SelectionPane(id="selection", classes="pane")
            with Container(id="charts"):
                yield TabLine(id="sheets")
                yield SheetPane()

    def on_mount(self) -> None:
        self.tables, self._sheet_pane = list(self.query(TablePane)), self.query_one(SheetPane)
        self._selection = self.query_one(SelectionPane)
        self.query_one("#sheets").display = len(self.sheets) > 1
        self._label_sheets()
        self.set_interval(TICK, self.tick)
        self.tick()

    @property
    def charts(self) -> list[ChartPane]:
        return self._sheet_pane.panes

    def on_resize(self) -> None:
        height = self.app.size.height
        self.query_one("#findings", Prose).most = 3 if height < 36 else 4 if height < 44 else 6
        self.once_laid_out(self.draw)

    def on_screen_resume(self) -> None:
        self._due = 0
        self.tick()

    def tick(self) -> None:
        if not self.is_current:
            return
        self.live = is_live(self.run)
        if time.monotonic() < self._due and self.live and summary.status(self.view, live=True) == self.status:
            return
        try:
            self.reader.catch_up()
        except OSError:  # The run has been deleted.
            return
        if not self.live and self.status in ("running", "paused"):
            weights.settle_winner(self.run, self.view)
        self._draw_status()
        if self.view.version != self._drawn:
            self.draw()
        # The cost is all that this thread has done since last time, painting included.
        spent, self._spent = time.thread_time() - self._spent, time.thread_time()
        self._due = time.monotonic() + min(2.0, spent / DRAWING_SHARE)

    def _draw_status(self) -> None:
        view, status = self.view, summary.status(self.view, live=self.live)
        heartbeat = read_heartbeat(self.run) if self.live else None
        view.set_silent(heartbeat.silent if heartbeat else {})
        device = f" on {view.started.device}" if view.started else ""
        self.set_caption(
            Styled(view.created.name or view.created.title, "strong"), Styled(f"{device} {self.run.id}", "dim")
        )
        line: list[Cell] = [Styled(status, summary.TONES.get(status, "bad")), " "]
        if (done := summary.share_done(view, heartbeat)) is not None:
            line += [*meter(done, 8 if self.app.size.width < WIDE else 30), f" {done:.0%} "]
        line.append(summary.progress(view, heartbeat, self.app.size.width - sum(len(text_of(cell)) for cell in line)))
        self.query_one("#progress", Lines).show([line])
        if status != self.status:
            self.status, self._drawn = status, -1
            self.refresh_bindings()

    def findings(self) -> list[Cell]:
        return [*self.parts.verdict(self.view)]

    def draw(self) -> None:
        self._drawn = self.view.version
        self.query_one("#findings", Prose).say(self.findings())
        self.chosen.width = self.tables[0].size.width
        self.tables[0].set_table(self.parts.tables[0](self.view, self.chosen))
        if self._layout_class == "compare":  # Its grid has few rows, and leaves the rest to its curves.
            self.query_one("#tables").styles.height = len(self.tables[0].table.rows) + 3
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        main, *others = self.tables
        self.chosen.row = main.current
        on_member = isinstance(main.current, PopulationRow) and not main.current.is_winner
        self.chosen.member = main.current.member.id if on_member else None
        if isinstance(main.current, Result):
            self.chosen.member = main.current.member
        for other, table in zip(others, self.parts.tables[1:], strict=True):
            other.set_table(table(self.view, self.chosen))
        self._describe_selection()
        self._sheet_pane.show(list(self.sheets.values())[self._sheet](self.view, self.chosen), self.lens)

    def _describe_selection(self) -> None:
        row, view = self.chosen.row, self.view
        is_winner = isinstance(row, PopulationRow) and row.is_winner
        member = _member_of(row)
        if (member is not None) != self.has_class("selects"):
            self.set_class(member is not None, "selects")
            self.once_laid_out(self.draw)
        if member is not None and self.has_class("roomy"):
            at = row.row if isinstance(row, Result) else view.members[member].row
            title, about = details.selection(view, member, view.best_row if is_winner else at, is_winner=is_winner)
            self._selection.describe(title, about, last_lines(self.run, member))

    def _label_sheets(self) -> None:
        self.query_one("#sheets", TabLine).set_tabs(list(self.sheets), self._sheet, Styled(_CURSOR_HINT, "dim"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "turn":
            return len(self.sheets) > 1
        if action == "member_log":
            return self.view.preset.has_own_code
        if action == "pin":
            return _member_of(self.chosen.row) is not None
        return super().check_action(action, parameters) is not False

    def action_turn(self, by: int) -> None:
        self._sheet = (self._sheet + by) % len(self.sheets)
        if isinstance(self.focused, ChartPane):
            self.minimize()
            self.tables[0].focus()
        self.query_one("#panes").set_class(self._sheet > 0, "exploring")
        self._label_sheets()
        self.once_laid_out(self.draw)

    @on(TabLine.Chosen, "#sheets")
    def _turn_to(self, event: TabLine.Chosen) -> None:
        self.action_turn(event.index - self._sheet)

    def action_pin(self) -> None:
        member, pinned = _member_of(self.tables[0].current), self.chosen.pinned
        if member is None:
            return
        if member in pinned:
            pinned.remove(member)
        else:
            pinned[:] = [*pinned, member][1 - HUES :]  # So that each keeps a hue of its own beside the chosen one.
        self.draw()

    def on_chart_pane_picked(self, event: ChartPane.Picked) -> None:
        main = self.tables[0]
        for row in main.rows:
            if _member_of(row) == event.member:
                main.point_at(main.table.identity(row))
                break
        self.on_table_pane_moved()
        if event.opened:
            self._look_at(event.member)

    def on_table_pane_moved(self) -> None:
        # The cursor moves at once; the rest follows when the keys pause.
        if self._following:
            self._following.stop()
        self._following = self.set_timer(0.15, self._follow_cursor)

    def on_table_pane_opened(self, event: TablePane.Opened) -> None:
        if isinstance(event.row, PopulationRow) and event.row.is_winner:
            self.look_closer(details.WINNER_VIEW, "member", event.row.member.id)
        elif isinstance(event.row, PopulationRow):
            self._look_at(event.row.member.id)
        elif isinstance(event.row, Result):
            self._look_at(event.row.member)
        elif isinstance(event.row, Happening):
            self.app.push_screen(Tell(*details.event_lines(self.view, event.row)))
        elif self.parts.opened:
            self.look_closer(self.parts.opened(event.row), "cell")

    def look_closer(self, parts: MethodView, layout: str, member: int | None = None) -> None:
        self.app.push_screen(DetailPage(self, parts, layout, member))

    def _look_at(self, member: int) -> None:
        self.look_closer(details.member_view(member), "member", member)

    def logged_member(self) -> int:
        """The selected one. Where the table lists none, the first that has failed, or else the winner."""
        view, member = self.view, _member_of(self.tables[0].current)
        if member is not None:
            return member
        return next((failed[0] for failed in view.errors.values()), view.best.member if view.best else 0)

    def action_member_log(self) -> None:
        self.attempt(lambda: self.app.push_screen(LogPage(self.run, self.logged_member())))


class DetailPage(LivePage):
    BINDINGS = [Binding("escape", "back", "back")]

    def __init__(self, parent: LivePage, parts: MethodView, layout: str, member: int | None) -> None:
        super().__init__(parent.run, parent.reader, parts, layout)
        self._member = member

    def logged_member(self) -> int:
        return super().logged_member() if self._member is None else self._member
