"""A widget of ready-made lines. Only those that change are sent to the terminal."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tui_hpt.text import plain
from tui_hpt.views import styles
from tui_hpt.views.parts import Cell, Styled

Line = Sequence[Cell]
_BLOCKS = re.compile("[▀-▓]")


class Lines(Widget):
    """Users' text is never parsed as markup here, and its control characters are spelled out."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._strips: list[Strip] = []
        self._lines: list[Line | Strip] = []
        self._heading: Content | None = None

    def strip(self, line: Line, extra: Style | None = None) -> Strip:
        """`extra` ends a cell before any bars or shades, which would show their opposite in reverse video."""
        dark = self.app.current_theme.dark
        parts = [cell if isinstance(cell, Styled) else Styled(cell, "plain") for cell in line]
        end = next((at - 1 for at, part in enumerate(parts) if extra and _BLOCKS.search(part.text)), len(parts))
        looks = (styles.style(tone, dark) + (extra if at < end else None) for at, (_, tone) in enumerate(parts))
        return Strip([Segment(plain(part.text), look) for part, look in zip(parts, looks, strict=True)]).simplify()

    def show(self, lines: Iterable[Line | Strip]) -> None:
        self._lines = list(lines)
        strips = [line if isinstance(line, Strip) else self.strip(line) for line in self._lines]
        old, self._strips = self._strips, strips
        for y in range(max(len(old), len(strips))):
            if old[y : y + 1] != strips[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))

    def set_heading(self, line: Line) -> None:
        heading = Content.from_rich_text(Text.assemble(*((part.text, part.style or "") for part in self.strip(line))))
        if heading != self._heading:
            self.border_title = self._heading = heading

    def render_line(self, y: int) -> Strip:
        strip = self._strips[y] if y < len(self._strips) else Strip([])
        return strip.apply_style(self.rich_style).crop_extend(0, self.size.width, self.rich_style)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.refresh()

    def redraw(self) -> None:
        """The theme or the ASCII mode has changed."""
        self.show(self._lines)

    @property
    def text(self) -> str:
        return "\n".join(strip.text for strip in self._strips)


class Prose(Lines):
    """Sentences, wrapped to the width. It is as high as they are, up to `most` lines."""

    def __init__(self, *, most: int = 100, id: str | None = None) -> None:
        super().__init__(id=id)
        self.most = most
        self._paragraphs: Sequence[Cell] = ()

    def say(self, paragraphs: Sequence[Cell]) -> None:
        self._paragraphs = paragraphs
        lines = wrapped(paragraphs, self.size.width or self.app.size.width)
        if len(lines) > self.most:
            last = lines[self.most - 1][0]
            lines[self.most - 1 :] = [[Styled(last.text[: max(1, self.size.width - 2)] + " …", last.tone)]]
        self.show(lines)
        height = len(lines) + self.styles.gutter.height if lines else 0
        if self.styles.height is None or self.styles.height.cells != height:
            self.styles.height = height

    def on_resize(self) -> None:
        self.say(self._paragraphs)


def wrapped(paragraphs: Sequence[Cell], width: int) -> list[list[Styled]]:
    parts = (cell if isinstance(cell, Styled) else Styled(cell, "plain") for cell in paragraphs)
    return [
        [Styled(piece, tone)]
        for text, tone in parts
        for line in text.split("\n")
        for piece in textwrap.wrap(plain(line), max(1, width), break_on_hyphens=False) or [""]
    ]
