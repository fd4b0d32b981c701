"""What each member prints, in a file of its own that cannot grow without end."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

from tui_hpt.files import write_atomically
from tui_hpt.journal.runs import Run

LARGEST, KEPT = 4_000_000, 1_000_000
"""A log that reaches the first size is cut down to this much of its start and as much of its end."""
_SCREENFUL = 8000
_CUT = b"\n[... the middle of this log was cut ...]\n"
_NOISE = re.compile(
    r'\x1b\[[0-9;?]*[A-Za-z]|^  File "(.*/tui_hpt/.*|<frozen runpy>)", line \d+ in .*\n|^Extension modules: .*\n',
    re.MULTILINE,
)
"""Colours, and what is not the user's in the report of a worker that has crashed or is silent."""


class LogWriter:
    def __init__(self, run: Run, secrets: Mapping[str, str]) -> None:
        """Each of the `secrets` is replaced by its stand-in."""
        self._run = run
        longest_first = sorted(filter(None, secrets), key=len, reverse=True)  # One may hold another.
        self._secrets = {secret.encode(errors="replace"): secrets[secret].encode() for secret in longest_first}
        self._held_back: dict[Path, bytes] = {}
        """The end of a log's output, where that may be the start of a secret."""

    def write(self, member: int | None, printed: bytes) -> None:
        """Without a member it goes to the run's own log. A log that cannot be written stops nothing."""
        path = self._run.log if member is None else self._run.member_log(member)
        printed = self._held_back.pop(path, b"") + printed
        for secret, stand_in in self._secrets.items():
            printed = printed.replace(secret, stand_in) if len(secret) >= 4 else printed
        starts = (size for secret in self._secrets for size in range(1, len(secret)) if printed.endswith(secret[:size]))
        if held := max(starts, default=0):
            printed, self._held_back[path] = printed[:-held], printed[-held:]
        _append(path, printed)

    def close(self) -> None:
        for path, printed in self._held_back.items():
            _append(path, printed)


def _append(path: Path, printed: bytes) -> None:
    with contextlib.suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(printed)
            size = file.tell()
        if size >= LARGEST:
            content = path.read_bytes()
            write_atomically(path, content[:KEPT] + _CUT + content[-KEPT:], durable=False)


def logged_members(run: Run) -> list[int]:
    names = (path.stem.removeprefix("member-") for path in run.member_log(0).parent.glob("member-*.txt"))
    return sorted(int(name) for name in names if name.isdecimal())


def last_lines(run: Run, member: int) -> list[str]:
    """About the last screenful of a member's log."""
    path = run.member_log(member)
    try:
        if path.is_symlink() or path.parent.is_symlink():
            return []
        start = max(0, path.stat().st_size - _SCREENFUL)
        return LogReader(path, start).read(whole_lines=False).splitlines()[bool(start) :]
    except OSError:
        return []


class LogReader:
    """Follows a log as it grows."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self._path, self._offset = path, offset

    def read(self, *, whole_lines: bool) -> str:
        """What is new, as a terminal would have left it: without colours, and with a progress bar's last drawing."""
        try:
            with self._path.open("rb") as file:
                if (size := file.seek(0, 2)) < self._offset:  # It has been cut.
                    self._offset = min(size, KEPT)
                file.seek(self._offset)
                new = file.read()
        except FileNotFoundError:
            return ""
        if whole_lines:
            new = new[: max(new.rfind(b"\n"), new.rfind(b"\r")) + 1]
        self._offset += len(new)
        lines = _NOISE.sub("", new.decode(errors="replace")).split("\n")
        shown = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
        return f"{shown}\n" if new.endswith(b"\r") else shown
