"""The installed program in a real pseudo-terminal, with a terminal emulator to read its screen."""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios

import pyte
from support import PROGRAM, until


class Terminal:
    def __init__(self, *arguments, size=(80, 24), controlling=True):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self.process = subprocess.Popen(
            [PROGRAM, *arguments],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
            | {"TERM": "xterm-256color", "LANG": "C.UTF-8"},
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if controlling else None,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def text(self):
        with contextlib.suppress(OSError):
            while self.master is not None and select.select([self.master], [], [], 0.01)[0]:
                # pyte does not know the kitty keyboard protocol's codes.
                self._stream.feed(os.read(self.master, 65536).replace(b"\x1b[<u", b""))
        return "\n".join(self.screen.display)

    def see(self, words):
        try:
            until(lambda: words in self.text())
        except AssertionError:
            raise AssertionError(f"{words!r} is not on the screen:\n{self.text()}") from None

    def type(self, keys):
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            self.master = None

    def exit_status(self):
        until(lambda: self.text() and self.process.poll() is not None)
        return self.process.returncode
