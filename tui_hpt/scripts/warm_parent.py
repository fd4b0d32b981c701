"""Runs in the script's own Python, as the process that each member is forked from.

The first member starts as any script does, and tells which libraries it imports. This process then imports those, so
that later members find them loaded. It may be an old Python, and has none of our packages.

It is given a socket. Each request there brings a member's arguments and three descriptors: for its output, its errors,
and what it tells. The answers are a line with the process id, and later one with the exit status.
"""

import array
import gc
import importlib
import importlib.machinery
import json
import os
import socket
import sys
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LIBRARY_FOLDERS = ("/site-packages/", "/dist-packages/", os.path.dirname(os.__file__) + "/")
_HARMLESS_THREADS = ("jemalloc_bg_thd",)
"""They are started anew after a fork."""
_SEED_VARIABLES = (b"PYTHONHASHSEED", b"PL_GLOBAL_SEED")
"""Scripts and Lightning set them to a member's seed, for the processes that they start. No import reads them."""


def serve(connection: socket.socket) -> "dict[str, Any]":
    """Returns only in a member's process, with the request."""
    loaded = 0
    sys.path.insert(0, "")
    while True:
        request, descriptors = _receive(connection)
        sys.path[0] = request["path"]
        lessons = request["lessons"]
        for number in range(loaded, len(lessons)):
            if not _learn(lessons[number], lessons[:number]):
                _answer(connection, {"unsafe": number})
                os._exit(0)
        if len(lessons) > loaded:
            loaded = len(lessons)
            gc.freeze()
        member = os.fork()
        if not member:
            connection.close()
            request["tells"] = descriptors[2]
            for number in (1, 2):
                os.dup2(descriptors[number - 1], number)
                os.close(descriptors[number - 1])
            return request
        for descriptor in descriptors:
            os.close(descriptor)
        _answer(connection, {"pid": member})
        status = os.waitpid(member, 0)[1]
        _answer(connection, {"status": -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)})


def _receive(connection: socket.socket) -> "tuple[dict[str, Any], list[int]]":
    descriptors = array.array("i")
    text, extra, _, _ = connection.recvmsg(1 << 16, socket.CMSG_LEN(3 * descriptors.itemsize))
    if not text:
        os._exit(0)
    descriptors.frombytes(extra[0][2])
    while not text.endswith(b"\n"):
        text += connection.recv(1 << 16)
    return json.loads(text), list(descriptors)


def _answer(connection: socket.socket, answer: "dict[str, int]") -> None:
    connection.sendall(json.dumps(answer).encode() + b"\n")


def _learn(lesson: "list[Any]", earlier: "list[list[Any]]") -> bool:
    """Import a library, with the variables that the script had set by then. Returns whether a fork is still safe."""
    if lesson[0] != "import":
        return True
    settings = {name: value for kind, name, value in earlier if kind == "set"}
    before, modules_before = {name: os.environ.get(name) for name in settings}, set(sys.modules)
    _set_variables(settings)
    try:
        importlib.import_module(lesson[1])
    except BaseException:
        return False
    finally:
        _set_variables(before)
    files = (getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in set(sys.modules) - modules_before)
    is_users = any(isinstance(file, str) and os.path.isabs(file) and not _is_library(file) for file in files)
    return not is_users and _can_fork()


def _set_variables(values: "dict[str, Any]") -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _is_library(file: str) -> bool:
    return any(folder in file for folder in _LIBRARY_FOLDERS)


def _can_fork() -> bool:
    """Neither CUDA nor a thread survives a fork. OpenBLAS ends its threads at one, and later starts them again."""
    for descriptor in os.listdir("/proc/self/fd"):
        if os.path.realpath("/proc/self/fd/" + descriptor).startswith("/dev/nvidia-uvm"):
            return False
    if _threads() > 1:
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
    return _threads() == 1


def _threads() -> int:
    names = []
    for thread in os.listdir("/proc/self/task"):
        try:
            with open("/proc/self/task/" + thread + "/comm") as file:
                names.append(file.read().strip())
        except OSError:
            continue
    return sum(name not in _HARMLESS_THREADS for name in names)


