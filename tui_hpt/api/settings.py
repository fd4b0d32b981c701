"""Python values as a preset holds them."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from tui_hpt.api import functions
from tui_hpt.config import loading
from tui_hpt.config.priors import NONE
from tui_hpt.errors import InputError
from tui_hpt.journal import runs
from tui_hpt.journal.log import read_created

Settings = Mapping[str, Any]
"""By dotted key, as `--set` has them. None removes a setting."""


def assignments_for(settings: Settings | None, run_name: str | None = None) -> list[str]:
    """Each setting as `KEY=VALUE`."""
    assignments = []
    for key, value in (settings or {}).items():
        given = reference_to(value, key, run_name) if callable(value) else value
        assignments.append(f"{key}=" if given is None else f"{key}={loading.as_typed(_plain(given, key))}")
    return assignments


def reference_to(function: Callable[..., Any], key: str, run_name: str | None) -> str:
    """The `file.py:name` of a function or a class. It is stored, unless the run of that name has it under this key."""
    earlier = runs.named(run_name) if run_name else None
    stored = dict(loading.flatten(read_created(earlier.journal)[0].preset)) if earlier else {}
    return functions.store(function, stored.get(key))


def plain_table(table: Mapping[str, Any], key: str, *, without_code: bool = False) -> loading.Table:
    """A copy that holds only what TOML can. `without_code` leaves out functions and classes."""
    if not isinstance(table, Mapping):
        raise InputError(f"{key}: should be a dict, not {type(table).__name__}")
    copy = {}
    for name, value in table.items():
        if isinstance(value, Mapping):
            copy[str(name)] = plain_table(value, f"{key}.{name}", without_code=without_code)
        elif not (without_code and callable(value)):
            copy[str(name)] = _plain(value, f"{key}.{name}")
    return copy


def _plain(value: Any, key: str) -> Any:
    if hasattr(value, "tolist") and not isinstance(value, type):  # NumPy's and torch's numbers and arrays.
        value = value.tolist()
    if value is None:
        return NONE
    if isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return plain_table(value, key)
    if isinstance(value, list | tuple):
        return [_plain(item, key) for item in value]
    raise InputError(
        f"{key}: a {type(value).__name__} cannot be stored. Give a number, text, a list, or a prior as text, "
        'such as "uniform(0, 1)" or "choices([16, 32])"'
    )
