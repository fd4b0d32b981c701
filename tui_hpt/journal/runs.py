"""Run folders: creating them, and finding one by whatever the user calls it."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tui_hpt.config.loading import to_toml
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, Problem, suggest
from tui_hpt.files import exclusively, home, make_folder, write_atomically
from tui_hpt.journal.events import FORMAT, Created, Origin
from tui_hpt.journal.log import Reader, encode, read_created

if TYPE_CHECKING:
    from tui_hpt.journal.members import Result

MAX_NAME = 200


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def journal(self) -> Path:
        return self.folder / "journal.jsonl"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def code(self) -> Path:
        return self.folder / "code"

    def member_log(self, member: int) -> Path:
        return self.folder / "logs" / f"member-{member}.txt"

    @property
    def best_weights(self) -> Path:
        return self.folder / "best.pt"

    def front_weights(self, point: Result) -> Path:
        return self.folder / "front" / f"member-{point.member}-step-{point.step}.pt"

    @property
    def reference(self) -> str:
        """What to type to find this run again."""
        return self.id if self.folder.parent == runs_folder() else str(self.folder)

    def read(self) -> Reader:
        from tui_hpt.journal import (
            lock,  # Both are built on this module.
            weights,  # Both are built on this module.
        )

        live, reader = lock.is_live(self), Reader(self.journal)
        if not live:
            weights.settle_winner(self, reader.view)
        return reader

    def refuse_links(self) -> None:
        """A folder from someone else must not lead us to read or write other files. Workdirs may hold links."""
        for folder, inner, files in os.walk(self.folder):
            for path in (Path(folder, name) for name in (*inner, *files)):
                if path.is_symlink():
                    raise InputError(f"{path} is a symbolic link, and a run holds none. Put the file itself there")
            inner[:] = [name for name in inner if Path(folder, name) != self.folder / "work"]

    def require_owner(self) -> None:
        if self.folder.stat().st_uid != os.getuid():
            raise InputError(f"Run {self.id} belongs to another user. Only its owner can command it")

    def delete(self) -> None:
        shutil.rmtree(self.folder)


def runs_folder() -> Path:
    return home() / "runs"


def create(
    preset: Preset, title: str, name: str | None = None, origin: Origin | None = None, twin: Run | None = None
) -> Run:
    """Make a run's folder. Its id is ours alone, so no name that a user types ever becomes a path.

    It trains with the copy of the code that a `twin` has, and in that run's working folder.
    """
    working_folder = (read_created(twin.journal)[0].folder if twin else None) or str(Path.cwd())
    if name is not None and (not name.strip() or name == "latest" or len(name) > MAX_NAME):
        raise InputError(f"A run's name should have 1 to {MAX_NAME} characters, and cannot be 'latest'")
    run = Run(runs_folder() / f"{time.strftime('%y%m%d-%H%M%S')}-{secrets.token_hex(2)}")
    try:
        first_line = encode([Created(FORMAT, time.time(), title, preset.stored(), name, origin, working_folder)])
    except UnicodeEncodeError:
        raise InputError("The run's name, its preset or a path in it is not valid UTF-8") from None
    try:
        make_folder(runs_folder())
        run.folder.mkdir(mode=0o755)
        if twin and twin.code.is_dir():
            shutil.copytree(twin.code, run.code)
    except FileExistsError as error:
        if run.folder.is_dir():  # Another run drew the same id in the same second.
            return create(preset, title, name, origin)
        raise unwritable(error) from None
    except OSError as error:
        raise unwritable(error) from None
    try:
        write_atomically(run.folder / "preset.toml", to_toml(preset).encode(), durable=False)
        write_atomically(run.journal, first_line)
    except OSError as error:
        run.delete()
        raise unwritable(error) from None
    return run


def unwritable(error: OSError) -> Problem:
    return Problem(f"Cannot write under {home()}: {error.strerror}. Mend that, or set HPT_TUI_HOME to another folder")


def all_runs() -> list[Run]:
    return [Run(path.parent) for path in runs_folder().glob("*/journal.jsonl")]


def newest_first() -> list[tuple[Run, Created]]:
    """The runs that can be opened, with their first events."""
    found = []
    for run in all_runs():
        try:
            found.append((run, read_created(run.journal)[0]))
        except InputError:
            continue
    return sorted(found, key=lambda pair: pair[1].time, reverse=True)


@contextlib.contextmanager
def reserving(name: str) -> Iterator[None]:
    """Between looking for the run of a name and making it, no other process does either."""
    with contextlib.ExitStack() as held:
        try:
            make_folder(runs_folder())
            held.enter_context(exclusively(runs_folder() / f".naming-{zlib.crc32(name.encode(errors='replace')):08x}"))
        except OSError as error:
            raise unwritable(error) from None
        yield


def named(name: str) -> Run | None:
    return next((run for run, created in newest_first() if created.name == name), None)


def find(reference: str) -> Run:
    """A run by its id, its name, `latest`, its folder, or by its preset or a part of its id if no other fits."""
    by_id = {run.id: run for run in all_runs()}
    if reference in by_id:
        return by_id[reference]
    readable = newest_first()
    if reference == "latest":
        if not readable:
            raise InputError("There are no runs yet. Start one with: hpt-tui run digits-pbt")
        return readable[0][0]
    by_name = {created.name: run for run, created in reversed(readable) if created.name}
    if reference in by_name:
        return by_name[reference]
    if os.path.isfile(os.path.join(reference, "journal.jsonl")):  # noqa: PTH113, PTH118 (these never raise)
        return Run(Path(reference).resolve())
    keys = [*by_id.items(), *by_name.items(), *((run.id.rpartition("-")[2], run) for run in by_id.values())]
    matches = sorted({run.id for run, created in readable if created.title == reference and not created.name})
    matches = matches or sorted({run.id for key, run in keys if reference and key.startswith(reference)})
    if len(matches) == 1:
        return by_id[matches[0]]
    if matches:
        raise InputError(f"'{reference}' fits {len(matches)} runs. The newest are {', '.join(matches[:-6:-1])}")
    known = ["latest", *(created.name or created.title for _, created in readable), *sorted(by_id, reverse=True)]
    raise InputError(f"No run is called '{reference}'. {suggest(reference, known)}")