class Observer:
    """In a member, tells of each library that the script imports and of each variable that it sets itself."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._process, self._depth = descriptor, os.getpid(), 0
        self._path, self._folder = list(sys.path), os.getcwd()
        self._unseeded = _random_streams().get("python")
        """The state of Python's stream for as long as only imports have touched it."""
        self._removed: dict[bytes, Any] = {}
        """Variables with their old values. Accelerate removes all for a moment, so only an import makes it count."""
        os.set_inheritable(descriptor, False)
        os.set_blocking(descriptor, False)
        bootstrap = sys.modules["importlib._bootstrap"]
        self._find_and_load = bootstrap._find_and_load_unlocked
        vars(bootstrap)["_find_and_load_unlocked"] = self._import
        for name in ("putenv", "unsetenv"):
            setattr(os, name, self._telling(getattr(os, name)))

    def _import(self, name: str, *rest: "Any") -> "Any":
        if self._depth or not self._is_from_library(name):
            return self._find_and_load(name, *rest)
        while self._removed:
            self._tell("set", os.fsdecode(self._removed.popitem()[0]), None)
        streams = _random_streams()
        self._depth += 1
        try:
            module = self._find_and_load(name, *rest)
        finally:
            self._depth -= 1
        after = _random_streams()
        if streams.get("python") == self._unseeded and _has_only_drawn(self._unseeded, after.get("python")):
            self._unseeded = streams["python"] = after.get("python")  # As rich does, which many libraries import.
        # An import that seeds a stream, or draws from a seeded one, has to happen where the script has it.
        is_tied = any(after.get(stream) != state for stream, state in streams.items())
        self._tell("tied" if is_tied else "import", name, None)
        return module

    def _is_from_library(self, name: str) -> bool:
        """It must also be what the parent would find under that name."""
        top = name.partition(".")[0]
        if top in sys.modules:
            return _is_library(getattr(sys.modules[top], "__file__", None) or "")
        here, there = (importlib.machinery.PathFinder.find_spec(top, path) for path in (sys.path, self._path))
        return bool(here and there and here.origin and here.origin == there.origin and _is_library(here.origin))

    def _telling(self, change: "Any") -> "Any":
        def tell_and_change(name: bytes, *value: bytes) -> None:
            if not self._depth and name not in _SEED_VARIABLES:
                if not value:
                    self._removed[name] = os.environb.get(os.fsencode(name))
                elif self._removed.pop(name, None) != value[0]:
                    self._tell("set", os.fsdecode(name), os.fsdecode(value[0]))
            change(name, *value)

        return tell_and_change

    def _tell(self, *lesson: "Any") -> None:
        if os.getpid() == self._process:
            try:
                os.write(self._descriptor, json.dumps(lesson).encode() + b"\n")
            except OSError:
                return


def _random_streams() -> "dict[str, Any]":
    found = {}
    if hasattr(sys.modules.get("random"), "getstate"):
        found["python"] = sys.modules["random"].getstate()
    if hasattr(sys.modules.get("numpy.random"), "get_state"):
        state = sys.modules["numpy.random"].get_state()
        found["numpy"] = bytes(state[1]), state[2]
    if hasattr(sys.modules.get("torch"), "get_rng_state"):
        state = sys.modules["torch"].get_rng_state()
        found["torch"] = state[:64].tolist()  # Its seed and its place, and how the rest begins.
    return found


def _has_only_drawn(before: "Any", after: "Any") -> bool:
    """Whether a few draws, and no seed, lead from one state of Python's stream to the other."""
    if before is None or before == after:
        return True
    stream = sys.modules["random"].Random()
    stream.setstate(before)
    for _ in range(10):
        words = stream.getstate()[1][:-1]  # The last is the place among them. They change when all have been drawn.
        if words == after[1][:-1]:
            return True
        stream.getrandbits(32 * len(words))
    return False


def _import_from(copy: str) -> None:
    """The user's modules are read from the run's copy, and keep their own paths."""
    loader = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def get_kept_code(self: "Any", name: str) -> "Any":
        return _kept_code(copy, self.path) or get_code(self, name)

    setattr(loader, "get_code", get_kept_code)  # noqa: B010


def _kept_code(copy: str, path: str) -> "Any":
    kept = copy + os.path.abspath(path)
    if _is_library(path) or not os.path.isfile(kept):
        return None
    with open(kept, "rb") as file:
        return compile(file.read(), path, "exec", dont_inherit=True)


def become(request: "dict[str, Any]") -> "tuple[Any, dict[str, Any]]":
    """Make this process what Python would have started for the member. Returns its code and its globals."""
    os.environ.update(request["environment"])
    sys.argv = [request["target"], *request["arguments"]]
    # Python's own stream is seeded afresh by a fork.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    _import_from(request["copy"])
    if request["learns"]:
        Observer(request["tells"])
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if request["is_module"]:  # As `python -m` does it.
        return f"__import__('runpy')._run_module_as_main({request['target']!r})", vars(main)
    path = main.__file__ = os.path.abspath(request["target"])
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__builtins__=sys.modules["builtins"], __cached__=None, __annotations__={})
    return main.__loader__.get_code("__main__"), vars(main)


if __name__ == "__main__":
    _ourselves = sys.modules["__main__"]
    try:
        exec(*become(serve(socket.socket(fileno=int(sys.argv[1])))))
    except Exception as error:
        assert error.__traceback__
        sys.excepthook(type(error), error.with_traceback(error.__traceback__.tb_next), error.__traceback__)
        sys.exit(1)
