"""The process that workers are forked from, and that sees to it that none outlives the runner.

It imports torch once, so a worker starts at once and shares that memory. It runs none of the user's code, and starts
neither CUDA nor torch's threads, which would not survive a fork. It ends when the runner's end of its socket closes,
however that came about.
"""

import contextlib
import ctypes
import gc
import os
import select
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from typing import NoReturn

import psutil

_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def main(runner: socket.socket) -> NoReturn:
    """Each request brings three descriptors: for a worker's messages, its output, and its process id and status."""
    for number in _FROM_OUTSIDE:  # A scheduler signals every process of a job, and the runner decides what follows.
        signal.signal(number, signal.SIG_IGN)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # What a worker has started becomes our child when the worker goes.
    gc.disable()
    import tui_hpt.engine.serve  # noqa: F401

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
                _be_worker(messages, output, status)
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


def _be_worker(messages: int, output: int, status: int) -> NoReturn:
    leave = os._exit
    try:
        os.setsid()
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.set_wakeup_fd(-1)
        for number in (*_FROM_OUTSIDE, signal.SIGCHLD):
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
        os.write(status, b"%d\n" % os.getpid())
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        os.close(status)
        if sys.platform == "darwin":  # Apple's frameworks cannot be used in a fork.
            os.execv(sys.executable, [sys.executable, "-P", "-m", "tui_hpt.engine.serve", str(messages)])
        from tui_hpt.engine.serve import serve

        serve(Connection(messages))
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except BaseException:
        traceback.print_exc()
    leave(1)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
