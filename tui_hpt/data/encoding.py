"""A table's cells become a model's inputs, in the same way for training and for predictions."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from tui_hpt.data.splits import Entries
from tui_hpt.errors import InputError
from tui_hpt.tables import cells, labels
from tui_hpt.tables.joined import Joined
from tui_hpt.tables.table import TableFile
from tui_hpt.text import size

Input = dict[str, Any]
"""A column's `name`, and one of: `fill` and `unit` for a number, `categories`, or `is_missing` for its gaps."""
Rows = dict[str, NDArray[np.intp]]
MISSING, UNSEEN = -1, -2
"""The places of labels that are not among an input's categories."""
_WIDE, _SPARSE_FROM = 256, 8
"""A table with so many inputs, and so many for each of its columns, is stored by its entries."""


def width_of(inputs: Iterable[Input]) -> int:
    return sum(len(one["categories"]) if "categories" in one else 1 for one in inputs)


def require_room(rows: int, width: int) -> None:
    if (need := 4 * width * rows) > (have := psutil.virtual_memory().total):
        raise InputError(
            f"data: {rows:,} rows of {width:,} numbers take {size(need)}, and this machine has {size(have)}. "
            "Use fewer rows, or train on fewer columns with data.drop"
        )


def read(table: TableFile, name: str, wanted: Input) -> NDArray[Any]:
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


def _places(table: TableFile, name: str, categories: list[str]) -> NDArray[np.intp]:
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
    tables: Joined, inputs: list[Input], rows: Rows, normalize: str | None
) -> tuple[dict[str, Any], list[float], list[float]]:
    """Each split's (row, input) matrix or its `Entries`, and each input's mean and deviation."""
    width, scaled = width_of(inputs), normalize in (None, "feature")
    as_entries = width >= max(_WIDE, _SPARSE_FROM * len(inputs)) and (scaled or normalize == "none")
    require_room(sum(map(len, rows.values())), 2 * len(inputs) if as_entries else width)
    x = {split: _zeros(len(part), inputs, as_entries=as_entries) for split, part in rows.items()}
    means: list[float] = []
    stds: list[float] = []
    for place, wanted in enumerate(inputs):
        parts = [read(table, table.find(wanted["name"], "data"), wanted) for table in tables.tables.values()]
        values = np.concatenate(parts)
        mean, std = 0.0, 1.0
        if scaled and "fill" in wanted:
            train = _filled(values[rows["train"]], wanted)
            mean, std = float(train.mean()), float(train.std())
        start, count = len(means), width_of([wanted])
        for split, part in rows.items():
            if not isinstance(out := x[split], Entries):
                write(out[:, start : start + count], wanted, values[part], mean, std)
            elif "categories" in wanted:
                out.values[:, place], out.columns[:, place] = values[part] >= 0, start + values[part].clip(0)
            else:
                write(out.values[:, place, None], wanted, values[part], mean, std)
                out.columns[:, place] = start
        means += [mean] * count
        stds += [std] * count
    return x, means, stds


def _zeros(rows: int, inputs: list[Input], *, as_entries: bool) -> NDArray[np.float32] | Entries:
    if as_entries:
        shape = rows, len(inputs)
        return Entries(np.zeros(shape, np.float32), np.zeros(shape, np.int32), width_of(inputs))
    return np.zeros((rows, width_of(inputs)), np.float32)
