"""A dialog with a field for each of several values."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Input

from tui_hpt.console.widgets.dialogs import Dialog
from tui_hpt.console.widgets.fields import LineField
from tui_hpt.console.widgets.lines import Lines, Prose
from tui_hpt.errors import Problem
from tui_hpt.views.parts import Styled

_LONGEST_NAME = 24


class Blank(NamedTuple):
    name: str
    value: str = ""
    unset: str = ""
    """What it means to leave it empty."""
    help: str = ""


class Fill(Dialog):
    """`use` gets the values in their order. If it raises a problem, that is shown and they stay."""

    BINDINGS = [
        Binding("down,tab", "app.focus_next", "Next field", priority=True),
        Binding("up,shift+tab", "app.focus_previous", "Previous field", priority=True),
    ]

    def __init__(
        self, title: str, blanks: Sequence[Blank], use: Callable[[list[str]], object], problem: str = ""
    ) -> None:
        super().__init__()
        self.question, self._blanks, self._use, self.problem = title, blanks, use, problem

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_subtitle = "↑↓ move · enter accepts all · esc cancels"
            yield Prose(id="question")
            with VerticalScroll(id="blanks", can_focus=False):
                for blank in self._blanks:
                    with Horizontal(classes="blank"):
                        yield Lines(classes="name")
                        yield LineField(blank.value, placeholder=blank.unset, compact=True)
            yield Prose(most=2, id="about")
            yield Prose(most=4, id="problem")

    def on_mount(self) -> None:
        self.query_one("#question", Prose).say([Styled(self.question, "strong")])
        self.query_one("#problem", Prose).say([Styled(self.problem, "bad")] if self.problem else [])
        width = min(_LONGEST_NAME, max(len(blank.name) for blank in self._blanks)) + 2
        for blank, name, field in zip(self._blanks, self.query(".name").results(Lines), self.query(Input), strict=True):
            name.styles.width, field.cursor_blink = width, False
            name.show([[Styled(blank.name[:_LONGEST_NAME], "accent")]])

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for blank, field in zip(self._blanks, self.query(Input), strict=True):
            if field is event.widget:
                self.query_one("#about", Prose).say([Styled(blank.help or " ", "dim")])

    def on_input_submitted(self) -> None:
        if not self.is_active:
            return
        values = [field.value.strip() for field in self.query(Input)]
        self.dismiss()
        try:
            self._use(values)
        except (Problem, OSError) as problem:
            again = [blank._replace(value=value) for blank, value in zip(self._blanks, values, strict=True)]
            self.app.push_screen(Fill(self.question, again, self._use, str(problem)))
