"""A table's cells become a model's inputs, in the same way for training and for predictions."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from tui_hpt.errors import InputError
from tui_hpt.tables import cells, labels
from tui_hpt.tables.joined import Joined
from tui_hpt.tables.table import Table
from tui_hpt.text import size

Input = dict[str, Any]
"""A column's `name`, and one of: `fill` and `unit` for a number, `categories`, or `is_missing` for its gaps."""
Rows = dict[str, NDArray[np.intp]]
MISSING, UNSEEN = -1, -2
"""The places of labels that are not among an input's categories."""


def width_of(inputs: Iterable[Input]) -> int:
    return sum(len(one["categories"]) if "categories" in one else 1 for one in inputs)


def require_room(inputs: list[Input], rows: int) -> None:
    width = width_of(inputs)
    if (need := 4 * width * rows) > (have := psutil.virtual_memory().total):
        raise InputError(
            f"data: {rows:,} rows of {width:,} inputs take {size(need)}, and this machine has {size(have)}. "
            "Use fewer rows, or train on fewer columns with data.drop"
        )


def read(table: Table, name: str, wanted: Input) -> NDArray[Any]:
    """For each row of the column: its number or NaN, whether that is missing, or its place among the categories."""
    if "categories" in wanted:
        return _places(table, name, wanted["categories"])
    if wanted.get("text"):
        texts, _, places = table.spellings(name)
        return np.array([labels.is_missing(labels.tidy(text), table.options) for text in texts], float)[places]
    column = table.column(name, "number")
    column.require_sound()
    gaps = np.isnan(column.values)
    if "is_missing" in wanted:
        return gaps.astype(np.float64)
    unit = wanted.get("unit", column.unit)
    are_shares = unit == "%" and not column.unit and not (np.abs(column.values) > 1).any()  # As a workbook has them.
    if not (cells.units_agree([unit, column.unit]) or are_shares or gaps.all()):
        here, there = (f"in {one}" if one else "without a unit" for one in (column.unit, unit))
        raise InputError(f"The column '{name}' holds numbers {here}, and the model knows them {there}. Write them so")
    return column.values


def _places(table: Table, name: str, categories: list[str]) -> NDArray[np.intp]:
    spellings = table.spellings(name)
    texts = [labels.tidy(text) for text in spellings.texts]
    places = labels.match(texts, categories, table.options)
    for at, text in enumerate(texts):
        if places[at] < 0:
            places[at] = MISSING if labels.is_missing(text, table.options) else UNSEEN
    return np.array(places)[spellings.places]


def write(out: NDArray[np.float32], wanted: Input, values: NDArray[Any], mean: float, std: float) -> None:
    """Fill `out`, which is (row, `wanted`'s width) zeros, from what `read` gave.

    Numbers are centred while they are float64, since a large offset would swallow their differences.
    """
    if "categories" not in wanted:
        np.divide(_filled(values, wanted) - mean, std, out=out[:, 0], casting="same_kind")
        return
    if mean:
        out[:] = -mean / std
    known = np.flatnonzero(values >= 0)
    out[known, values[known]] = (1 - mean) / std


def _filled(values: NDArray[np.float64], wanted: Input) -> NDArray[np.float64]:
    gaps = np.isnan(values)
    return np.where(gaps, wanted["fill"], values) if gaps.any() else values


def matrices(
    tables: Joined, inputs: list[Input], rows: Rows, *, scaled: bool
) -> tuple[dict[str, NDArray[np.float32]], list[float], list[float]]:
    """Each split's (row, input) matrix, and each input's mean and deviation."""
    require_room(inputs, sum(map(len, rows.values())))
    x = {split: np.zeros((len(part), width_of(inputs)), np.float32) for split, part in rows.items()}
    means: list[float] = []
    stds: list[float] = []
    for wanted in inputs:
        parts = [read(table, table.find(wanted["name"], "data"), wanted) for table in tables.tables.values()]
        values = np.concatenate(parts)
        mean, std = 0.0, 1.0
        if scaled and "fill" in wanted:
            train = _filled(values[rows["train"]], wanted)
            mean, std = float(train.mean()), float(train.std())
        start, width = len(means), width_of([wanted])
        for split, part in rows.items():
            write(x[split][:, start : start + width], wanted, values[part], mean, std)
        means += [mean] * width
        stds += [std] * width
    return x, means, stds
