"""The console for terminals without box or braille glyphs."""

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_ASCII = (
    dict.fromkeys(range(0x2500, 0x2580), "+")
    | dict.fromkeys(range(0x2580, 0x25A0), "#")
    | dict.fromkeys(range(0x2801, 0x2900), ".")
    | {ord("░"): ":"}
    | dict.fromkeys(map(ord, "─╌▁▔−"), "-")
    | dict.fromkeys(map(ord, "│┃▏▕▎▊▌▐┊"), "|")
    | str.maketrans("━═·•…→←↑↓▲▼▶×±≤⏎⭘❯⠀–", "==.*~><^v^v>x~<<o> -")
)


class AsciiOnly(LineFilter):
    """Swap our lines, arrows and dots for ASCII, cell for cell. Letters in users' own text stay."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.replace("🔎", "/ ").translate(_ASCII), look, control) for text, look, control in segments]
