"""What a script logs, written as one line of JSON for each step."""

from __future__ import annotations

import json
import numbers
from typing import Any, Callable, Iterator, Mapping


class History:
    def __init__(self, path: str) -> None:
        self._path = path
        self._row: dict[str, float] = {}
        self.step = 0

    def add(self, values: Mapping[str, Any], step: int | None, commit: bool | None) -> None:
        """As in W&B, a call that names its step leaves the row open for more values of that step."""
        if step is not None and step != self.step:
            self.flush()
            self.step = step
        self._row.update(_numbers_in(values))
        if commit or (commit is None and step is None):
            self.flush()
            self.step += 1

    def add_summary(self, values: Mapping[str, Any]) -> None:
        """A row of its own, which follows what has been logged under the same names."""
        row = dict(_numbers_in(values))
        if row.keys() & self._row.keys():
            self.flush()
        self._write(row)

    def flush(self) -> None:
        row, self._row = self._row, {}
        self._write(row)

    def _write(self, row: dict[str, float]) -> None:
        if row:
            with open(self._path, "a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")


class Summary(dict):
    """The latest value under each name. What the script sets here itself is reported too."""

    def __init__(self, report: Callable[[Mapping[str, Any]], None]) -> None:
        vars(self)["_report"] = report

    def update(self, *tables: Any, **more: Any) -> None:
        values = dict(*tables, **more)
        super().update(values)
        self._report(values)

    def _as_dict(self) -> dict[str, Any]:
        return dict(self)

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    __setattr__ = __setitem__

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The run's summary has no '{name}'")
        return self[name]

    def __reduce__(self) -> Any:
        """A copy, as in a checkpoint, is plain data and reports nothing."""
        return dict, (dict(self),)


def _numbers_in(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Under dotted names. Text, pictures and arrays of several numbers are left out."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _numbers_in(value, f"{prefix}{name}.")
        elif (number := _number(value)) is not None:
            yield f"{prefix}{name}", number


def _number(value: Any) -> float | None:
    try:
        if hasattr(type(value), "item"):  # NumPy, torch and JAX.
            value = value.item()
        elif hasattr(type(value), "numpy"):  # TensorFlow.
            value = value.numpy().item()
        return float(value) if isinstance(value, numbers.Real) else None
    except (ValueError, TypeError, RuntimeError, OverflowError, AttributeError):
        return None
