"""Small windows that ask one thing, or tell one."""

from collections.abc import Callable, Sequence
from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input

from tui_hpt.console.widgets.fields import LineField
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.errors import Problem
from tui_hpt.views.parts import Cell, Styled


class Dialog(ModalScreen[None]):
    BINDINGS = [Binding("escape", "close", "Close")]

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()


class Tell(Dialog):
    BINDINGS = [Binding("enter,q,question_mark", "close", "Close"), Binding("j", "step(1)"), Binding("k", "step(-1)")]

    def __init__(self, title: str, paragraphs: Sequence[Cell], tone: str = "strong") -> None:
        super().__init__()
        self.paragraphs = [Styled(title, tone), *paragraphs]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as box:
            box.border_subtitle = "esc closes"
            yield Prose(most=5000)

    def on_mount(self) -> None:
        self.query_one(Prose).say(self.paragraphs)

    def action_step(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


class Ask(Dialog):
    """One line of text. If `use` raises a problem, it is shown and the text stays."""

    BINDINGS = [Binding("tab", "complete", "Complete the path", priority=True)]

    def __init__(
        self, question: str, use: Callable[[str], object], value: str = "", problem: str = "", *, is_path: bool = False
    ) -> None:
        super().__init__()
        self._is_path = is_path
        self.question, self._use, self._value, self.problem = question, use, value, problem

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_subtitle = (
                "enter accepts · tab completes · esc cancels" if self._is_path else "enter accepts · esc cancels"
            )
            yield Prose(id="question")
            yield LineField(self._value, compact=True)
            yield Prose(most=6, id="problem")

    def on_mount(self) -> None:
        self.query_one("#question", Prose).say([self.question])
        self.query_one("#problem", Prose).say([Styled(self.problem, "bad")] if self.problem else [])
        self.query_one(Input).cursor_blink = False

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if not self.is_active:
            return
        self.dismiss()
        try:
            self._use(event.value)
        except (Problem, OSError) as problem:
            self.app.push_screen(Ask(self.question, self._use, event.value, str(problem), is_path=self._is_path))

    def action_complete(self) -> None:
        if self._is_path:
            names = self.query_one(LineField).complete_path()
            self.query_one("#problem", Prose).say([Styled("  ".join(names[:100]), "dim")] if names else [])


class Choose(Dialog):
    """Options with a key each. Enter takes the first."""

    def __init__(self, question: str, options: Sequence[tuple[str, str, Callable[[], object]]]) -> None:
        super().__init__()
        self.question, self._options = question, options

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_subtitle = "esc cancels"
            yield Prose()

    def on_mount(self) -> None:
        options = [f"{key}  {label}" for key, label, _ in self._options]
        if options:
            options[0] += " (enter)"
        self.query_one(Prose).say([Styled(self.question, "strong"), "", *options])

    def on_key(self, event: events.Key) -> None:
        actions = {key: action for key, _, action in self._options} | {"enter": self._options[0][2]}
        if event.key in actions and self.is_active:
            event.stop()
            self.dismiss()
            attempt(self.app, actions[event.key])


def attempt(app: App[Any], action: Callable[[], object]) -> None:
    """Do something that the user asked for, and show what keeps it from being done."""
    try:
        action()
    except (Problem, OSError) as problem:
        app.push_screen(Tell("That did not work", [str(problem)], "bad"))
