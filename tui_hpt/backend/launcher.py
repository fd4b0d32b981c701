"""The process that workers are forked from, and that sees to it that none outlives the runner.

It imports torch once, unless the members are scripts, so a worker starts at once and shares that memory. It runs none
of the user's code, and starts neither CUDA nor torch's threads, which would not survive a fork. It ends when the
runner's end of its socket closes, however that came about.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from typing import NoReturn

import psutil

from tui_hpt.processes import adopt_orphans, die_with_parent

_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


def main(runner: socket.socket, server: str) -> NoReturn:
    """Each request brings three descriptors: for a worker's messages, its output, and its process id and status.

    `server` names the module whose `serve` a worker runs.
    """
    for number in _FROM_OUTSIDE:  # A scheduler signals every process of a job, and the runner decides what follows.
        signal.signal(number, signal.SIG_IGN)
    adopt_orphans()
    gc.disable()
    importlib.import_module(server)
    gc.freeze()
    gc.enable()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    statuses: dict[int, int] = {}
    while True:
        readable = select.select([runner.fileno(), woken], [], [])[0]
        if woken in readable:
            os.read(woken, 4096)
            _reap(statuses)
        if runner.fileno() in readable:
            request, descriptors, _, _ = socket.recv_fds(runner, 1, 3)
            if not request:
                _end_all()
            messages, output, status = descriptors
            if not (worker := os.fork()):
                for descriptor in (runner.detach(), woken, wake, *statuses.values()):
                    os.close(descriptor)
                _be_worker(server, messages, output, status)
            statuses[worker] = status
            os.close(messages)
            os.close(output)


def _reap(statuses: dict[int, int]) -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if (status := statuses.pop(ended[0], None)) is not None:
                with contextlib.suppress(OSError):
                    os.killpg(ended[0], signal.SIGKILL)
                with contextlib.suppress(OSError):
                    os.write(status, b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
                os.close(status)


def _end_all() -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    while children := psutil.Process().children(recursive=True):
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.kill()
        with contextlib.suppress(ChildProcessError):
            os.wait()
    os._exit(0)


def _be_worker(server: str, messages: int, output: int, status: int) -> NoReturn:
    leave = os._exit
    try:
        os.setsid()
        die_with_parent()
        signal.set_wakeup_fd(-1)
        for number in (*_FROM_OUTSIDE, signal.SIGCHLD):
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
        os.write(status, b"%d\n" % os.getpid())
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        os.close(status)
        if sys.platform == "darwin":  # Apple's frameworks cannot be used in a fork.
            os.execv(sys.executable, [sys.executable, "-P", "-m", server, str(messages)])
        sys.modules[server].serve(Connection(messages))
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except BaseException:
        traceback.print_exc()
    leave(1)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
