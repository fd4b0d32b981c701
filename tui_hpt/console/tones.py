"""What each tone of a view looks like. A member keeps its colour in tables, charts and events."""

from functools import cache

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter

# The terminal's own colours, so that they suit its background and need no more than sixteen.
_DARK = (14, 11, 13, 10, 12, 9, 6, 3, 5, 2)
_LIGHT = (4, 1, 5, 2, 6, 3)
_WORDS = {
    "plain": "none",
    "dim": "dim",
    "strong": "bold",
    "good": "green",
    "bad": "bold red",
    "shade0": "bold green",
    "shade1": "cyan",
    "shade2": "yellow",
    "shade3": "dim",
}


@cache
def style(tone: str | int, dark: bool = True) -> Style:
    if isinstance(tone, str):
        return Style.parse(_WORDS[tone])
    palette = _DARK if dark else _LIGHT
    return Style.parse(f"color({palette[tone % len(palette)]})")


_ASCII = (
    dict.fromkeys(range(0x2500, 0x2580), "+")
    | dict.fromkeys(range(0x2580, 0x25A0), "#")
    | dict.fromkeys(range(0x2801, 0x2900), ".")
    | dict.fromkeys(map(ord, "─╌▁▔−"), "-")
    | dict.fromkeys(map(ord, "│┃▏▕▎▊▌▐┊"), "|")
    | str.maketrans("━═·•…→←↑↓▲▼▶×±≤⏎⭘❯⠀", "==.*~><^v^v>x~<<o> ")
)


class AsciiOnly(LineFilter):
    """Swap our lines, arrows and dots for ASCII, cell for cell. Letters in users' own text stay."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.replace("🔎", "/ ").translate(_ASCII), look, control) for text, look, control in segments]
