"""This side of `warm_parent.py`: what it has been taught to import, and starting members from it."""

import json
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tui_hpt.config.command import PythonCall

_START = "import sys; sys.path[:] = filter(None, sys.path); exec(open(sys.argv[2], encoding='utf-8').read())"
"""Neither our folder nor the current one is on the path while the parent imports what it needs itself."""

Lesson = list[Any]
"""`import` and a module, or `set`, a variable and its value. An import that is `tied` cannot be made earlier."""


class Lessons:
    """What a script does before and between its imports, for as far as a parent can do it in its place."""

    def __init__(self, *, wanted: bool) -> None:
        self.known: list[Lesson] = []
        self._most = sys.maxsize if wanted and sys.platform == "linux" else 0
        self._free: set[str] = set()
        """Variables that the script sets only after all that the parent imports."""
        self._given = 0
        """How many the parent has had."""
        self._heard: list[Lesson] = []
        """The variables that the present member has set."""

    @property
    def are_wanted(self) -> bool:
        return self._most > 0

    @property
    def are_outdated(self) -> bool:
        """The parent has had some that no longer hold."""
        return len(self.known) < self._given

    def give(self) -> list[Lesson]:
        self._given, self._heard = len(self.known), []
        return self.known

    def hear(self, lesson: Lesson) -> bool:
        """Returns False if the parent's imports were made under other settings than this member's."""
        kind, name, _ = lesson
        if kind == "set":
            self._heard.append(lesson)
        if lesson in self.known or (kind == "set" and name in self._free):
            return True
        if kind == "set" and any(one[0] == "import" for one in self.known[: self._given]):
            places = [at for at, one in enumerate(self.known) if one[:2] == ["set", name]]
            is_harmless = bool(places) and all(one[0] != "import" for one in self.known[places[0] : self._given])
            self.end_at(places[0] if places else 0)
            self._free.add(name)
            return is_harmless
        if kind == "tied" or any(one[:2] == ["set", name] for one in self.known):
            self._most = min(self._most, len(self.known))
        if len(self.known) < self._most:
            self.known.append(lesson)
        elif kind == "set":
            self._free.add(name)
        return True

    def were_repeated(self) -> bool:
        """Whether the member has by now set every variable that the parent set for an import."""
        given = self.known[: self._given]
        for at, (kind, name, value) in enumerate(given):
            is_missing = kind == "set" and value is not None and [kind, name, value] not in self._heard
            if is_missing and any(later[0] == "import" for later in given[at:]):
                self.end_at(at)
                return False
        return True

    def end_at(self, count: int) -> None:
        self._free.update(name for kind, name, _ in self.known[count:] if kind == "set")
        self.known, self._most = self.known[:count], count


class WarmParent:
    def __init__(self, folder: str, environment: Mapping[str, str], copy: Path, *, warm: bool) -> None:
        """`copy` is the run's copy of the code. Unless it is `warm`, the parent imports nothing."""
        self._folder, self._environment, self._copy = folder, environment, copy
        self.lessons = Lessons(wanted=warm)
        self.process: subprocess.Popen[bytes] | None = None
        self.socket: socket.socket
        self._answers = b""

    def fork(self, call: PythonCall, environment: Mapping[str, str], descriptors: list[int]) -> None:
        """`environment` is added to the parent's. The descriptors are for output, errors and lessons."""
        if not self.process or self.process.poll() is not None or self.lessons.are_outdated:
            self._start(call)
        script = Path(self._folder, call.target)
        request = call._asdict() | {
            "path": self._folder if call.is_module else str(script.resolve().parent),
            "environment": dict(environment),
            "copy": str(self._copy),
            "lessons": self.lessons.give(),
            "learns": self.lessons.are_wanted,
        }
        text = json.dumps(request).encode() + b"\n"
        socket.send_fds(self.socket, [text[:1]], descriptors)
        self.socket.sendall(text[1:])

    def answers(self) -> list[dict[str, int]]:
        """Call when the socket is readable. A parent that has gone answers with its own exit status."""
        assert self.process
        try:
            received = self.socket.recv(4096)
        except ConnectionError:
            received = b""
        if not received:
            return [{"status": self.process.wait() or 1}]
        *lines, self._answers = (self._answers + received).split(b"\n")
        return list(map(json.loads, lines))

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.socket.close()
            self.process = None

    def _start(self, call: PythonCall) -> None:
        self.close()
        (self.socket, theirs), self._answers = socket.socketpair(), b""
        with theirs:
            # The script's name is there only so that `ps` shows it.
            arguments = [str(theirs.fileno()), str(Path(__file__).with_name("warm_parent.py")), call.target]
            self.process = subprocess.Popen(
                [*call.interpreter, "-c", _START, *arguments],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
