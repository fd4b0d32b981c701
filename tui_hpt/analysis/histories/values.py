"""A hyperparameter's values from its cells, and the prior that they suggest."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tui_hpt.analysis.histories.roles import FEW
from tui_hpt.config.priors import Prior, choices
from tui_hpt.tables import cells, labels
from tui_hpt.tables.table import TableFile

_NONE = ("", "None", "null", "NULL", "nan", "NaN", "<NA>", "--", "-")
"""How the tools write None, or that a trial had no such value."""
_WORD = re.compile(r"[A-Za-z][\w-]*")


def read(table: TableFile, name: str) -> list[Any]:
    """A value for each row: a number, a text or None. A tool's own export may mix them, as in `0.1` and `auto`."""
    texts, counts, places = table.spellings(name)
    point = table.loaded.decimal or "."
    column = table.column(name)
    distinct: list[Any]
    if column.kind == "number":
        firsts = np.unique(places, return_index=True)[1]
        distinct = [
            _as_written(text, point) if math.isnan(number) else _whole(number)
            for text, number in zip(texts, column.values[firsts].tolist(), strict=True)
        ]
    elif cells.are_versions(texts):
        distinct = [None if text.strip() in _NONE else text.strip() for text in texts]
    else:
        words = [value for text in texts if isinstance(value := _as_written(text, point), str)]
        if not all(_WORD.fullmatch(word) for word in words) and len(texts) - len(words) > FEW:
            column.require_sound(", or leave the column out with --ignore")
        spelled = labels.labels(texts, counts, table.options, declared=True).labels
        distinct = [_as_written(label or text, point) for text, label in zip(texts, spelled, strict=True)]
    return [distinct[place] for place in places.tolist()]


def _as_written(text: str, point: str) -> Any:
    text = labels.tidy(text)
    if text in _NONE or text in cells.MISSING:
        return None
    is_number = cells.PLAIN[point].fullmatch(text) and not cells.CODE.fullmatch(text)
    return _whole(number) if is_number and math.isfinite(number := float(text.replace(",", "."))) else text


def _whole(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def elements(name: str, values: list[Any], priors: Mapping[str, Prior]) -> dict[str, list[Any]]:
    """Cells that are all lists of numbers of one length become a column for each element."""
    try:
        lists = np.array([json.loads(value) for value in values], float)
    except (ValueError, TypeError, RecursionError):
        return {name: values}
    if lists.ndim < 2 or (name in priors and priors[name].options and not priors[name].shape):
        return {name: values}
    return {
        f"{name}[{','.join(map(str, at))}]": lists[(slice(None), *at)].tolist() for at in np.ndindex(lists.shape[1:])
    }


def as_option(value: Any, prior: Prior) -> Any:
    """A cell as the option that it spells, such as `True` or `[64, 64]`."""

    def spelling(option: Any) -> str:
        return str(option).lower().replace(" ", "").replace("(", "[").replace(")", "]").replace(",]", "]")

    if not isinstance(value, str) or value in prior.options:
        return value
    return next((option for option in prior.options if spelling(option) == spelling(value)), value)


def switch_of(name: str, columns: Mapping[str, list[Any]]) -> str | None:
    """Another hyperparameter whose value decides whether this one is blank, as the optimizer does for momentum."""
    blank = [value is None for value in columns[name]]
    for other, values in columns.items():
        options = {*values}
        # With few rows to each of its values, it could do so by chance.
        can_tell = other != name and len(values) >= 4 * len(options) and None not in options
        if can_tell and len({*zip(values, blank, strict=True)}) == len(options):
            return other
    return None


def are_gaps(values: list[Any]) -> bool:
    """Whether the Nones are too few to have been an option, among numbers that were drawn from a range."""
    return len({*values}) > FEW + 1 and values.count(None) < max(2, 0.05 * len(values))


def assume_prior(values: list[Any]) -> Prior | None:
    distinct = sorted(set(values), key=_order)
    if len(distinct) < 2:
        return None
    are_numbers = all(isinstance(value, int | float) for value in distinct)
    if not are_numbers or (len(distinct) <= FEW and len(values) >= 2 * len(distinct)):
        return choices(distinct)
    low, high, middle = distinct[0], distinct[-1], float(np.median(distinct))
    # The scale on which the middle value lies nearer the middle.
    log = (
        low > 0
        and high >= 10 * low
        and abs(math.log(middle / low, high / low) - 0.5) < abs((middle - low) / (high - low) - 0.5)
    )
    return Prior("loguniform" if log else "uniform", low, high, discrete=all(isinstance(one, int) for one in distinct))


def _order(value: Any) -> tuple[int, Any]:
    """Numbers, then texts with the numbers inside them by size, and None, which often means no limit, last."""
    if isinstance(value, str):
        return 1, [(int(part[:18]), part) if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", value)]
    return (2, 0) if value is None else (0, value)
