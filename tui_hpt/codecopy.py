"""A run's own copy of the user's code, so that they can go on editing while it trains.

The copy mirrors absolute paths. A worker imports from it, but each module keeps its real `__file__`, so that it finds
the files beside it and tracebacks name the user's own files.
"""

import contextlib
import importlib.machinery as machinery
import importlib.util
import linecache
import multiprocessing.spawn
import os
import shutil
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from tui_hpt.files import fingerprint, write_atomically

MOST_FOLDERS, MOST_FILES, LARGEST_FILE = 500, 2000, 5_000_000
"""What is copied at the start. A module beyond these limits is copied when it is first imported."""
LIBRARIES = (
    f"{Path(__file__).parent}/",
    *(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *(f"{folder}/" for folder in (*site.getsitepackages(), site.getusersitepackages())),
    "<",
)
"""How the names of files start that are not the user's own."""

_copy: Path | None = None
_imported: dict[str, str] = {}
modules: set[str] = set()
"""The files of the user's that this process has imported."""


def mirror(copy: Path, path: str | Path) -> Path:
    return copy / os.path.abspath(path).lstrip("/")  # noqa: PTH100 (it also takes `..` out)


def make(copy: Path, named: Iterable[str]) -> None:
    """Copy the small ones of these files, and the Python files around those that are code. An earlier copy goes."""
    files = [Path(name) for name in named]
    draft = copy.with_name(f"{copy.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    code = [file for file in files if file.suffix == ".py"]
    above = {package for file in code for package in packages(file)}
    around = _modules_in({file.parent for file in code} | above)
    for path in (*files, *(package / "__init__.py" for package in above), *around):
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if path.is_file() and path.stat().st_size <= LARGEST_FILE:
                mirror(draft, path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, mirror(draft, path))
    shutil.rmtree(copy, ignore_errors=True)
    draft.rename(copy)


def install(copy: Path) -> None:
    """From now on this process, and those that multiprocessing starts from it, import the user's modules from here."""
    global _copy
    was_installed, _copy = _copy is not None, copy
    if was_installed:
        return
    sys.meta_path.insert(0, _Finder())
    prepare = multiprocessing.spawn.get_preparation_data

    def prepare_with_copy(name: str) -> dict[str, Any]:
        """A spawned process unpickles this before anything of the user's."""
        return prepare(name) | {__name__: _Installer()}

    multiprocessing.spawn.get_preparation_data = prepare_with_copy


def packages(file: Path) -> list[Path]:
    """The folders of the packages that a module is in, the outermost first."""
    found: list[Path] = []
    for folder in file.parents:
        kept = mirror(_copy, folder) if _copy else folder
        if not (folder.name.isidentifier() and os.path.isfile(kept / "__init__.py")):  # noqa: PTH113 (it never raises)
            break
        found.insert(0, folder)
    return found


def source(path: str | Path) -> bytes:
    """A module's text as the run first found it."""
    if not _copy:
        return Path(path).read_bytes()
    if not (kept := mirror(_copy, path)).is_file():
        content = Path(path).read_bytes()
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(kept, content, durable=False)
    return kept.read_bytes()


def compiled(path: str) -> CodeType:
    content = source(path)
    code = compile(content, path, "exec", dont_inherit=True)
    # With no time, the entry is never checked against the file, so tracebacks show the lines that ran.
    linecache.cache[path] = len(content), None, importlib.util.decode_source(content).splitlines(True), path
    modules.add(path)
    if _copy:
        _imported[os.path.abspath(path)] = fingerprint(mirror(_copy, path))  # noqa: PTH100
    return code


def take_imported() -> dict[str, str]:
    """The fingerprints of the modules that were imported since the last call."""
    taken = dict(_imported)
    _imported.clear()
    return taken


class _Installer:
    def __reduce__(self) -> Any:
        return install, (_copy,)


class _Loader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compiled(self.path)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if not spec or spec.origin is None:  # The file may have been moved or deleted since.
            return _from_copy(name, path or sys.path) or spec
        if type(spec.loader) is machinery.SourceFileLoader and not spec.origin.startswith(LIBRARIES):
            spec.loader = _Loader(name, spec.origin)
        return spec


def _from_copy(name: str, folders: Iterable[str]) -> machinery.ModuleSpec | None:
    assert _copy
    last = name.rpartition(".")[2]
    for place in (Path(folder, last) for folder in folders if not f"{folder}/".startswith(LIBRARIES)):
        for file in (place / "__init__.py", place.with_name(f"{last}.py")):
            if mirror(_copy, file).is_file():
                return importlib.util.spec_from_file_location(name, file, loader=_Loader(name, str(file)))
        if not place.exists() and any(mirror(_copy, place).glob("*.py")):  # A package without __init__.py.
            spec = machinery.ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [str(place)]
            return spec
    return None


def _modules_in(folders: Iterable[Path]) -> Iterator[Path]:
    """Those nearest the top first. Folders that cannot be imported, and virtual environments, are left out."""
    waiting, files = deque(sorted(folders)), 0
    given = set(waiting)
    for _ in range(MOST_FOLDERS):
        if not waiting or files >= MOST_FILES:
            return
        with contextlib.suppress(OSError), os.scandir(waiting.popleft()) as found:
            entries = [entry for entry, _ in zip(found, range(10 * MOST_FILES), strict=False)]
            if any(entry.name in ("pyvenv.cfg", "conda-meta", "journal.jsonl") for entry in entries):
                continue
            for entry in entries:
                if entry.name.endswith(".py"):
                    files += 1
                    yield Path(entry)
                elif entry.name.isidentifier() and entry.name != "__pycache__" and entry.is_dir():
                    waiting.extend({Path(entry)} - given)
