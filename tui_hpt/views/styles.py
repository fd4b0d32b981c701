"""What each tone of a view looks like on a terminal. A member keeps its colour in tables, charts and events."""

from functools import cache

from rich.style import Style

# The terminal's own colours, so that they suit its background and need no more than sixteen.
_DARK = (14, 11, 13, 10, 12, 9, 6, 3, 5, 2, 12, 9)
_LIGHT = (4, 1, 5, 2, 6, 3)
_WORDS = {
    "plain": "none",
    "dim": "dim",
    "strong": "bold",
    "accent": "bold cyan",
    "winner": "bold green",
    "good": "green",
    "bad": "bold red",
    "band": "color(8)",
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
