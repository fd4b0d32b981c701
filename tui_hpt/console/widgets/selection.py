"""All that is known of the selected member: its scores, values and command, and the end of its log."""

from collections.abc import Sequence

from tui_hpt.console.widgets.lines import Lines, wrapped
from tui_hpt.views.parts import Cell, Styled


class SelectionPane(Lines):
    def __init__(self, *, id: str, classes: str) -> None:
        super().__init__(id=id, classes=classes)
        self._about: Sequence[Cell] = ()
        self._log: Sequence[str] = ()

    def describe(self, title: str, about: Sequence[Cell], log: Sequence[str] = ()) -> None:
        self._about, self._log = about, log
        self.set_heading([title])
        self.redraw()

    def redraw(self) -> None:
        width, height = self.size
        lines = wrapped(self._about, width)[:height]
        if self._log and (room := height - len(lines) - 1) > 0:
            lines += [[Styled("The end of its log; L shows it all", "dim")], *wrapped(self._log[-room:], width)[-room:]]
        self.show(lines)

    def on_resize(self) -> None:
        self.redraw()
