"""The journal file: appending events, and reading them as they come."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import msgspec

from tui_hpt.errors import InputError
from tui_hpt.files import patiently
from tui_hpt.gc_pause import uncollected
from tui_hpt.journal.events import FORMAT, AnyEvent, Created, Event, Rewind

if TYPE_CHECKING:
    from tui_hpt.journal.view import RunView

encode = msgspec.json.Encoder().encode_lines
_decode = msgspec.json.Decoder(AnyEvent).decode
_REWIND = b'{"type":"rewind"'
_UNREADABLE = (ValueError, LookupError, TypeError, OverflowError, RecursionError)


class Writer:
    """Only the holder of the run's lock may make one."""

    def __init__(self, path: Path, end: int) -> None:
        """`end` is where the last whole line ends. Half a line beyond it, left by a crash, is cut off."""
        self._file = path.open("r+b", buffering=0)
        self._file.truncate(end)
        self.offset = end

    def append(self, events: Iterable[Event]) -> None:
        lines = memoryview(encode(events))
        patiently(lambda: self._write(lines))

    def _write(self, lines: memoryview) -> None:
        done = 0
        try:
            while done < len(lines):
                done += os.pwrite(self._file.fileno(), lines[done:], self.offset + done)
        except OSError:
            self._file.truncate(self.offset)
            raise
        self.offset += done

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class Reader:
    """Folds a journal into a view, and follows it as it grows."""

    def __init__(self, path: Path) -> None:
        from tui_hpt.journal.view import RunView  # It needs NumPy, which listing runs and presets can do without.

        self._path = path
        self._created, self.first_line = read_created(path)
        self.view = RunView(self._created)
        self.offset = self.first_line
        self.catch_up()

    def catch_up(self) -> bool:
        """Fold what has been appended since. After a resume, `view` is a new object."""
        before = self.offset
        with self._path.open("rb", buffering=1 << 20) as file, uncollected():
            stretches, end = _standing(file, self.offset)
            if stretches[0][1] < self.offset:  # A rewind voids events that are folded already.
                version, self.view = self.view.version, type(self.view)(self._created)
                self.view.version = version
                stretches, end = _standing(file, self.first_line)
            for line in _lines(file, stretches):
                try:
                    self.view.apply(_decode(line))
                except _UNREADABLE:
                    self.view.damaged_lines += 1
        self.offset = end
        return end != before


def fold(view: "RunView", event: Event) -> None:
    try:
        view.apply(event)
    except _UNREADABLE:
        view.damaged_lines += 1


def read_created(path: Path) -> tuple[Created, int]:
    """A journal's first event, and where its line ends."""
    try:
        with path.open("rb") as file:
            line = file.readline()
        version = msgspec.json.decode(line)["format"]
        if version > FORMAT:
            raise InputError(
                f"{path.parent} has format {version}, from a newer hpt-tui. This one reads up to "
                f"format {FORMAT}: upgrade it to open the run"
            )
        return msgspec.json.decode(line, type=Created), len(line)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except _UNREADABLE:
        raise InputError(f"{path}: the first line is damaged, so the run cannot be opened") from None


def events(path: Path, end: int | None = None) -> Iterator[Event]:
    """The readable events that no rewind has voided, up to byte `end`."""
    with path.open("rb") as file:
        stretches, last = _standing(file, 0)
        end = last if end is None else end
        for line in _lines(file, [(low, min(high, end)) for low, high in stretches]):
            try:
                yield _decode(line)
            except _UNREADABLE:
                continue


def _standing(file: BinaryIO, start: int) -> tuple[list[tuple[int, int]], int]:
    """The stretches of bytes from `start` on that stand after all rewinds, and the end of the last whole line.

    Where a rewind reaches back beyond `start`, the first stretch ends before it begins.
    """
    stretches: list[tuple[int, int]] = []
    begin = position = file.seek(start)
    for line in file:
        if not line.endswith(b"\n"):
            break
        if line.startswith(_REWIND):
            try:
                offset = min(msgspec.json.decode(line, type=Rewind).offset, position)
            except _UNREADABLE:
                offset = position
            stretches = [(low, min(high, offset)) for low, high in (*stretches, (begin, position))]
            begin = position
        position += len(line)
    return [*stretches, (begin, position)], position


def _lines(file: BinaryIO, stretches: list[tuple[int, int]]) -> Iterator[bytes]:
    for begin, end in stretches:
        position = file.seek(begin)
        while position < end and (line := file.readline()):
            position += len(line)
            yield line
