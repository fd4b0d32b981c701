"""What the main screens share: the line of tabs, the footer, and an honest word when the terminal is too small."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer

from tui_hpt.console.shell import Shell
from tui_hpt.console.widgets.dialogs import attempt
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.console.widgets.tabs import TabLine
from tui_hpt.views.parts import Cell

TABS = ("Presets", "Run", "Runs", "Devices")
MINIMUM = (80, 24)
ROOMY = (110, 32)
"""From here on, the selection has a pane of its own."""
WIDE = 130


class Page(Screen[None]):
    TAB = ""
    BINDINGS = [
        Binding("tab", "app.focus_next", "Next pane", show=False),
        Binding("shift+tab", "app.focus_previous", "Previous pane", show=False),
    ]

    @property
    def shell(self) -> Shell:
        return cast("Shell", self.app)

    def body(self) -> ComposeResult:
        """Yield the page's own widgets, which go below the line of tabs."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield TabLine(id="tabs")
        yield from self.body()
        yield Prose(id="small")
        yield Footer(compact=True, show_command_palette=False)

    def attempt(self, action: Callable[[], object]) -> None:
        attempt(self.app, action)

    def once_laid_out(self, draw: Callable[[], None]) -> None:
        """Textual makes such a call after the next refresh of any screen, when this one may be gone."""
        self.call_after_refresh(lambda: draw() if self in self.app.screen_stack else None)

    def set_caption(self, *caption: Cell) -> None:
        labels = [f"{key} {name}" for key, name in enumerate(TABS, 1)]
        self.query_one("#tabs", TabLine).set_tabs(labels, TABS.index(self.TAB) if self.TAB in TABS else None, *caption)

    @on(TabLine.Chosen, "#tabs")
    def _go_to_tab(self, event: TabLine.Chosen) -> None:
        self.shell.action_tab(TABS[event.index])

    def on_resize(self) -> None:
        width, height = self.app.size
        self.set_class(width >= WIDE, "wide")
        self.set_class(width >= ROOMY[0] and height >= ROOMY[1], "roomy")
        self.set_class(width < MINIMUM[0] or height < MINIMUM[1], "cramped")
        needs = f"hpt-tui needs {MINIMUM[0]}×{MINIMUM[1]}, and this terminal is {width}×{height}. Runs carry on."
        self.query_one("#small", Prose).say([needs])
