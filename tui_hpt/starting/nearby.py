"""The scripts and tables in and just below the current folder."""

import contextlib
import os
import re
from itertools import islice
from pathlib import Path

_LOOKED_AT = 2000
_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".data")
_TAKES_FLAGS = re.compile(rb"add_argument\(|click\.option\(|DEFINE_(float|integer)\(|hydra\.main\(")


def files() -> list[Path]:
    """Scripts that take flags come first."""
    here = _entries(Path())
    folders = [path for path in here if path.is_dir() and not (path / "pyvenv.cfg").exists()]
    found = [*here, *islice((path for folder in folders[:50] for path in _entries(folder)), _LOOKED_AT)]
    scripts = [path for path in found if path.suffix == ".py" and _takes_flags(path)]
    return [*scripts, *(path for path in found if path.suffix.lower() in _TABLES and path.is_file())]


def _entries(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(folder / one.name for one in islice(entries, _LOOKED_AT) if not one.name.startswith("."))
    return []


def _takes_flags(script: Path) -> bool:
    with contextlib.suppress(OSError):
        if script.is_file():
            with script.open("rb") as file:
                return _TAKES_FLAGS.search(file.read(200_000)) is not None
    return False
