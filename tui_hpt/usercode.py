"""A user's own code: loading it, telling its errors in its own lines, and seeing which hyperparameters it reads."""

import ast
import contextlib
import errno
import sys
import sysconfig
import traceback
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tui_hpt.errors import InputError, Problem, suggest

_NOT_THEIRS = (
    str(Path(__file__).parent),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    "<",
)
_folders: list[str] = []
_modules: dict[Path, types.ModuleType] = {}


class UserError(Problem):
    """Its message is the user's own part of the traceback."""

    member: int | None = None
    """The one member that it came from, if a block of several was being built."""


def is_exhaustion(error: BaseException) -> bool:
    """The machine ran out of memory or disk, which is no fault of the member that happened to be training."""
    return is_out_of_memory(error) or is_out_of_disk(error)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error) for words in ("out of memory", "allocate memory"))


def is_out_of_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@contextlib.contextmanager
def blamed(member: int | None = None) -> Iterator[None]:
    """Whatever goes wrong inside is the user's to mend."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, Problem) or is_exhaustion(error):
            raise
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_NOT_THEIRS)
        ]
        lines = [*traceback.format_list(frames[-8:]), *traceback.format_exception_only(error)]
        told = UserError("".join(lines).rstrip()[-4000:].encode(errors="backslashreplace").decode())
        told.member = member
        raise told from None


def load(reference: str, key: str) -> Any:
    """The object that `file.py:name` names. The file's neighbours can be imported, as when it runs as a script."""
    file, _, name = reference.rpartition(":")
    path = Path(file)
    if path not in _modules:
        if not path.is_file():
            raise InputError(f"{key}: {path}: no such file")
        if str(path.parent) not in _folders:
            _folders.append(str(path.parent))
            sys.path.insert(0, str(path.parent))
        module = sys.modules.get(path.stem)
        if getattr(module, "__file__", None) != file:  # Otherwise a neighbour has imported it already.
            module = types.ModuleType(f"user_{path.stem}_{len(_modules)}" if module else path.stem)
            module.__file__, sys.modules[module.__name__] = file, module
            with blamed():
                exec(compile(path.read_bytes(), file, "exec"), vars(module))
        assert module
        _modules[path] = module
    if not callable(found := getattr(_modules[path], name, None)):
        own = [
            name
            for name, value in vars(_modules[path]).items()
            if getattr(value, "__module__", "") == _modules[path].__name__
        ]
        raise InputError(f"{key}: {path.name} has no function or class '{name}'. {suggest(name, own)}")
    return found


def project_modules() -> dict[str, Path]:
    """The imported modules that lie in the user's folders, with their files."""
    theirs = tuple(f"{folder}/" for folder in _folders)
    files = {name: str(getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items())}
    return {
        name: Path(file)
        for name, file in files.items()
        if file.startswith(theirs) and not file.startswith(_NOT_THEIRS) and name != "__main__"
    }


def quoted_words() -> set[str]:
    """Each string in the user's imported source. A hyperparameter among them may be read under some condition."""
    found: set[str] = set()
    for file in project_modules().values():
        with contextlib.suppress(OSError, SyntaxError, ValueError):  # It may be a compiled module.
            nodes = ast.walk(ast.parse(file.read_bytes()))
            found |= {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return found


def forget() -> None:
    """The next run in this process reads the user's files afresh, since they may have been edited."""
    for name in project_modules():
        del sys.modules[name]
    for folder in _folders:
        with contextlib.suppress(ValueError):
            sys.path.remove(folder)
    _folders.clear()
    _modules.clear()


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

    def __reduce__(self) -> Any:
        return dict, (dict(self),)
