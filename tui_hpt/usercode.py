"""A user's own code: loading it, telling its errors in its own lines, and seeing which hyperparameters it reads."""

import ast
import contextlib
import copy
import importlib.util
import os
import re
import sys
import traceback
import types
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import yaml

from tui_hpt import codecopy
from tui_hpt.config.nesting import Place
from tui_hpt.config.secrets import hidden
from tui_hpt.errors import Failure, InputError, Problem, cause_of, suggest

_RELATIVE_IMPORT = re.compile(rb"(?m)^\s*from\s+\.")

stand_ins: dict[str, str] = {}
"""For the run's secrets. They go in before an error is cut short, since a part of a secret would not be found later."""
_modules: dict[Path, types.ModuleType] = {}
_words: dict[str, set[str]] = {}


class UserError(Problem):
    def __init__(self, failure: Failure, member: int | None = None) -> None:
        """`member` is the one that it came from, if a block of several was being built."""
        super().__init__(failure.text)
        self.failure, self.member = failure, member


@contextlib.contextmanager
def blamed(member: int | None = None) -> Iterator[None]:
    """Whatever goes wrong inside is printed in full, and raised as a `UserError` with the user's own lines."""
    process = os.getpid()
    try:
        yield
    except (Exception, SystemExit) as error:
        if os.getpid() != process:
            _end_fork(error)
        if isinstance(error, Problem):
            raise
        with contextlib.suppress(OSError, ValueError):
            traceback.print_exception(error)
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(codecopy.LIBRARIES)]
        lines = [*traceback.format_list(theirs[-8:]), *traceback.format_exception_only(error)]
        text = hidden("".join(lines), stand_ins).rstrip()[-4000:].encode(errors="backslashreplace").decode()
        raise UserError(Failure(text, cause_of(error)), member) from None
    if os.getpid() != process:
        _end_fork(SystemExit(0))


def _end_fork(error: BaseException) -> NoReturn:
    """A process that the user's code has forked ends as a script's would, and never goes on as a second worker."""
    status = error.code if isinstance(error, SystemExit) else 1
    if not isinstance(error, SystemExit):
        traceback.print_exception(error)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status if isinstance(status, int) else int(status is not None))


def load(reference: str, key: str) -> Any:
    """The object that `file.py:name` names. The file's neighbours can be imported, as when it runs as a script."""
    file, _, name = reference.rpartition(":")
    path = Path(file)
    if path not in _modules:
        try:
            codecopy.source(path)
        except OSError:
            raise InputError(f"{key}: {path}: no such file") from None
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        with blamed():
            _modules[path] = _imported(path)
    if not callable(found := getattr(_modules[path], name, None)):
        own = [
            name
            for name, value in vars(_modules[path]).items()
            if getattr(value, "__module__", "") == _modules[path].__name__
        ]
        raise InputError(f"{key}: {path.name} has no function or class '{name}'. {suggest(name, own)}")
    return found


def _imported(path: Path) -> types.ModuleType:
    namesake = sys.modules.get(path.stem)
    if namesake and getattr(namesake, "__file__", None) == str(path):  # A neighbour has imported it already.
        return namesake
    if not (package := _package_of(path)):
        return _run(path, f"user_{path.stem}_{len(_modules)}" if namesake else path.stem)
    parent, name = importlib.import_module(package), f"{package}.{path.stem}"
    if path.stem == "__init__":
        return parent
    if name not in sys.modules:
        vars(parent).setdefault(path.stem, _run(path, name))
    sys.modules.setdefault(path.stem, sys.modules[name])
    return sys.modules[name]


def _run(path: Path, name: str) -> types.ModuleType:
    """Neighbours that import it by its plain name get the same module."""
    module = sys.modules[name] = types.ModuleType(name)
    sys.modules.setdefault(path.stem, module)
    module.__file__ = str(path)
    if name.endswith(f".{path.stem}"):
        module.__spec__ = importlib.util.spec_from_file_location(name, path)
        module.__package__ = name.rpartition(".")[0]
    exec(codecopy.compiled(str(path)), vars(module))
    return module


def _package_of(path: Path) -> str | None:
    """The name of the file's package, which is made importable. None if it has none, or another module has its name."""
    if not (folders := codecopy.packages(path)) or "." in path.stem:
        return None
    top = folders[0]
    if str(top.parent) not in sys.path:
        sys.path.append(str(top.parent))
    if not _is_importable(top) and top.name not in sys.modules and _RELATIVE_IMPORT.search(codecopy.source(path)):
        sys.path.insert(0, str(top.parent))  # It cannot run as a script, so the package goes before its namesake.
    return ".".join(folder.name for folder in folders) if _is_importable(top) else None


def _is_importable(package: Path) -> bool:
    if package.name in sys.modules:
        file = getattr(sys.modules[package.name], "__file__", None)
    else:
        file = getattr(importlib.util.find_spec(package.name), "origin", None)
    return file is not None and Path(file).resolve() == (package / "__init__.py").resolve()


def quoted_words() -> set[str]:
    """Each string in the user's imported source. A hyperparameter among them may be read under some condition."""
    for file in codecopy.modules - _words.keys():
        nodes = ast.walk(ast.parse(codecopy.source(file)))
        _words[file] = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return set().union(*_words.values())


class Watched(dict[str, Any]):
    """Hyperparameters that add each name that is read to `read`."""

    def __init__(self, params: Mapping[str, Any], read: set[str]) -> None:
        super().__init__(params)
        self.read = read

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().get(name, default)

    def pop(self, name: str, *default: Any) -> Any:
        self.read.add(name)
        return super().pop(name, *default)

    def setdefault(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().setdefault(name, default)

    def __iter__(self) -> Iterator[str]:
        # With this overridden, `**params` and `dict(params)` go through `__getitem__`.
        return iter(super().keys())

    def items(self) -> Any:
        self.read.update(self)
        return super().items()

    def values(self) -> Any:
        self.read.update(self)
        return super().values()

    def __copy__(self) -> dict[str, Any]:
        return dict(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        return copy.deepcopy(dict(self), memo)

    def __reduce__(self) -> Any:
        # Of the classes that a pickle can name for a mapping, `torch.load` allows this one by default, and not `dict`.
        return OrderedDict, (), None, None, iter(self.items())


for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_representer(Watched, yaml.SafeDumper.represent_dict)


def among(names: Iterable[str], words: Collection[str], places: Mapping[str, Place]) -> set[str]:
    """The names that are among the words. A dotted name goes by its table, which is what code reads."""
    return {name for name in names if places.get(name, (name,))[0] in words}


def known(names: Collection[str], read: Collection[str], places: Mapping[str, Place]) -> set[str]:
    """The names that were read, or that the code spells out, since members that were not drawn may read those."""
    unread = {*names} - among(names, read, places)
    return ({*names} - unread) | (among(unread, quoted_words(), places) if unread else set())


def number(value: Any, rule: str) -> float:
    """A score that the user's code has given, perhaps as a tensor. `rule` says what it should have been."""
    try:
        return float(value.detach() if hasattr(value, "detach") else value)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"{rule}, not {type(value).__name__}") from None
