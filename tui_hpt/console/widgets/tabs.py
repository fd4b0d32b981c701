"""A line of tabs, which the mouse can choose from."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual import events
from textual.message import Message

from tui_hpt.console.widgets.lines import Lines
from tui_hpt.views.parts import Cell, Styled


class TabLine(Lines):
    class Chosen(Message):
        def __init__(self, line: "TabLine", index: int) -> None:
            super().__init__()
            self.line, self.index = line, index

        @property
        def control(self) -> "TabLine":
            return self.line

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._labels: Sequence[str] = ()

    def set_tabs(self, labels: Sequence[str], active: int | None, *caption: Cell) -> None:
        self._labels = labels
        tabs = [
            Styled(f"[{label}]", "accent") if at == active else Styled(f" {label} ", "dim")
            for at, label in enumerate(labels)
        ]
        self.show([[*tabs, "  ", *caption]])

    def on_click(self, event: events.Click) -> None:
        end = 0
        for index, label in enumerate(self._labels):
            end += cell_len(label) + 2
            if event.x < end:
                self.post_message(self.Chosen(self, index))
                return
