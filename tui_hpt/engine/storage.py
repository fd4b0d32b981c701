"""States on disk. Reading one never runs code."""

import pickle
from collections import Counter, OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch

from tui_hpt.errors import Problem
from tui_hpt.files import patiently

_PLAIN = (type(None), bool, int, float, complex, str, bytes, torch.Size, torch.dtype, torch.device)
_DTYPES = {type(np.dtype(code)) for code in "?bBhHiIlLqQefdFDUS"}
# What rebuilds NumPy's arrays and numbers. Arrays of objects, which could hold anything, are not among them.
_DATA_TYPES: list[Any] = [
    np.zeros(0).__reduce__()[0],
    np.float64(0).__reduce__()[0],
    np.ndarray,
    np.dtype,
    bytes,
    *_DTYPES,
]


class Damaged(Problem):
    pass


class _Sink:
    """torch reports a full disk as a puzzle about positions in a zip file, so keep the real error."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.error: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            return self.file.write(data)
        except OSError as error:
            self.error = error
            raise

    def flush(self) -> None:
        self.file.flush()


def save(value: Any, path: Path) -> None:
    def write() -> None:
        path.unlink(missing_ok=True)  # It may have a second name in a checkpoint.
        with path.open("xb") as file:
            sink: Any = _Sink(file)
            try:
                torch.save(value, sink)
            except RuntimeError as error:
                raise sink.error or error from None

    try:
        patiently(write)
    except OSError:
        path.unlink(missing_ok=True)  # Half a file would keep a full disk full.
        raise


def load(source: Path | BinaryIO) -> Any:
    try:
        with torch.serialization.safe_globals(_DATA_TYPES):
            return torch.load(source, map_location="cpu", weights_only=True, mmap=isinstance(source, Path))
    except pickle.UnpicklingError:
        raise Damaged(f"{source} holds more than tensors and plain data, so it was not loaded") from None


def detached(value: Any, place: str = "the state") -> Any:
    """A copy on the CPU that shares no memory with the original. It refuses what could not be loaded again."""
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", copy=True)
    if isinstance(value, np.ndarray | np.generic) and type(value.dtype) in _DTYPES:
        return np.array(value) if isinstance(value, np.ndarray) else value
    if isinstance(value, Mapping):
        kind: Any = type(value) if type(value) in (OrderedDict, Counter) else dict
        copy = kind({detached(key, place): detached(item, f"{place}[{key!r}]") for key, item in value.items()})
        if hasattr(value, "_metadata"):  # A module's state_dict carries the versions of its layers.
            vars(copy)["_metadata"] = detached(value._metadata)
        return copy
    if type(value) in (list, tuple, set):
        return type(value)(item if type(item) in _PLAIN else detached(item, f"an item of {place}") for item in value)
    if type(value) in _PLAIN:
        return value
    raise TypeError(f"{place} is a {type(value).__name__}. State may hold tensors, NumPy values and plain Python data")


def size(value: Any) -> int:
    """About how many bytes it holds."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return value.nbytes
    if isinstance(value, list | tuple):
        # Looking at each number of a random stream's state would take longer than a small step.
        return 8 * len(value) if {*map(type, value)} <= {int, float} else sum(map(size, value))
    return sum(map(size, value.values())) if isinstance(value, Mapping) else 8
