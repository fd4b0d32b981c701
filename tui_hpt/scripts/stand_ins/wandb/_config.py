"""`wandb.config`: the script's own settings, with the member's values laid over them."""

from __future__ import annotations

import copy
import os
from typing import Any, Iterator, Mapping

from .errors import ConfigError

DEFAULTS_FILE = "config-defaults.yaml"


class Config:
    """It is no dict, since a setting may be called `values` or `copy`."""

    _items: dict[str, Any]
    _member_values: dict[str, Any]

    def __init__(self, member_values: dict[str, Any]) -> None:
        vars(self).update(_items=copy.deepcopy(member_values), _member_values=member_values)

    def update(self, d: Any = None, allow_val_change: bool | None = None) -> None:
        for name, value in _as_dict(d).items():
            self[name] = value

    def setdefaults(self, d: Any) -> None:
        self.update({name: value for name, value in _as_dict(d).items() if name not in self})

    def get(self, name: str, default: Any = None) -> Any:
        return self._items.get(name, default)

    def keys(self) -> list[str]:
        return list(self._items)

    def items(self) -> list[tuple[str, Any]]:
        return list(self._items.items())

    def as_dict(self) -> dict[str, Any]:
        return dict(self._items)

    _as_dict = as_dict

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self._member_values:
            value = _laid_over(_laid_over(self._items[name], value), self._member_values[name])
        self._items[name] = value

    __setattr__ = __setitem__

    def __getitem__(self, name: str) -> Any:
        return self._items[name]

    def __getattr__(self, name: str) -> Any:
        items = vars(self).get("_items", {})  # Pickle and copy ask before there are any.
        if name not in items:
            raise AttributeError(f"wandb.config has no '{name}'. It has: {', '.join(map(str, items))}")
        return items[name]

    def __contains__(self, name: str) -> bool:
        return name in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def starting_config(member_values: dict[str, Any], given: Any) -> Config:
    """`given` is what the script has passed to `wandb.init`."""
    config = Config(member_values)
    if os.path.isfile(DEFAULTS_FILE):
        config.update(DEFAULTS_FILE)
    config.update(given)
    return config


def _laid_over(below: Any, above: Any) -> Any:
    """Tables are merged at every depth."""
    if not (isinstance(below, Mapping) and isinstance(above, Mapping)):
        return copy.deepcopy(above) if isinstance(above, (dict, list)) else above
    return {**below, **{name: _laid_over(below.get(name), value) for name, value in above.items()}}


def _as_dict(settings: Any) -> dict[str, Any]:
    """From a mapping, a file's name, absl's flags, a named tuple, or an object such as argparse's Namespace."""
    if settings is None:
        return {}
    if isinstance(settings, (Mapping, Config)):
        return dict(settings.items())
    if isinstance(settings, (str, os.PathLike)):
        return _from_file(os.fspath(settings))
    for method in ("flag_values_dict", "_asdict", "to_dict"):
        if hasattr(type(settings), method):
            return dict(getattr(settings, method)())
    if not hasattr(settings, "__dict__"):
        raise ConfigError(f"A config should be a dict or an object with attributes, not {type(settings).__name__}")
    return {name: value for name, value in vars(settings).items() if not name.startswith("__")}


def _from_file(path: str) -> dict[str, Any]:
    """W&B's files give each setting as a table with a `value`."""
    try:
        import yaml
    except ImportError:
        raise ConfigError(f"To read {path}, the script's Python needs PyYAML: pip install pyyaml") from None
    with open(path, encoding="utf-8-sig") as file:
        table = yaml.safe_load(file) or {}
    table.pop("wandb_version", None)
    return {name: one["value"] if isinstance(one, dict) and "value" in one else one for name, one in table.items()}
