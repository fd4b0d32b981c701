"""A table's target: its classes, or its numbers."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_hpt.data.splits import are_classes
from tui_hpt.errors import InputError
from tui_hpt.tables import cells, labels
from tui_hpt.tables.column import Column, Kind
from tui_hpt.tables.joined import Joined
from tui_hpt.tables.table import TableFile

MOST_CLASSES = 10_000


class Target(NamedTuple):
    y: NDArray[np.float64]
    """(row,) class numbers, or (row, output) values. NaN where the target is missing."""
    classes: list[Any] | None


def read(tables: Joined, names: list[str], declared: dict[str, Kind], task: str | None) -> Target:
    columns = [tables.column(name, declared.get(name)) for name in names]
    first = columns[0]
    if task == "classification":
        first = _as_classes(tables, first, declared.get(first.name))
    else:
        for column in columns:
            column.require_sound(', or set data.task = "classification"')
    if first.kind == "label" and first.name not in declared:
        _require_sure_classes(tables, first)
    known = np.isfinite(first.values)
    values = np.unique(first.values[known])
    if len(values) < 2:
        raise InputError(
            f"data.target: '{first.name}' has fewer than two different values, so there is nothing to learn"
        )
    if task is None and len(columns) == 1 and (first.kind == "label" or are_classes(first.values[known])):
        task = "classification"
    if task != "classification":
        if text := [column.name for column in columns if column.kind != "number"]:
            raise InputError(f"data.target: '{text[0]}' does not hold numbers, which regression needs")
        return Target(np.column_stack([column.values for column in columns]), None)
    if len(columns) > 1 or len(values) > min(MOST_CLASSES, max(20, known.sum() // 2)):
        raise InputError(
            f"data.target: classes come from one column whose values repeat, and '{first.name}' has {len(values):,} "
            f"in {known.sum():,} rows. If these are amounts, list it in data.numeric"
        )
    if first.kind == "number" and first.name not in declared:
        _require_sure_gaps(tables.main, first.name)
    numbers = [int(value) if value.is_integer() else value for value in values.tolist()]
    return Target(np.where(known, np.searchsorted(values, first.values), np.nan), first.labels or numbers)


def _as_classes(tables: Joined, column: Column, declared: Kind | None) -> Column:
    """Numbers serve as classes, unless their text tells more apart, as with `3.1` and `3.10`."""
    known = column.values[np.isfinite(column.values)]
    if declared or not (column.problem or column.kind == "date" or (known % 1).any()):
        return column
    written = tables.column(column.name, "label")
    if column.kind != "number":
        return written
    spellings = np.unique(written.values[np.isfinite(column.values)])
    return written if len(spellings) > len(np.unique(known)) else column


def _require_sure_classes(tables: Joined, column: Column) -> None:
    if column.doubt:
        raise InputError(f"The target '{column.name}' {column.doubt}")
    table = tables.main
    has_na = "NA" in map(labels.tidy, table.spellings(column.name).texts) and "NA" not in column.labels
    if not has_na or table.options.missing is not None:
        return
    # R marks every gap so, but beside EU and AS it may well be a name.
    if not table.loaded.has_na_among_numbers or all(re.fullmatch("[A-Z]{2,5}", one) for one in column.labels):
        raise InputError(
            f"The target '{column.name}' holds NA, which may be a class or a gap. "
            'List the column in data.categorical to keep those rows, or set data.missing = ["NA"]'
        )


def _require_sure_gaps(table: TableFile, name: str) -> None:
    """Beside 1 and 2, `None` or `-` may be a class of its own."""
    if table.holds_numbers(name) or table.options.missing is not None:
        return
    for text in map(labels.tidy, table.spellings(name).texts):
        if cells.is_no_number(text) and not labels.is_missing(text, table.options):
            raise InputError(
                f"The target '{name}' holds {text!r}, which may be a class or a gap. "
                f'List the column in data.categorical to keep those rows, or set data.missing = ["{text}"]'
            )
