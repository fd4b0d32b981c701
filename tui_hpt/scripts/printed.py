"""What a script prints, as a terminal would show it: finished lines, and progress bars that have come to their end."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_LINE = 20_000
"""Bytes. Of a longer line only the end is read."""
_ESCAPES = re.compile(r"\x1b(\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")
_BAR = re.compile(
    r"(?P<title>.*?)(?:\d+%\|[^|]*\|\s*(?P<done>[\d.]+\w?)/(?P<total>[\d.]+\w?)|\b(?P<count>\d+)(?P<unit>[a-z]+))"
    r" \[\d[\d:]*(?:<[\d:?]*)?,[^,\]]*(?:,(?P<values>.*))?\]"
)
"""As tqdm draws it."""
_RICH_BAR = re.compile(
    r"(?P<title>[^━╸╺]*)[━╸╺]+ +(?:(?P<done>\d+)/(?P<total>\d+)|(?P<percent>\d+)%)(?P<values>(?: .*)?)"
)
"""As rich draws it, which Lightning uses where it is installed. Keras has the count before the bar."""
_RICH_STROKE = "━"
_WRAPPED = " " * 20
"""So begins a further line of rich's bar, with the values that did not fit."""
_TABLE_ROW = re.compile(r"[|│] *([^|│\s][^|│]{0,200})[|│] *([^|│\s]+) *[|│]")
"""With a name and a value, as in the results of Lightning's `test`."""
_COUNTS_EPOCHS = re.compile(r"^\W*epochs?\W*$|epochs?/s|s/epoch", re.IGNORECASE)


class Line(NamedTuple):
    text: str
    """What is to be searched for scores."""
    shown: str
    is_bar: bool = False


class Bar(NamedTuple):
    """One drawing of a progress bar."""

    title: str
    values: str
    shown: str
    done: str
    is_full: bool


class Screen:
    """One of a script's two streams."""

    def __init__(self) -> None:
        self._unfinished = b""
        """Since the last line feed or carriage return."""
        self._drawn = ""
        """What the line showed before its last carriage return."""
        self._epoch_bar: tuple[str, Line] | None = None
        """The count and the latest drawing of a bar that counts epochs."""
        self._rich_bar: Bar | None = None
        """The one that the last line belonged to."""

    def feed(self, printed: bytes, wanted: re.Pattern[bytes] | None = None) -> Iterator[Line]:
        """Output in which `wanted` does not occur is passed over at little cost."""
        printed = self._unfinished + printed
        end = max(printed.rfind(b"\n"), printed.rfind(b"\r")) + 1
        self._unfinished = printed[end:][-LONGEST_LINE:]
        if self._rich_bar or _RICH_STROKE.encode() in printed:
            wanted = None  # The line that has a bar's values may be another than the one that shows it to be a bar.
        if wanted and not self._drawn and not wanted.search(printed, 0, end):
            return
        for piece in printed[:end].splitlines(keepends=True):
            if piece.strip() and wanted and not wanted.search(piece):
                self._drawn = ""
            else:
                yield from self._draw(piece[-LONGEST_LINE:].decode(errors="replace"))

    def close(self) -> Iterator[Line]:
        yield from self.feed(b"\n")
        if self._epoch_bar:
            yield self._epoch_bar[1]

    def _draw(self, piece: str) -> Iterator[Line]:
        indented = without_escapes(piece)
        text = indented.strip()
        if self._rich_bar and text and indented.startswith(_WRAPPED):
            self._rich_bar = self._rich_bar._replace(values=f"{self._rich_bar.values} {text}", shown=text)
        elif text:
            self._rich_bar = _rich_bar(text)
        if self._rich_bar and text:
            yield from self._draw_bar(self._rich_bar)
            return
        if bar := _tqdm_bar(text):
            yield from self._draw_bar(bar)
            text = text.removeprefix(bar.shown).strip()  # A line that was printed right behind it.
        self._drawn = text or self._drawn
        if piece.endswith("\n") and self._drawn:
            row = _TABLE_ROW.fullmatch(self._drawn)
            yield Line(f"{row[1].strip()}: {row[2]}" if row else self._drawn, self._drawn)
            self._drawn = ""

    def _draw_bar(self, bar: Bar) -> Iterator[Line]:
        """A bar over minibatches counts when it is full, and one over epochs whenever it has moved on."""
        self._drawn, line = "", Line(f"{bar.title} | {bar.values}", bar.shown, is_bar=True)
        if _COUNTS_EPOCHS.search(bar.title) or _COUNTS_EPOCHS.search(bar.shown):
            if self._epoch_bar and self._epoch_bar[0] != bar.done:
                yield self._epoch_bar[1]
            self._epoch_bar = bar.done, line
        elif bar.is_full:
            yield line


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text).replace("\b", "")


def _tqdm_bar(text: str) -> Bar | None:
    if " [" not in text or not (found := _BAR.match(text)):
        return None
    is_full = bool(found["done"]) and found["done"] == found["total"]
    return Bar(found["title"], found["values"] or "", found[0], found["done"] or found["count"], is_full)


def _rich_bar(text: str) -> Bar | None:
    if _RICH_STROKE not in text or not (found := _RICH_BAR.fullmatch(text)):
        return None
    is_full = found["percent"] == "100" if found["percent"] else found["done"] == found["total"]
    return Bar(found["title"], found["values"], text, found["done"] or found["percent"], is_full)
