"""What all preset models share: strictness, lengths and durations."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, PlainValidator, model_validator

DEFAULT_STEPS = 2000
UNTIL_IT_ENDS = 10**9
"""The budget of a script that is given none."""
MAX_STEPS = 10**12
MAX_MEMBERS = 100_000


class Section(BaseModel):
    """A table of a preset. The docstring under a field is its help."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _booleans_are_not_numbers(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        for name, value in table.items():
            field = cls.model_fields.get(name)
            if isinstance(value, bool) and field and field.annotation not in (bool, bool | None):
                raise Refusal(f".{name}", f"cannot be {str(value).lower()}")
        return table


class Refusal(ValueError):
    """A rule that spans several keys was broken. `key` is the one to change; a leading dot means in this table."""

    def __init__(self, key: str, reason: str) -> None:
        super().__init__(reason)
        self.key = key


def require_plain(value: Any) -> Any:
    """What passes through to a user's code must survive being stored as JSON."""
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("should be a finite number, text, true or false, or a list or table of those") from None
    return value


class Span(NamedTuple):
    amount: float
    in_epochs: bool


def span(length: int | str) -> Span:
    """Read `100`, `"100 steps"` or `"2.5 epochs"`."""
    match = re.fullmatch(r"\s*(\d[\d_]*\.?\d*(?:e\d{1,2})?|\.\d+)\s*(epoch|step)?s?\s*", str(length).lower())
    if match and (amount := float(match[1])) <= MAX_STEPS and (match[2] == "epoch" or amount.is_integer()):
        return Span(amount, match[2] == "epoch")
    raise ValueError(f'should be a whole number of steps up to {MAX_STEPS:.0e}, or a length such as "2 epochs"')


def _length(*, may_be_zero: bool) -> Callable[[Any], int | str]:
    def validate(value: Any) -> int | str:
        amount, in_epochs = span(value)
        if not amount and not may_be_zero:
            raise ValueError("should be greater than 0")
        return f"{amount:.12g} epoch{'' if amount == 1 else 's'}" if in_epochs and amount else int(amount)

    return validate


def _seconds(value: Any) -> float:
    text = str(value).lower().replace(" ", "")
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
    part = r"(\d{1,9}(?:\.\d+)?)(d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
    if re.fullmatch(r"\d{1,9}(\.\d+)?(e-\d+)?", text):
        total = float(text)
    elif re.fullmatch(r"\d{1,9}:\d\d:\d\d", text):
        total = sum(int(amount) * units[unit] for amount, unit in zip(text.split(":"), "hms", strict=True))
    elif re.fullmatch(f"({part})+", text):
        total = sum(float(amount) * units[unit[0]] for amount, unit in re.findall(part, text))
    else:
        total = 0
    if total <= 0:
        raise ValueError('should be seconds above 0, or a time such as "90s", "1h30m" or "2d"')
    return float(total)


Length = Annotated[int | str, PlainValidator(_length(may_be_zero=False))]
LengthOrZero = Annotated[int | str, PlainValidator(_length(may_be_zero=True))]
Duration = Annotated[float, PlainValidator(_seconds)]
