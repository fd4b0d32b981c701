"""A trainer's workdir as a part of its state, so that it travels with a copy and with a checkpoint."""

import os
import shutil
import stat
from pathlib import Path
from typing import Any

import torch

from tui_hpt.engine.storage import Damaged

Files = dict[str, dict[str, Any]]
"""By relative path: a link's `target`, a file's `bytes`, `mode` and `time`, or nothing for a folder."""


def read(folder: Path) -> Files:
    """The contents are mapped and not copied, so they must be written out before the files change."""
    files: Files = {}
    for path in _entries(folder):
        name, found = str(path.relative_to(folder)), path.lstat()
        if stat.S_ISLNK(found.st_mode):
            files[name] = {"target": str(path.readlink())}
        elif stat.S_ISDIR(found.st_mode):
            files[name] = {}
        elif stat.S_ISREG(found.st_mode):
            content = torch.from_file(str(path), shared=False, size=found.st_size, dtype=torch.uint8)
            files[name] = {"bytes": content, "mode": stat.S_IMODE(found.st_mode), "time": found.st_mtime_ns}
    return files


def restore(folder: Path, files: Files) -> None:
    """Make the folder hold just these. Files are written in place, since the trainer may have them open."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in reversed(_entries(folder)):
        wanted = files.get(str(path.relative_to(folder)))
        if wanted is None or "target" in wanted or path.is_symlink() or path.is_dir() != (not wanted):
            _remove(path)
    inside = folder.resolve()
    for name, entry in files.items():
        if not (path := folder / name).resolve().is_relative_to(inside):
            raise Damaged(f"A saved workdir names a file outside itself: {name}")
        if "target" in entry:
            path.symlink_to(entry["target"])
        elif not entry:
            path.mkdir(exist_ok=True)
        elif not _is_unchanged(path, entry):
            _write(path, entry)


def _entries(folder: Path) -> list[Path]:
    """Each folder comes before what it holds."""
    return [Path(parent, name) for parent, folders, names in os.walk(folder) for name in sorted(folders + names)]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def _is_unchanged(path: Path, entry: dict[str, Any]) -> bool:
    """By content, since two members may write files of one size within one tick of the clock."""
    if not path.is_file() or path.stat().st_size != len(entry["bytes"]):
        return False
    return torch.equal(torch.from_file(str(path), False, len(entry["bytes"]), dtype=torch.uint8), entry["bytes"])


def _write(path: Path, entry: dict[str, Any]) -> None:
    if path.exists() and (path.stat().st_nlink > 1 or not os.access(path, os.W_OK)):
        path.unlink()  # A hard link shares its contents with a file elsewhere.
    path.write_bytes(entry["bytes"].numpy().data)
    path.chmod(entry["mode"])
    os.utime(path, ns=(entry["time"], entry["time"]))
