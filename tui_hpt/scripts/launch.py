"""One run of a command: starting it, reading what it prints, and ending all of its processes."""

import contextlib
import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time
import tty
from collections.abc import Callable, Mapping
from typing import NamedTuple

import psutil

from tui_hpt.config.command import python_call
from tui_hpt.errors import Failure, InputError, cause_in, death
from tui_hpt.scripts.printed import without_escapes
from tui_hpt.scripts.scores import STREAMS, Report, ScoreReader
from tui_hpt.scripts.warm import WarmParent

POLITE_SECONDS = 5.0
"""Between SIGTERM and SIGKILL."""
LOG_RATE = 2_000_000
"""Bytes a second that go to the member's log. All are searched for scores."""
COLUMNS = 250
"""A narrow bar leaves its scores out."""
_MOST_WAITING = 10_000
"""Reports. Beyond them the script has to wait for its output to be read."""
_LESSONS, _TAIL = "lessons", 4000
_TRACEBACK = "Traceback (most recent call last):"


class Command(NamedTuple):
    words: list[str]
    folder: str
    environment: Mapping[str, str]
    """The same for all members."""
    own_environment: Mapping[str, str]


class Launch:
    def __init__(self, command: Command, parent: WarmParent, prepare: Callable[[], ScoreReader]) -> None:
        """`prepare` puts the workdir as the script is to find it. It is called again if a warm start proves unsound."""
        self._command, self._parent, self._prepare = command, parent, prepare
        self._call = python_call(command.words)
        self._start()

    def _start(self) -> None:
        self.reader = self._prepare()
        self._is_sound, self._has_reported = True, False
        self.status: int | None = None
        """Its exit status, once it has ended and all that it printed has been read."""
        self.last_output = time.monotonic()
        self._tails, self._log_credit, self._told = dict.fromkeys(STREAMS, b""), float(LOG_RATE), b""
        self._process: subprocess.Popen[bytes] | None = None
        self._is_paused = False
        # Only a terminal keeps most programs from holding their output back. Python has a setting for that.
        names, channel = ((*STREAMS, _LESSONS), os.pipe) if self._call else (STREAMS, _terminal)
        ours, theirs = zip(*(channel() for _ in names), strict=True)
        self._channels = dict(zip(ours, names, strict=True))
        try:
            if self._call:
                self._parent.fork(self._call, self._command.own_environment, list(theirs))
            else:
                self._process = subprocess.Popen(
                    self._command.words,
                    cwd=self._command.folder,
                    env={**self._command.environment, **self._command.own_environment},
                    stdin=subprocess.DEVNULL,
                    stdout=theirs[0],
                    stderr=theirs[1],
                )
        except (OSError, ValueError) as error:
            raise InputError(f"code.command: cannot run {self._command.words[0]}: {error}") from None
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    def follow(self, seconds: float) -> None:
        """Read what comes within this time, and return as soon as anything has."""
        if self._is_paused:
            self._signal(signal.SIGCONT)
            self._is_paused, self.last_output = False, time.monotonic()
        if self.status is not None:
            return None
        watched = list(self._channels) if self.reader.backlog < _MOST_WAITING else []
        if self._call:
            watched.append(self._parent.socket.fileno())
        readable = select.select(watched, [], [], seconds if self._channels else min(seconds, 0.005))[0]
        for descriptor in readable:
            if descriptor in self._channels:
                self._read(descriptor)
        if not self._is_sound and not self._has_reported:
            return self._start_again()
        answers = self._parent.answers() if self._call and self._parent.socket.fileno() in readable else []
        for answer in answers:
            if "unsafe" in answer:
                self._parent.lessons.end_at(answer["unsafe"])
                return self._start_again()
            if "status" in answer:
                return self._end(answer["status"])
        if self._process and (status := self._process.poll()) is not None:
            self._end(status)
        return None

    def take(self) -> Report | None:
        """The next report. Before the first counts, the script must have set what its warm start took for granted."""
        report = self.reader.take()
        if report and self._call and not self._has_reported:
            self._read_what_waits()
            if not (self._is_sound and self._parent.lessons.were_repeated()):
                self._start_again()
                return None
            self._has_reported = True
        return report

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)
        self._is_paused = True

    def stop(self) -> None:
        """End every process that the script has started, first politely."""
        for number, seconds in ((signal.SIGTERM, POLITE_SECONDS), (signal.SIGKILL, POLITE_SECONDS)):
            deadline, told = time.monotonic() + seconds, set[psutil.Process]()
            while (left := self._processes()) and time.monotonic() < deadline:
                for process in set(left) - told:
                    with contextlib.suppress(psutil.Error):
                        process.send_signal(number)
                        process.send_signal(signal.SIGCONT)
                told.update(left)
                for descriptor in select.select(list(self._channels), [], [], 0.005)[0]:
                    self._read_bytes(descriptor)  # It may be writing its last words.
        if self._call and self.status is None:
            self._await_parent()
        if self._process:
            self._process.poll()
        for descriptor in self._channels:
            os.close(descriptor)
        self._channels, self.status = {}, -signal.SIGTERM if self.status is None else self.status
        self._reap_orphans()

    def failure(self) -> Failure | None:
        """For a script that has ended, in its own words."""
        if not self.status:
            return None
        output, errors = (_last_lines(self._tails[stream]) for stream in STREAMS)
        ended = death(self.status)
        cause = ended.cause if self.status < 0 else cause_in(errors or output)
        return Failure(f"{ended.text}:\n{errors or output}".removesuffix(":\n"), cause)

    def _read_what_waits(self) -> None:
        """For a moment only, since the script or something that it has left running may go on printing."""
        deadline = time.monotonic() + 1
        while (readable := select.select(list(self._channels), [], [], 0)[0]) and time.monotonic() < deadline:
            for descriptor in readable:
                self._read(descriptor)

    def _end(self, status: int) -> None:
        self._read_what_waits()
        self.status = status
        self.stop()
        self.reader.close()

    def _start_again(self) -> None:
        """The parent has imported too much for this script."""
        self._parent.close()
        self._signal(signal.SIGKILL)
        self.status = -signal.SIGKILL
        self.stop()
        self._start()

    def _await_parent(self) -> None:
        """Take its answers about this member. It may still be importing, and would then start the member yet."""
        while select.select([self._parent.socket], [], [], 0.5)[0]:
            answers = self._parent.answers()
            if any("status" in answer for answer in answers):
                return
            if any("pid" in answer for answer in answers):
                self._signal(signal.SIGKILL)
        self._parent.close()
        self._signal(signal.SIGKILL)

    def _read(self, descriptor: int) -> None:
        name, printed = self._channels[descriptor], self._read_bytes(descriptor)
        if name == _LESSONS:
            *lines, self._told = (self._told + printed).split(b"\n")
            for line in lines:
                self._is_sound &= self._parent.lessons.hear(json.loads(line))
            return
        now = time.monotonic()
        self._log_credit = min(LOG_RATE, self._log_credit + LOG_RATE * (now - self.last_output))
        if self._log_credit > 0:
            self._log_credit -= len(printed)
            _log(printed if self._log_credit > 0 else printed + b"\n[... too much output to log it all ...]\n")
        self._tails[name], self.last_output = (self._tails[name] + printed)[-_TAIL:], now
        self.reader.feed(name, printed)

    def _read_bytes(self, descriptor: int) -> bytes:
        try:
            printed = os.read(descriptor, 1 << 16)
        except OSError:  # A terminal's way to say that its other end has closed.
            printed = b""
        if not printed:
            os.close(descriptor)
            del self._channels[descriptor]
        return printed

    def _processes(self) -> list[psutil.Process]:
        """All that descend from the worker, which adopts those that lose their parents, but for the warm parent."""
        spared, found = self._parent.process and self._parent.process.pid, []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.pid != spared and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def _signal(self, number: int) -> None:
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)

    def _reap_orphans(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if self._parent.process and ended.si_pid == self._parent.process.pid:
                    self._parent.close()
                else:
                    os.waitpid(ended.si_pid, 0)


def _terminal() -> tuple[int, int]:
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 50, COLUMNS, 0, 0))
    return ours, theirs


def _log(printed: bytes) -> None:
    """What a worker prints goes to its member's log."""
    with open(1, "wb", closefd=False) as output:
        output.write(printed)


def _last_lines(tail: bytes) -> str:
    text = without_escapes(tail.decode(errors="replace"))
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    last = [line for line in lines if line.strip()][-12:]
    # What it logged before a traceback would bury that, and make one error look different for each member.
    return "\n".join(last[last.index(_TRACEBACK) :] if _TRACEBACK in last else last)
