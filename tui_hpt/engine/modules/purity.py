"""Whether a model's `forward` keeps anything from one call to the next, such as a count in a global or a list.

Only one that does not can be called less often than the user's own loop would call it.
"""

import dis
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

_LIBRARY = (str(Path(torch.__file__).parent), str(Path(__file__).parent.parent))
_STORES = {"STORE_GLOBAL", "STORE_ATTR", "DELETE_GLOBAL", "DELETE_ATTR", "STORE_SUBSCR", "DELETE_SUBSCR"}
_HARMLESS = {"len", "isinstance", "getattr", "hasattr", "min", "max", "sum", "abs", "round", "iter", "sorted"}
_HARMLESS |= {"get", "items", "keys", "values", "__getitem__"}


def has_effects(call: Callable[[], object]) -> bool:
    """Make the call, and say whether code outside torch stored a value or called something that may have."""
    found = False

    def watch(frame: FrameType, event: str, function: Any) -> None:
        nonlocal found
        if not frame.f_code.co_filename.startswith(_LIBRARY) and not _is_below_library(frame):
            found |= _stores(frame.f_code) if event == "call" else event == "c_call" and not _is_harmless(function)

    outer = sys.getprofile()
    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(outer)
    return found


def _is_below_library(frame: FrameType) -> bool:
    """Whether this is the standard library at work for torch, as `contextlib` or `collections` may be."""
    caller: FrameType | None = frame
    while caller and caller.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names:
        caller = caller.f_back
    return caller is not frame and caller is not None and caller.f_code.co_filename.startswith(_LIBRARY)


@cache
def _stores(code: CodeType) -> bool:
    return any(
        one.opname in _STORES or (one.opname == "STORE_DEREF" and one.argval in code.co_freevars)
        for one in dis.get_instructions(code)
    )


def _is_harmless(function: Any) -> bool:
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    of_tensor = isinstance(getattr(function, "__self__", None), torch.Tensor | torch.Size)
    return of_tensor or package in ("torch", "math") or function.__name__ in _HARMLESS
