"""The installed console in a pseudo-terminal. Its output is searched and counted, and not drawn."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

from benchmarks.harness import PROGRAM


class Terminal:
    def __init__(self, *arguments):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"}
        self.bytes, self._asked = 0, time.perf_counter()
        self.process = subprocess.Popen(
            [PROGRAM, *map(str, arguments)], stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys):
        self._asked = time.perf_counter()
        os.write(self.master, keys.encode())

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
