"""The installed console in a pseudo-terminal. Its output is searched and counted, and not drawn."""

import os
import select
import time

from benchmarks.harness import PROGRAM
from benchmarks.pseudo_terminal import PseudoTerminal


class Terminal(PseudoTerminal):
    def __init__(self, *arguments):
        self.bytes, self._asked = 0, time.perf_counter()
        super().__init__([PROGRAM, *arguments], (120, 40))

    def type(self, keys):
        self._asked = time.perf_counter()
        super().type(keys)

    def see(self, words):
        """Seconds from the start, or from the last key, until these words are written."""
        seen = b""
        while words.encode() not in seen:
            if not select.select([self.master], [], [], 300)[0]:
                raise SystemExit(f"'{words}' never appeared")
            seen = seen[-200:] + self._read()
        return time.perf_counter() - self._asked

    def rate(self, seconds):
        """Bytes a second."""
        before, end = self.bytes, time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            if select.select([self.master], [], [], left)[0]:
                self._read()
        return (self.bytes - before) / seconds

    def _read(self):
        chunk = os.read(self.master, 1 << 16)
        self.bytes += len(chunk)
        return chunk
