"""Commands to a live run: small files that its runner picks up, so that they work from any host."""

import os
import secrets
import time

import msgspec

from tui_hpt.errors import InputError
from tui_hpt.files import write_atomically
from tui_hpt.journal.claim import is_live
from tui_hpt.journal.runs import Run, unwritable


class Command(msgspec.Struct):
    action: str
    """pause, continue or stop."""


def send(run: Run, command: Command) -> None:
    run.require_owner()
    if not is_live(run):
        raise InputError(f"Run {run.id} is not running")
    folder = run.folder / "commands"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        path = folder / f"{time.time_ns()}-{secrets.token_hex(2)}.json"
        write_atomically(path, msgspec.json.encode(command), durable=False)
    except OSError as error:
        raise unwritable(error) from None


def take(run: Run) -> list[Command]:
    """Remove and return the waiting commands of the run's owner, oldest first."""
    commands = []
    for path in sorted((run.folder / "commands").glob("*.json")):
        try:
            if path.lstat().st_uid == os.getuid():
                commands.append(msgspec.json.decode(path.read_bytes(), type=Command))
        except ValueError:
            pass
        path.unlink()
    return commands
