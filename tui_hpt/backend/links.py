"""The runner's line to a worker, in this process or in one of its own."""

import contextlib
import os
import re
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import psutil

from tui_hpt import cards
from tui_hpt.codecopy import LIBRARIES
from tui_hpt.config.preset import Preset
from tui_hpt.engine import messages as m
from tui_hpt.errors import Failure, death
from tui_hpt.gc_pause import uncollected

if TYPE_CHECKING:
    from tui_hpt.engine.worker.worker import Worker

SLICE = 0.1
"""Seconds that a worker in this process trains between chances to pause, stop or save."""
TAIL = 16_000
"""Bytes of output that hold a printed stack."""


class Link(Protocol):
    """The runner's connection to one worker, wherever that runs."""

    descriptors: set[int]
    """One of them becomes readable when there is something to receive. With none, `receive` does the work."""

    def send(self, command: m.Command) -> None:
        """Give the worker a command, without waiting. Its reply comes from `receive`."""

    def receive(self, readable: Collection[int]) -> list[m.Message]:
        """What the worker has printed and said. A `Failure` comes when it has died."""

    def ask_where(self) -> None:
        """Have the worker print its stack."""

    def kill(self) -> None:
        """End the worker and all that it has started."""


def needs_processes(preset: Preset) -> bool:
    """Only a process that ends gives a GPU back, so even the built-in engine uses one from a process of its own."""
    may_use_card = preset.device.startswith("cuda") or (preset.device == "auto" and cards.may_be_present())
    return preset.has_own_code or preset.compute.spread or may_use_card


def readable_among(descriptors: Iterable[int], timeout: float) -> set[int]:
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return {descriptor for descriptor, _ in poll.poll(1000 * timeout)}


class InProcess:
    """For the built-in engine alone, which runs none of the user's code. Its errors are raised as they are."""

    def __init__(self, preset: Preset, report: Callable[[str], None]) -> None:
        """`report` hears what a long start is busy with, and may raise to give up."""
        self._preset, self._report = preset, report
        self.descriptors: set[int] = set()
        self._command: m.Command | None = None
        self._worker: Worker | None = None

    def send(self, command: m.Command) -> None:
        self._command = command

    def receive(self, readable: Collection[int]) -> list[m.Message]:
        command, self._command = self._command, None
        if isinstance(command, m.Start):
            from tui_hpt.data.reading import DataReader

            with contextlib.closing(DataReader(self._preset)) as reader:
                with uncollected():
                    from tui_hpt.engine.worker.worker import Worker

                self._worker = Worker(command, self._preset, lambda: reader.result(self._report), SLICE)
            return [m.Reply(self._worker.ready)]
        return [self._worker.handle(command)] if self._worker and command else []

    def ask_where(self) -> None:
        pass

    def kill(self) -> None:
        if self._worker:
            self._worker.close()


class Launcher:
    """This process's end of `launcher.py`."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket

    def start(self, log: Path) -> None:
        if self._process and self._process.poll() is None:
            return
        if self._process:
            self._socket.close()
        self._socket, theirs = socket.socketpair()
        with theirs, log.open("ab") as errors:
            # Not multiprocessing, which cannot spawn from inside Textual. -P keeps the current folder off the path.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tui_hpt.backend.launcher", str(theirs.fileno()), self._server],
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def fork(self, descriptors: list[int], log: Path) -> None:
        self.start(log)
        with contextlib.suppress(ConnectionError):  # It has just been killed, which the worker's status will show.
            socket.send_fds(self._socket, [b"!"], descriptors)

    def close(self) -> None:
        """Returns once no worker, nor anything that one has started, is left."""
        if self._process:
            self._socket.close()
            with contextlib.suppress(psutil.Error):
                if not psutil.Process(self._process.pid).children():  # It may be deep in importing torch.
                    self._process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):  # A process stuck in a driver cannot be killed.
                self._process.wait(10)
            self._process = None


_FOR_TORCH, _FOR_SCRIPTS = Launcher("tui_hpt.engine.worker.serve"), Launcher("tui_hpt.scripts.serve")


def launcher_for(*, scripts: bool) -> Launcher:
    return _FOR_SCRIPTS if scripts else _FOR_TORCH


class ChildProcess:
    def __init__(self, launcher: Launcher, log: Path, folder: str, environment: dict[str, str]) -> None:
        """The worker runs in `folder`. What goes wrong before it does is written to `log`."""
        ours, theirs = socket.socketpair()
        (self._output, their_output), (self._status, their_status) = os.pipe(), os.pipe()
        descriptors = [theirs.detach(), their_output, their_status]
        launcher.fork(descriptors, log)
        for descriptor in descriptors:
            os.close(descriptor)
        os.set_blocking(self._output, False)
        self._connection = Connection(ours.detach())
        self.descriptors = {self._connection.fileno(), self._output, self._status}
        self._numbers: list[int] = []
        """Its process id once it has started, and then its exit status once it has ended."""
        self._send((environment, folder))

    def send(self, command: m.Command) -> None:
        self._send(command)

    def receive(self, readable: Collection[int]) -> list[m.Message]:
        said: list[m.Message] = []
        if self._connection.fileno() in readable:
            try:
                said.append(self._connection.recv())
            except (EOFError, OSError):
                self.descriptors.discard(self._connection.fileno())
        has_ended = self._status in readable and self._read_status()
        printed = self._read_output()
        if has_ended:
            said.append(self._death())
        return [m.Output(printed), *said] if printed else said

    def ask_where(self) -> None:
        if len(self._numbers) == 1:
            with contextlib.suppress(OSError):
                os.kill(self._numbers[0], m.WHERE_SIGNAL)

    def kill(self) -> None:
        if readable_among([self._status], 0):
            self._read_status()
        if len(self._numbers) == 1:
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(self._numbers[0]).children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        child.kill()
            with contextlib.suppress(OSError):
                os.killpg(self._numbers[0], signal.SIGKILL)
            readable_among([self._status], 5)  # Its memory and its workdir are free only once it has gone.
        self._connection.close()
        os.close(self._output)
        os.close(self._status)

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # It has died, which its status will show.
            self._connection.send(message)

    def _read_status(self) -> bool:
        """Returns whether the worker has ended."""
        words = os.read(self._status, 100).split()
        self._numbers += map(int, words)
        return not words or len(self._numbers) > 1

    def _read_output(self) -> bytes:
        try:
            printed = os.read(self._output, 1 << 20)
        except BlockingIOError:
            return b""
        if not printed:
            self.descriptors.discard(self._output)
        return printed

    def _death(self) -> Failure:
        if len(self._numbers) < 2:
            return Failure("The process that starts workers has gone", "signal")
        return death(self._numbers[1])


def stack_in(printed: bytes) -> str:
    """The user's own lines of the last stack that `faulthandler` printed, the innermost last."""
    _, found, stack = printed.decode(errors="replace").rpartition("(most recent call first):")
    frames = re.findall(r'(?m)^  File "(.+)", line (\d+) in (.+)$', stack) if found else []
    theirs = [frame for frame in frames if not frame[0].startswith(LIBRARIES)][:8]
    return "".join(f'  File "{file}", line {line}, in {function}\n' for file, line, function in reversed(theirs))
