"""Tune your own training code. `tune`, `run` and `load` are the way in from Python."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tui_hpt.api.calls import load, run, tune
    from tui_hpt.api.results import Best, Run
    from tui_hpt.errors import InputError, Problem

__all__ = ["Best", "InputError", "Problem", "Run", "load", "run", "tune"]
_MODULES = {
    "tune": "api.calls",
    "run": "api.calls",
    "load": "api.calls",
    "Run": "api.results",
    "Best": "api.results",
    "InputError": "errors",
    "Problem": "errors",
}


def __getattr__(name: str) -> Any:
    """Each name is imported when it is first used, so that importing the package takes no time."""
    if name not in _MODULES:
        raise AttributeError(f"module 'tui_hpt' has no attribute '{name}'")
    return getattr(importlib.import_module(f"tui_hpt.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
