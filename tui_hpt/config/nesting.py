"""Values inside tables and lists."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Place = tuple[str, ...]
"""The keys that lead to a value, from the outermost table in."""


def leaves(table: Mapping[str, Any], above: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Each value that is not itself a table with something in it."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), value


def nested(values: Mapping[str, Any], places: Mapping[str, Place]) -> dict[str, Any]:
    """The values, with those that have a place put back into their tables."""
    table: dict[str, Any] = {}
    for name, value in values.items():
        *outer, last = places.get(name, (name,))
        holder = table
        for key in outer:
            holder = holder.setdefault(key, {})
        holder[last] = value
    return table


def items_within(value: Any) -> Iterator[Any]:
    """All that a list or a table holds, at any depth."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield item
            yield from items_within(item)


def mapped(value: Any, change: Callable[[str, Any], Any], name: str = "") -> Any:
    """A copy with `change(dotted name, item)` in the place of each plain item. A list's items go by its name."""
    if isinstance(value, dict):
        return {key: mapped(item, change, f"{name}.{key}" if name else key) for key, item in value.items()}
    if isinstance(value, list):
        return [mapped(item, change, name) for item in value]
    return change(name, value)


def dotted(table: Any) -> Any:
    """A table with the values of the tables inside it under dotted names. Anything else stays as it is."""
    return {".".join(place): value for place, value in leaves(table)} if isinstance(table, dict) else table
