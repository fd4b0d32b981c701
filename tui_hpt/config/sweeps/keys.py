"""One table of a sweep file, whose faults are told by the file's own names."""

from collections.abc import Collection, Sequence
from typing import Any

from tui_hpt.config.base import Refusal
from tui_hpt.errors import suggest


class Keys:
    def __init__(self, table: Any, where: str = "") -> None:
        if not isinstance(table, dict):
            raise Refusal(where, f"should be a table of keys and values, not {_shown(table)}")
        self.table: dict[str, Any] = table
        self.where = where

    def __contains__(self, key: str) -> bool:
        return self.table.get(key) is not None

    def name(self, key: str) -> str:
        return f"{self.where}.{key}" if self.where else key

    def refusal(self, key: str, reason: str) -> Refusal:
        return Refusal(self.name(key), reason)

    def allow(self, known: Collection[str], whose: str = "") -> None:
        if unknown := [key for key in self.table if key not in known]:
            raise self.refusal(unknown[0], f"unknown key{whose}. {suggest(unknown[0], known)}")

    def inner(self, key: str) -> "Keys":
        return Keys(self._value(key), self.name(key))

    def text(self, key: str) -> str:
        if not isinstance(value := self._value(key), str) or not value:
            raise self.refusal(key, f"should be text, not {_shown(value)}")
        return value

    def choice(self, key: str, options: Sequence[str], default: str | None = None) -> str:
        if (value := self._value(key, default)) not in options:
            raise self.refusal(key, f"cannot be {_shown(value)}. {suggest(str(value), options)}")
        return str(value)

    def items(self, key: str) -> list[Any]:
        if not isinstance(value := self._value(key), list) or not value:
            raise self.refusal(key, f"should be a list with something in it, not {_shown(value)}")
        return value

    def number(self, key: str, default: float | None = None, *, above: float | None = None) -> float:
        value = self._value(key, default)
        if type(value) not in (int, float) or not abs(value) < 1e100:
            raise self.refusal(key, f"should be a finite number, not {_shown(value)}")
        if above is not None and value <= above:
            raise self.refusal(key, f"should be above {above:g}, not {value:g}")
        return value

    def whole(self, key: str, *, above: float | None = None) -> int:
        if (value := self.number(key, above=above)) % 1:
            raise self.refusal(key, f"should be a whole number, not {value:g}")
        return int(value)

    def _value(self, key: str, default: Any = None) -> Any:
        if key not in self and default is None:
            raise self.refusal(key, "is missing")
        return self.table[key] if key in self else default


def _shown(value: Any) -> str:
    return "nothing" if value is None else repr(value)[:60]
