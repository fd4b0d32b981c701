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
_COUNTS_EPOCHS = re.compile(r"^\W*epochs?\W*$|epochs?/s|s/epoch", re.IGNORECASE)


class Line(NamedTuple):
    text: str
    """What is to be searched for scores."""
    shown: str
    is_bar: bool = False


class Screen:
    """One of a script's two streams."""

    def __init__(self) -> None:
        self._unfinished = b""
        """Since the last line feed or carriage return."""
        self._drawn = ""
        """What the line showed before its last carriage return."""
        self._epoch_bar: tuple[str, Line] | None = None
        """The count and the latest drawing of a bar that counts epochs."""

    def feed(self, printed: bytes, wanted: re.Pattern[bytes] | None = None) -> Iterator[Line]:
        """Output in which `wanted` does not occur is passed over at little cost."""
        printed = self._unfinished + printed
        end = max(printed.rfind(b"\n"), printed.rfind(b"\r")) + 1
        self._unfinished = printed[end:][-LONGEST_LINE:]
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
        text = _ESCAPES.sub("", piece).replace("\b", "").strip()
        if bar := _BAR.match(text) if " [" in text else None:
            yield from self._draw_bar(bar)
            text = text[bar.end() :].strip()  # A line that was printed right behind it.
        self._drawn = text or self._drawn
        if piece.endswith("\n") and self._drawn:
            yield Line(self._drawn, self._drawn)
            self._drawn = ""

    def _draw_bar(self, bar: re.Match[str]) -> Iterator[Line]:
        """A bar over minibatches counts when it is full, and one over epochs whenever it has moved on."""
        self._drawn, line = "", Line(f"{bar['title']} | {bar['values'] or ''}", bar[0], is_bar=True)
        if _COUNTS_EPOCHS.search(bar["title"]) or _COUNTS_EPOCHS.search(bar[0]):
            if self._epoch_bar and self._epoch_bar[0] != (bar["done"] or bar["count"]):
                yield self._epoch_bar[1]
            self._epoch_bar = bar["done"] or bar["count"], line
        elif bar["done"] and bar["done"] == bar["total"]:
            yield line
