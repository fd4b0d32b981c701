"""The application: its tabs, its keys, and the jobs that it has started."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from textual.app import App
from textual.binding import Binding
from textual.filter import LineFilter
from textual.message import Message
from textual.screen import Screen

from tui_hpt.config.library import Entry
from tui_hpt.config.preset import Preset
from tui_hpt.console.host import Host, Job
from tui_hpt.console.screens.base import TABS
from tui_hpt.console.screens.dialogs import Choose, Tell, attempt
from tui_hpt.console.screens.presets import PresetsPage
from tui_hpt.console.tones import AsciiOnly
from tui_hpt.journal import runs
from tui_hpt.journal.claim import is_live
from tui_hpt.journal.runs import Run
from tui_hpt.text import counted
from tui_hpt.views.parts import Cell, Styled

KEEP, STOP = "keep", "stop"
"""What `run()` returns: the fate of the worker thread's run."""


class JobFailed(Message):
    def __init__(self, run: Run, problem: BaseException) -> None:
        super().__init__()
        self.run, self.problem = run, problem


class Console(App[str]):
    TITLE = "hpt-tui"
    CSS_PATH = "console.tcss"
    BINDINGS = [
        *(Binding(str(key), f"tab('{name}')", f"Go to {name}", show=False) for key, name in enumerate(TABS, 1)),
        Binding("question_mark", "help", "help"),
        Binding("q", "quit", "quit"),
        Binding("ctrl+c", "quit", "Quit", show=False, priority=True),
    ]

    def __init__(self, host: Host, preset: Entry | None = None, run: Run | None = None) -> None:
        super().__init__()
        self.host, self._preset, self.watched = host, preset, run
        self.animation_level = "none"
        self.ascii_only = False
        self._ascii_filter = AsciiOnly()

    def on_mount(self) -> None:
        self.theme = "ansi-dark"
        self.push_screen(self._page("Run" if self.watched else "Presets"))

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *[self._ascii_filter] * self.ascii_only]

    def _page(self, tab: str) -> Screen[None]:
        """Screens are imported when first shown, so that the first frame waits for none of the others."""
        if tab == "Run" and self.watched:
            from tui_hpt.console.screens.run import RunPage

            return RunPage(self.watched)
        if tab in ("Run", "Runs"):
            from tui_hpt.console.screens.runs import RunsPage

            return RunsPage()
        return PresetsPage(self._preset)

    def action_tab(self, tab: str) -> None:
        if not (type(self.screen).__dict__.get("TAB") == tab and len(self.screen_stack) == 2):
            attempt(self, lambda: self.show(self._page(tab)))

    def show(self, page: Screen[None]) -> None:
        """Put a screen in the place of all that are open."""
        while len(self.screen_stack) > 2:
            self.pop_screen()
        if isinstance(self.screen, PresetsPage):
            self._preset = self.screen.table.current or self._preset
        self.switch_screen(page)

    def attach(self, run: Run) -> None:
        before, self.watched = self.watched, run
        try:
            self.show(self._page("Run"))
        except Exception:
            self.watched = before
            raise

    def start(self, preset: Preset, title: str) -> None:
        self._follow(self.host.start(preset, title))

    def resume(self, run: Run, assignments: Iterable[str] = ()) -> None:
        self._follow(self.host.resume(run, assignments))

    def _follow(self, job: Job) -> None:
        def report(ended: Future[None]) -> None:
            if (problem := ended.exception()) and self.is_running:
                self.post_message(JobFailed(job.run, problem))

        job.ended.add_done_callback(report)
        if job.run.journal.exists():
            self.attach(job.run)

    def on_job_failed(self, event: JobFailed) -> None:
        if self.watched == event.run and not event.run.journal.exists():
            self.watched = None
            self.show(self._page("Presets"))
        self.push_screen(Tell("The run cannot go on", [str(event.problem)], "bad"))

    def running(self) -> list[Cell]:
        """What is still running, for the line of tabs."""
        count = sum(map(is_live, runs.all_runs()))
        return [Styled(f"{counted(count, 'run')} still running: press 3", "good")] * bool(count)

    async def action_quit(self) -> None:
        if not self.host.busy or (isinstance(self.screen, Choose) and self.screen.question == _QUIT):
            return self.exit(KEEP)
        options = [
            ("k", "Keep it running in the background", lambda: self.exit(KEEP)),
            ("s", "Stop it at a checkpoint", lambda: self.exit(STOP)),
        ]
        self.push_screen(Choose(_QUIT, options))
        return None

    def action_help(self) -> None:
        keys: dict[str, list[str]] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if enabled and binding.description:
                keys.setdefault(binding.description[0].upper() + binding.description[1:], []).append(
                    self.get_key_display(binding)
                )
        lines = [f"{' '.join(dict.fromkeys(shown)):>12}  {what}" for what, shown in keys.items()]
        self.push_screen(Tell("Keys that work here", lines))


_QUIT = "A run is live. What should become of it?"
