"""The application: its tabs, its keys, and the jobs that it has started."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.filter import LineFilter, Monochrome, NoColor
from textual.markup import escape
from textual.message import Message
from textual.screen import Screen

from tui_hpt.config import library
from tui_hpt.config.library import Entry
from tui_hpt.config.preset import Preset
from tui_hpt.console.ascii import AsciiOnly
from tui_hpt.console.host import Host, Job
from tui_hpt.console.preferences import Preferences
from tui_hpt.console.screens.base import TABS
from tui_hpt.console.screens.presets import PresetsPage
from tui_hpt.console.widgets.dialogs import Choose, Tell, attempt
from tui_hpt.console.widgets.lines import Lines
from tui_hpt.editing.draft import Draft
from tui_hpt.gc_pause import uncollected
from tui_hpt.journal import runs
from tui_hpt.journal.events import Origin
from tui_hpt.journal.lock import is_live
from tui_hpt.journal.runs import Run
from tui_hpt.text import counted, plain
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
        Binding("A", "ascii", "ASCII mode on or off", show=False),
        Binding("q", "quit", "quit"),
        Binding("ctrl+c,ctrl+q", "quit", "Quit", show=False, priority=True),
    ]

    def __init__(self, host: Host, preset: Entry | None = None, run: Run | None = None) -> None:
        super().__init__()
        self.host, self.named, self.watched = host, preset, run
        self.chosen = preset or library.find(library.DEFAULT)
        """The preset that the list's cursor is on."""
        self.animation_level = "none"
        self.preferences = Preferences.load()
        self._edited: dict[Run, Draft] = {}
        """The runs that were started from the editor, which opens again if they cannot begin."""
        self._ascii_filter = AsciiOnly()

    def on_mount(self) -> None:
        self.theme = self.preferences.theme if self.preferences.theme in self.available_themes else Preferences().theme
        self.theme_changed_signal.subscribe(self, self._remember_theme)
        with uncollected():
            self.push_screen(self._page("Run" if self.watched else "Presets"))

    def _remember_theme(self, _: object) -> None:
        if self.theme != self.preferences.theme:
            self.preferences.theme = self.theme
            self.preferences.save()
            self._redraw()

    @property
    def ascii_only(self) -> bool:
        return self.preferences.ascii

    def action_ascii(self) -> None:
        self.preferences.ascii = not self.preferences.ascii
        self.preferences.save()
        self._redraw()

    def _redraw(self) -> None:
        for screen in self.screen_stack:
            for widget in screen.query("*"):
                widget.notify_style_update()
                if isinstance(widget, Lines):
                    widget.redraw()
                else:
                    widget.refresh()

    def tell(self, message: str) -> None:
        self.notify(plain(message, multiline=True), markup=False)

    def get_line_filters(self) -> Sequence[LineFilter]:
        # Under NO_COLOR, Textual's greys would turn the terminal's own colours into black on black.
        filters = [NoColor() if isinstance(one, Monochrome) else one for one in super().get_line_filters()]
        return [*filters, self._ascii_filter] if self.ascii_only else filters

    def _page(self, tab: str) -> Screen[None]:
        """Screens are imported when first shown, so that the first frame waits for none of the others."""
        if tab == "Run" and self.watched:
            from tui_hpt.console.screens.run import RunPage

            return RunPage(self.watched)
        if tab == "Devices":
            from tui_hpt.console.screens.devices import DevicesPage

            return DevicesPage()
        if tab in ("Run", "Runs"):
            from tui_hpt.console.screens.runs import RunsPage

            return RunsPage()
        return PresetsPage()

    def action_tab(self, tab: str) -> None:
        if not (type(self.screen).__dict__.get("TAB") == tab and len(self.screen_stack) == 2):
            attempt(self, lambda: self.show(self._page(tab)))

    def show(self, page: Screen[None]) -> None:
        """Put a screen in the place of all that are open."""
        while len(self.screen_stack) > 2:
            self.pop_screen()
        self.switch_screen(page)

    def attach(self, run: Run) -> None:
        before, self.watched = self.watched, run
        try:
            self.show(self._page("Run"))
        except Exception:
            self.watched = before
            raise

    def edit(self, draft: Draft, first: tuple[str, ...] = ()) -> None:
        from tui_hpt.console.screens.editor import EditorPage

        self.chosen = draft.entry
        self.push_screen(EditorPage(draft, first))

    def start(self, preset: Preset, title: str, origin: Origin | None = None, twin: Run | None = None) -> None:
        elsewhere, page = self.host.busy, self.screen
        self._follow(job := self.host.start(preset, title, origin=origin, twin=twin))
        if draft := getattr(page, "draft", None):
            self._edited = {job.run: draft}
        if elsewhere:
            self.tell("Another run has the worker thread, so this one is in the background")

    def start_draft(self, draft: Draft) -> None:
        from tui_hpt.derivation.branch import origin

        preset, parent = draft.preset(), Run(Path(draft.parent)) if draft.parent else None
        known = parent and parent.journal.exists()
        self.start(preset, draft.entry.name, origin(parent, parent.read().view, preset) if parent and known else None)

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
            if event.run in self._edited:
                self.edit(self._edited.pop(event.run))
        self.push_screen(Tell("The run cannot go on", [str(event.problem)], "bad"))

    def running(self) -> list[Cell]:
        """What is still running, for the line of tabs."""
        count = sum(map(is_live, runs.all_runs()))
        return [Styled(f"{counted(count, 'run')} still running: press 3", "good")] if count else []

    async def action_quit(self) -> None:
        if not self.host.busy or (isinstance(self.screen, Choose) and self.screen.question == _QUIT):
            return self.exit(KEEP)
        options = [
            ("k", "Keep it running in the background", lambda: self.exit(KEEP)),
            ("s", "Stop it at a checkpoint", lambda: self.exit(STOP)),
        ]
        self.push_screen(Choose(_QUIT, options))
        return None

    def _acts(self, screen: Screen[Any]) -> dict[str, tuple[list[str], Any]]:
        """What can be done now, with its keys and a call that does it. Both the help and the palette list these."""
        acts: dict[str, tuple[list[str], Any]] = {}
        bindings = sorted(screen.active_bindings.values(), key=lambda one: not one.binding.show)
        for node, binding, enabled, _ in sorted(bindings, key=lambda one: one.node is not screen):
            if enabled and (words := binding.tooltip or binding.description) and binding.action != "screen.copy_text":
                act = partial(self.run_action, binding.action, node)
                acts.setdefault(words[0].upper() + words[1:], ([], act))[0].append(self.get_key_display(binding))
        return acts

    def action_help(self) -> None:
        acts = self._acts(self.screen)
        lines = [f"{' '.join(dict.fromkeys(keys)):>12}  {what}" for what, (keys, _) in acts.items()]
        self.push_screen(Tell("Keys that work here", lines))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        yield SystemCommand(
            "Theme", "Choose the colours; ansi-dark and ansi-light use your terminal's", self.search_themes
        )
        for what, (keys, act) in self._acts(screen).items():
            if "palette" not in what.lower():
                yield SystemCommand(what, "Key: " + escape(keys[0]), act)


_QUIT = "A run is live. What should become of it?"
