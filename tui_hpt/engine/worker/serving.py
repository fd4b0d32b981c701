"""The main thread of a worker process, where the user's code runs as it would in a script of theirs."""

import atexit
import contextlib
import ctypes
import faulthandler
import os
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn, Protocol

from tui_hpt import codecopy, usercode
from tui_hpt.config.secrets import environment_values
from tui_hpt.engine import messages as m
from tui_hpt.errors import Failure, Problem, cause_of


class Handler(Protocol):
    def handle(self, command: m.Command) -> m.Reply:
        """Carry out one of the runner's commands, and return the reply to send back."""


FirstCommand = Callable[[m.Command, Callable[[str], None]], tuple[m.Reply, Handler | None]]
"""Carries out a process's first command, telling what it is busy with. It returns what handles the others."""


def serve(connection: Connection, first_command: FirstCommand) -> None:
    """Carry out commands until the runner has gone. The first message is the environment and the current folder."""
    os.register_at_fork(after_in_child=connection.close)
    os.set_inheritable(connection.fileno(), False)
    sys.stdout = os.fdopen(1, "w", 1, "utf-8", "backslashreplace", closefd=False)  # By line, so that logs are live.
    _tell_of_sudden_ends()
    server, libc = _Server(connection, first_command), ctypes.CDLL(None)
    with contextlib.suppress(EOFError, ConnectionError):
        environment, folder = connection.recv()
        os.environ.clear()
        os.environ.update(environment)
        with contextlib.suppress(OSError):
            os.chdir(folder)
        while True:
            answer = server.answer(connection.recv())
            for stream in (sys.stdout, sys.stderr):  # What was printed belongs to the command that has just ended.
                with contextlib.suppress(Exception):
                    stream.flush()
            libc.fflush(None)
            connection.send(answer)


class _Server:
    def __init__(self, connection: Connection, first_command: FirstCommand) -> None:
        self._connection, self._first_command = connection, first_command
        self._handler: Handler | None = None

    def answer(self, command: m.Command) -> m.Message:
        try:
            reply = self._carry_out(command)
        except usercode.UserError as error:
            return error.failure
        except Problem as problem:
            return m.Refused(problem)
        except Exception as error:
            traceback.print_exc()
            if (cause := cause_of(error)) != "code":
                return Failure(f"{type(error).__name__}: {error}", cause)
            return m.Refused(Problem(f"A worker met an error of ours: {traceback.format_exc()}"))
        reply.imported = codecopy.take_imported()
        return reply

    def _carry_out(self, command: m.Command) -> m.Reply:
        if not self._handler:
            reply, self._handler = self._first_command(command, lambda doing: self._connection.send(m.Doing(doing)))
            return reply
        reply = self._handler.handle(command)
        if isinstance(command, m.Close):
            atexit._run_exitfuncs()  # The user's loggers flush then. Python's own way out would take torch apart too.
        return reply


def take_seat(start: m.Start) -> None:
    """Take the seat's cards and cores, and the run's copy of the code."""
    if start.seat.cards is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = start.seat.cards
    if start.seat.cores:
        os.sched_setaffinity(0, start.seat.cores)
    codecopy.install(Path(start.folder, "code"))
    usercode.stand_ins.update(environment_values(start.preset))


def _tell_of_sudden_ends() -> None:
    """Print the user's line on a crash, on `os._exit`, and when the runner asks where a silent member is."""
    faulthandler.enable(2, all_threads=False)
    faulthandler.register(m.WHERE_SIGNAL, 2, all_threads=False)
    worker_process, leave = os.getpid(), os._exit

    def tell_and_leave(status: int) -> NoReturn:
        if os.getpid() == worker_process:
            faulthandler.dump_traceback(2, all_threads=False)
        leave(status)

    os._exit = tell_and_leave
