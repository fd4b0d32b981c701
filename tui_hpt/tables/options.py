"""What a user can say of a table, where its cells leave a doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Options:
    """Each is the key of the same name under a preset's `[data]`. None leaves it to the table."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    totals: bool | None = None
    decimal: str | None = None
    date_format: str | None = None
    missing: Sequence[str] | None = None
    ignore_case: bool | None = None

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{field.name: settings.get(field.name) for field in fields(cls)})


UNSET = Options()
