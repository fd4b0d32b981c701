"""Keep the terminal for the console or the CLI, give what libraries print to its log, and survive a hang-up."""

import contextlib
import os
import stat
import sys
from pathlib import Path

_reserved: list[int] = []


def reserve() -> None:
    """Move `sys.__stdout__` and `sys.__stderr__` to descriptors of their own, which frees 1 and 2 for a log."""
    if _reserved:
        return
    for name, descriptor in (("__stdout__", 1), ("__stderr__", 2)):
        _reserved.append(os.dup(descriptor))
        setattr(sys, name, os.fdopen(_reserved[-1], "w", encoding="utf-8", errors="backslashreplace"))


def print_to(log: Path) -> None:
    """From now on, whatever is printed, by Python, C or a child process, goes to the log."""
    if _reserved:
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        sys.stdout = sys.stderr = os.fdopen(1, "w", 1, "utf-8", "backslashreplace", closefd=False)


def let_go() -> None:
    """The terminal is gone. Writing to it would fail from now on; pipes and files are left as they are."""
    null = os.open(os.devnull, os.O_WRONLY)
    silent, _ = os.pipe()  # Not /dev/null: whoever is reading keys would spin on its endless end of file.
    for descriptor, stand_in in ((0, silent), *((reserved, null) for reserved in _reserved)):
        with contextlib.suppress(OSError):
            if stat.S_ISCHR(os.fstat(descriptor).st_mode):
                os.dup2(stand_in, descriptor)
