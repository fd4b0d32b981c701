"""Commands to a live run: small files that its runner picks up, so that they work from any host."""

import os
import secrets
import time
from pathlib import Path
from typing import Literal

import msgspec

from tui_hpt.errors import InputError
from tui_hpt.files import write_atomically
from tui_hpt.journal.events import Steer
from tui_hpt.journal.lock import is_live
from tui_hpt.journal.runs import Run, unwritable

Action = Literal["pause", "continue", "stop", "force-stop"]


def send(run: Run, command: Action | Steer) -> None:
    """A file's suffix is its action. An act of steering is spelled out inside."""
    run.require_owner()
    if not is_live(run):
        raise InputError(f"Run {run.id} is not running")
    folder = run.folder / "commands"
    suffix, content = ("steer", msgspec.json.encode(command)) if isinstance(command, Steer) else (command, b"")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        write_atomically(folder / f"{time.time_ns()}-{secrets.token_hex(2)}.{suffix}", content, durable=False)
    except OSError as error:
        raise unwritable(error) from None


def take(run: Run) -> tuple[list[str], bool]:
    """Remove and return the waiting actions, oldest first, and say whether steering waits too.

    Steering stays on disk until an evaluation comes, so that a stop in between does not lose it.
    """
    waiting = _waiting(run)
    actions = [path for path in waiting if path.suffix != ".steer"]
    for path in actions:
        path.unlink()
    return [path.suffix[1:] for path in actions], len(actions) < len(waiting)


def steering(run: Run) -> list[tuple[Path, Steer]]:
    """The waiting acts, oldest first, each with the file to remove once it is done."""
    acts = []
    for path in (path for path in _waiting(run) if path.suffix == ".steer"):
        try:
            acts.append((path, msgspec.json.decode(path.read_bytes(), type=Steer)))
        except ValueError:
            path.unlink()
    return acts


def _waiting(run: Run) -> list[Path]:
    return [path for path in sorted((run.folder / "commands").glob("[0-9]*")) if path.lstat().st_uid == os.getuid()]
