"""Tables and charts of one run, live or finished, that follow its journal."""

import time

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.timer import Timer

from tui_hpt.console.screens.charted import ChartedPage
from tui_hpt.console.screens.dialogs import Tell
from tui_hpt.console.widgets.chart import ChartPane
from tui_hpt.console.widgets.lines import Lines, Prose
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal import weights
from tui_hpt.journal.claim import is_live, read_pulse
from tui_hpt.journal.log import Reader
from tui_hpt.journal.members import Result
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import Happening, RunView
from tui_hpt.views import details, summary
from tui_hpt.views.members import Standing
from tui_hpt.views.parts import Cell, MethodView, Styled, meter

TICK = 0.25
DRAWING_SHARE = 0.03
"""Of the clock. Drawing holds the interpreter's lock, and training in this process waits meanwhile."""


class LivePage(ChartedPage):
    TAB = "Run"
    BINDINGS = [Binding("h", "cycle('param')", "Next hyperparameter", show=False)]

    def __init__(self, run: Run, reader: Reader, parts: MethodView, layout: str) -> None:
        """`layout` is a class for the style sheet."""
        super().__init__()
        self.run, self.reader, self.parts, self._layout_class = run, reader, parts, layout
        self.live, self.status = True, ""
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
                yield from (TablePane(id=f"table-{at}", classes="pane") for at in range(len(self.parts.tables)))
            with Container(id="charts"):
                yield from (ChartPane(classes="pane") for _ in self.parts.charts)

    def on_mount(self) -> None:
        self.tables, self.charts = list(self.query(TablePane)), list(self.query(ChartPane))
        self.set_interval(TICK, self.tick)
        self.tick()

    @property
    def is_short(self) -> bool:
        return self.app.size.height < 36

    def on_resize(self) -> None:
        self.query_one("#findings", Prose).most = 3 if self.is_short else 8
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
        pulse = read_pulse(self.run) if self.live else None
        view.set_silent(pulse.silent if pulse else {})
        device = f" on {view.started.device}" if view.started else ""
        self.set_caption(
            Styled(view.created.name or view.created.title, "strong"), Styled(f"{device} {self.run.id}", "dim")
        )
        line: list[Cell] = [Styled(status, summary.TONES.get(status, "bad")), " ", summary.progress(view, pulse)]
        if pulse and pulse.planned and not pulse.doing:
            line += [" ", *meter(pulse.member_steps / pulse.planned, 10)]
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
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        main, *others = self.tables
        self.chosen.row = main.current
        on_member = isinstance(main.current, Standing) and not main.current.is_winner
        self.chosen.member = main.current.member.id if on_member else None
        if isinstance(main.current, Result):
            self.chosen.member = main.current.member
        for other, table in zip(others, self.parts.tables[1:], strict=True):
            other.set_table(table(self.view, self.chosen))
            other.fit(only_if_empty=True)
        for pane, chart in zip(self.charts, self.parts.charts, strict=True):
            if pane.size and self.maximized in (None, pane):  # A pane without a size is drawn once it has one.
                pane.set_chart(chart(self.view, self.chosen), self.lens)

    def on_table_pane_moved(self) -> None:
        # The cursor moves at once; the rest follows when the keys pause.
        if self._following:
            self._following.stop()
        self._following = self.set_timer(0.15, self._follow_cursor)

    def on_table_pane_opened(self, event: TablePane.Opened) -> None:
        if isinstance(event.row, Standing) and event.row.is_winner:
            self.look_closer(details.WINNER_VIEW, "member")
        elif isinstance(event.row, Standing):
            self.look_closer(details.member_view(event.row.member.id), "member")
        elif isinstance(event.row, Result):
            self.look_closer(details.member_view(event.row.member), "member")
        elif isinstance(event.row, Happening):
            self.app.push_screen(Tell(*details.event_lines(self.view, event.row)))

    def look_closer(self, parts: MethodView, layout: str) -> None:
        self.app.push_screen(DetailPage(self.run, self.reader, parts, layout))


class DetailPage(LivePage):
    BINDINGS = [Binding("escape", "back", "back")]
