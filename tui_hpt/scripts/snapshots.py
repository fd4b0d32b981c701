"""A workdir as a state: one file that holds the folder as a launch left it."""

import os
import pickle
import shutil
import tarfile
import zipfile
from pathlib import Path
from typing import Any

from tui_hpt.files import patiently
from tui_hpt.journal.weights import LABEL, WORKDIR, plain_data

Signature = list[tuple[str, int, int]]


def save(workdir: Path, path: Path, about: dict[str, Any]) -> None:
    """The zip has the checksums, and the tar inside it the links, modes and exact times."""

    def write() -> None:
        path.unlink(missing_ok=True)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(LABEL, pickle.dumps(about))
            with archive.open(WORKDIR, "w", force_zip64=True) as file, tarfile.open(fileobj=file, mode="w|") as folder:
                folder.add(workdir, ".")

    path.parent.mkdir(parents=True, exist_ok=True)
    patiently(write)


def relabel(source: Path, path: Path, about: dict[str, Any]) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        new.writestr(LABEL, pickle.dumps(about))
        with old.open(WORKDIR) as folder, new.open(WORKDIR, "w", force_zip64=True) as copy:
            shutil.copyfileobj(folder, copy)


def label_of(path: Path) -> dict[str, Any]:
    return dict(plain_data(path))


def empty(workdir: Path) -> None:
    shutil.rmtree(workdir, ignore_errors=True)
    workdir.mkdir(parents=True, exist_ok=True)


def signature(workdir: Path) -> Signature:
    """It changes when any file does."""
    paths = sorted(Path(folder, name) for folder, _, names in os.walk(workdir) for name in names)
    return [(str(path), (found := path.lstat()).st_size, found.st_mtime_ns) for path in paths]
