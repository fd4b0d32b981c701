"""A function or a class from the caller's process becomes a file that workers can load, today and at any resume.

It is pickled with all that it refers to, so the caller's script is never run again and a notebook needs no file.
"""

import contextlib
import hashlib
import inspect
import io
import marshal
import pickle
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from tui_hpt.errors import InputError
from tui_hpt.files import home, make_folder, write_atomically
from tui_hpt.journal import runs

_FILE = "given_to_hpt_tui.py"
_LOADER = '''"""Loads what was given to tui_hpt as {name}."""

import pickle
import sys
from pathlib import Path

STRINGS = {names!r}  # A hyperparameter among them may be read under some condition.
sys.path += [folder for folder in {folders!r} if folder not in sys.path]
with Path(__file__).with_suffix(".pickle").open("rb") as file:
    unpickler = pickle.Unpickler(file)
    given, classes = unpickler.load(), unpickler.load()
# So that their objects can be pickled here, and loaded in the script that defines them.
vars(sys.modules["__main__"]).update(classes)
'''
_KEPT_UNUSED = 24 * 3600
"""Seconds for which a file that no run names stays, since its run may be about to start."""


class _Pickler(cloudpickle.Pickler):
    """It notes the script's own classes, and the strings that its code spells out."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes: dict[str, type] = {}
        self.strings: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would leave out its file's name, which tracebacks need.
            self.strings.update(_strings_in(value))
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, type) and value.__module__ == "__main__" and value.__qualname__.isidentifier():
            self.classes[value.__qualname__] = value
        return super().reducer_override(value)


def _strings_in(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType):
        yield from _strings_in(constant.co_consts)
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _strings_in(item)


def name_of(function: Callable[..., Any]) -> str:
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__).strip("<>")


def store(function: Callable[..., Any], earlier: object = None) -> str:
    """Returns its `file.py:name`.

    `earlier` is what a run that is to be continued has in its place. That stands if it has the same source.
    """
    source = _source_digest(function)
    if source and isinstance(earlier, str) and Path(earlier).parent.name.startswith(f"{source}-"):
        return earlier
    pickler = _Pickler(content := io.BytesIO())
    try:
        pickler.dump(function)
        pickler.dump(dict(pickler.classes))
    except (pickle.PicklingError, TypeError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{name_of(function)} uses something that cannot be sent to a worker: {error}. Make that inside it"
        ) from error
    pickled = content.getvalue()
    loader = _LOADER.format(
        name=ascii(name_of(function)).replace('"', ""),
        names=sorted(pickler.strings),
        folders=[str(Path(folder).absolute()) for folder in sys.path],
    ).encode()
    _remove_unused()
    make_folder(folder := home() / "functions" / f"{source}-{_digest(loader, pickled)}")
    write_atomically((folder / _FILE).with_suffix(".pickle"), pickled)
    write_atomically(folder / _FILE, loader)
    return f"{folder / _FILE}:given"


def _source_digest(function: Callable[..., Any]) -> str:
    """Empty if there is no source to go by. Its pickle would not do, since that differs between processes."""
    try:
        return _digest(inspect.getsource(function).encode())
    except (OSError, TypeError):
        return ""


def _digest(*contents: bytes) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return digest.hexdigest()[:16]


def _remove_unused() -> None:
    with contextlib.suppress(OSError):
        old = [one for one in (home() / "functions").iterdir() if time.time() - one.stat().st_mtime > _KEPT_UNUSED]
        named = "".join(str(created.preset) for _, created in runs.newest_first()) if old else ""
        for folder in old:
            if folder.name not in named:
                shutil.rmtree(folder)
