"""Where our files live, and how they are written so that a crash leaves no half of one."""

import contextlib
import errno
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

FULL_DISK_SECONDS = 15.0
BRIEF_SECONDS = 10.0


def home() -> Path:
    """The folder that holds `runs/`, `presets/` and `data/`. Asking for it does not create it."""
    return Path(os.environ.get("HPT_TUI_HOME") or platformdirs.user_data_dir("hpt-tui")).expanduser().absolute()


def make_folder(folder: Path) -> None:
    """Make a folder and those above it. A new home folder is its owner's alone, since presets may hold passwords."""
    if folder.is_relative_to(home()):
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)


def patiently(write: Callable[[], object]) -> None:
    """Write, and try again for a while if the disk is full. On a shared one, that often passes."""
    deadline = time.monotonic() + FULL_DISK_SECONDS
    while True:
        try:
            write()
            return
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or time.monotonic() > deadline:
                raise
            time.sleep(0.5)


@contextlib.contextmanager
def exclusively(marker: Path) -> Iterator[None]:
    """Let one process at a time do something brief. Making a folder is atomic even where there are no locks."""
    deadline = time.monotonic() + BRIEF_SECONDS
    while True:
        try:
            marker.mkdir()
            break
        except FileExistsError:
            if time.monotonic() > deadline:  # Its maker was killed.
                break
            time.sleep(0.01)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            marker.rmdir()


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Readers see the old file or the new one. `durable` makes that hold through a power cut."""
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        draft.write_bytes(content)
        with contextlib.suppress(OSError):
            shutil.copymode(path, draft)
        if durable:
            sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync(path.parent)


def link(source: Path, target: Path) -> None:
    """Give a file that is never changed in place a second name."""
    try:
        os.link(source, target)
    except OSError:  # Some network file systems have no hard links.
        shutil.copyfile(source, target)


def fingerprint(path: Path) -> str:
    """A hash of a file's contents, or no text if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
