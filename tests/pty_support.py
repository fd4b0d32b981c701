"""The installed program in a real pseudo-terminal, with a terminal emulator to read its screen."""

import contextlib
import os
import select

import pyte
from support import PROGRAM, until

from benchmarks.pseudo_terminal import PseudoTerminal


class Terminal(PseudoTerminal):
    def __init__(self, *arguments, size=(80, 24), controlling=True):
        super().__init__([PROGRAM, *arguments], size, controlling)
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)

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

    def exit_status(self):
        until(lambda: self.text() and self.process.poll() is not None)
        return self.process.returncode
