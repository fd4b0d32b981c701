"""One run, live or finished, followed through its journal."""

import time
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from tui_hpt.console.screens.base import Page
from tui_hpt.console.screens.dialogs import Ask, Tell
from tui_hpt.console.widgets.chart import ChartPane
from tui_hpt.console.widgets.lines import Lines, Prose
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal import commands
from tui_hpt.journal.claim import is_live, read_pulse
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.views import summary
from tui_hpt.views.axes import Lens
from tui_hpt.views.members import Standing
from tui_hpt.views.parts import Cell, Focus, Styled, method_view

TICK = 0.25
DRAWING_SHARE = 0.03
"""Of the clock. Drawing holds the interpreter's lock, and training in this process waits meanwhile."""
BAR = 10


class RunPage(Page):
    TAB = "Run"
    BINDINGS = [
        Binding("p", "command('pause')", "pause"),
        Binding("p", "command('continue')", "continue"),
        Binding("s", "command('stop')", "stop"),
        Binding("r", "resume", "resume"),
        Binding("z", "enlarge", "enlarge"),
        Binding("escape", "back", "back", show=False),
        Binding("v", "cycle('statistic')", "statistic"),
        Binding("m", "cycle('metric')", "Next metric", show=False),
        Binding("h", "cycle('param')", "Next hyperparameter", show=False),
        Binding("l", "log", "Log or linear axis", show=False),
        Binding("w", "smooth", "Smooth the curves", show=False),
        Binding("plus,equals_sign", "zoom(1)", "Zoom in on the latest steps", show=False),
        Binding("minus", "zoom(-1)", "Zoom out", show=False),
        Binding("n", "notes", "Notes: how the data was read, and more", show=False),
    ]

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self.live = is_live(run)
        self.reader = run.read()
        self.parts = method_view(self.view)
        self.chosen, self.lens = Focus(), Lens()
        self.status = ""
        self._drawn = -1
        self._due = self._spent = 0.0

    @property
    def view(self) -> RunView:
        return self.reader.view

    def body(self) -> ComposeResult:
        yield Lines(id="progress")
        yield Prose(most=3, id="findings")
        layout = f"tables-{len(self.parts.tables)} charts-{len(self.parts.charts)} {self.view.preset.method.name}"
        with Container(id="panes", classes=f"body {layout}"):
            with Container(id="tables"):
                yield from (TablePane(id=f"table-{at}", classes="pane") for at in range(len(self.parts.tables)))
            with Container(id="charts"):
                yield from (ChartPane(classes="pane") for _ in self.parts.charts)

    def on_mount(self) -> None:
        self._tables, self._charts = list(self.query(TablePane)), list(self.query(ChartPane))
        self.set_interval(TICK, self.tick)
        self.tick()

    def on_resize(self) -> None:
        self.query_one("#findings", Prose).most = 3 if self.app.size.height < 36 else 8
        self.call_after_refresh(self.draw)

    def on_screen_resume(self) -> None:
        self._due = 0
        self.tick()

    def tick(self) -> None:
        if not self.is_current:
            return
        self.live = is_live(self.run)
        status = summary.status(self.view, live=self.live)
        due = time.monotonic() >= self._due
        if not due and self.live and status == self.status:
            return
        try:
            self.reader.catch_up()
        except OSError:  # The run has been deleted.
            return
        self._draw_status()
        if self.view.version != self._drawn:
            self.draw()
        # The cost is all that this thread has done since last time, painting included.
        spent, self._spent = time.thread_time() - self._spent, time.thread_time()
        self._due = time.monotonic() + min(2.0, spent / DRAWING_SHARE)

    def _draw_status(self) -> None:
        view, status = self.view, summary.status(self.view, live=self.live)
        pulse = read_pulse(self.run) if self.live else None
        name = view.created.name or view.created.title
        device = f" on {view.started.device}" if view.started else ""
        self.set_caption(Styled(name, "strong"), Styled(f" {self.run.id}{device}", "dim"))
        line: list[Cell] = [Styled(status, summary.TONES.get(status, "bad")), " ", summary.progress(view, pulse)]
        if pulse and pulse.planned and not pulse.doing:
            filled = min(BAR, BAR * pulse.member_steps // pulse.planned)
            line += [" ", Styled("━" * filled, "good"), Styled("─" * (BAR - filled), "dim")]
        self.query_one("#progress", Lines).show([line])
        if status != self.status:
            self.status, self._drawn = status, -1
            self.refresh_bindings()

    def draw(self) -> None:
        view = self.view
        self._drawn = view.version
        self.query_one("#findings", Prose).say(self._findings())
        for pane, table in zip(self._tables, self.parts.tables, strict=True):
            pane.set_table(table(view, self.chosen))
        self.draw_charts()

    def draw_charts(self) -> None:
        main = self._tables[0]
        self.chosen.row = (
            main.table.rows.index(main.current) if main.rows and main.rows is not main.table.rows else main.cursor
        )
        self.chosen.member = main.current.member.id if isinstance(main.current, Standing) else None
        for pane, chart in zip(self._charts, self.parts.charts, strict=True):
            if self.maximized in (None, pane):
                pane.set_chart(chart(self.view, self.chosen), self.lens)

    def _findings(self) -> list[Cell]:
        view = self.view
        if self.live:
            return [*self.parts.verdict(view)] or [
                Styled(note, "dim") for note in summary.notes(view) if not len(view.history)
            ]
        if self.status == "finished":
            return [*summary.findings(view)]
        ending = summary.ending(view) or "The run's process has gone"
        return [Styled(f"{ending}. Press r to resume", summary.TONES.get(self.status, "bad")), *summary.findings(view)]

    def on_table_pane_moved(self) -> None:
        # The cursor moves at once; the charts follow when the keys pause.
        if timer := getattr(self, "_following", None):
            timer.stop()
        self._following = self.set_timer(0.12, self.draw_charts)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match (action, *parameters):
            case ("command", "pause"):
                return self.status == "running"
            case ("command", "continue"):
                return self.status == "paused"
            case ("command", _):
                return self.live
            case ("resume",):
                return not self.live
            case ("cycle", "statistic"):
                return self.view.preset.method.name == "compare"
        return True

    def action_command(self, action: commands.Action) -> None:
        self.attempt(lambda: commands.send(self.run, action))
        self._due = 0
        self.set_timer(2 * TICK, self.on_screen_resume)

    def action_resume(self) -> None:
        if self.status != "finished":
            return self.attempt(lambda: self.shell.resume(self.run))
        train = self.view.preset.train
        more = (
            f"train.epochs={2 * train.epochs:g}"
            if train.epochs
            else f"train.steps={2 * (train.steps or self.view.step)}"
        )
        question = "Extend the run: a new train.steps, train.epochs, train.patience or train.max_time"
        self.app.push_screen(Ask(question, lambda text: self.shell.resume(self.run, text.split()), more))
        return None

    def action_enlarge(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)
        self.call_after_refresh(self.draw)

    def action_back(self) -> None:
        self.action_enlarge() if self.maximized else self.shell.action_tab("Runs")

    def action_cycle(self, what: str) -> None:
        setattr(self.chosen, what, getattr(self.chosen, what) + 1)
        self.draw()

    def action_log(self) -> None:
        self._look(replace(self.lens, flip_log=not self.lens.flip_log))

    def action_smooth(self) -> None:
        self._look(replace(self.lens, smoothing=self.lens.smoothing + 1))

    def action_zoom(self, by: int) -> None:
        self._look(replace(self.lens, zoom=min(12, max(0, self.lens.zoom + by))))

    def _look(self, lens: Lens) -> None:
        self.lens = lens
        self.draw_charts()

    def action_notes(self) -> None:
        view = self.view
        lines = [
            *summary.notes(view),
            summary.ending(view) or "",
            *summary.findings(view),
            f"Folder: {self.run.folder}",
        ]
        self.app.push_screen(Tell(f"Run {self.run.id}", [line for line in lines if line]))
