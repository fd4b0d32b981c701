"""A table becomes splits: its target, the rows of each split, and the columns that are learnt from."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.config.data import Data
from tui_hpt.data.encoding import Rows, matrices, plan_for, told
from tui_hpt.data.splits import NAMES, Split, Splits, are_classes, cuts, random_rows
from tui_hpt.errors import InputError
from tui_hpt.tables.joined import Joined
from tui_hpt.tables.table import Column, open_table
from tui_hpt.text import counted

MOST_CLASSES = 10_000


def load(data: Data, report: Callable[[str], None]) -> Splits:
    files = {"train": data.source, "valid": data.valid_file, "test": data.test_file}
    with contextlib.ExitStack() as stack:
        opened = {
            name: stack.enter_context(open_table(Path(file), data.decimal, data.date_format))
            for name, file in files.items()
            if file
        }
        report("encoding the columns")
        return _encode(Joined(opened, data.categorical), data)


def _encode(tables: Joined, data: Data) -> Splits:
    find, notes = tables.main.find, list[str]()
    targets = [find(name, "data.target") for name in data.target]
    y, classes = _target(tables, targets, data)
    usable = np.isfinite(y.reshape(len(y), -1).sum(axis=1))
    if missing := int((~usable).sum()):
        notes.append(f"Left out: {counted(missing, 'row')} with no target")
    weights = _weights(tables.column(find(data.weight, "data.weight"))) if data.weight else None

    apart = {find(name, "data.drop"): "in data.drop" for name in data.drop}
    apart |= {find(data.weight, "data.weight"): "the weights"} if data.weight else {}
    names = [name for name in tables.main.names if name not in targets]
    by = _split_column(tables, [name for name in names if name not in apart], data)
    rows = {name: part[usable[part]] for name, part in tables.rows.items()}
    key = tables.column(by, as_labels=data.split == "group") if by else None
    rows |= _cut(rows["train"], data.shares_beside(rows), data, key, y if classes else None)
    if empty := [name for name, part in rows.items() if not len(part)]:
        raise InputError(f"data: no row is left for the {empty[0]} split")
    if classes and (unseen := np.setdiff1d(y[usable], y[rows["train"]]).astype(int).tolist()):
        notes.append(f"No training row is of the class {', '.join(repr(classes[at]) for at in unseen[:12])}")
    notes.append(f"Split by {data.split} ({by})" if by else "Split at random" + ", stratified by class" * bool(classes))
    apart |= {by: "the split is by it"} if by else {}

    plans = []
    for name in names:
        plan = apart.get(name) or plan_for(tables.column(name), rows["train"], name in tables.categorical)
        if isinstance(plan, str):
            apart[name] = plan
        else:
            plans.append(plan)
    if not plans:
        raise InputError(f"data: no column is left to learn from. {told(plans, apart)[-1] if apart else ''}")
    x, mean, std = matrices(tables, plans, rows, scaled=data.normalize in (None, "feature"))
    parts = {
        name: Split(
            x[name],
            y[part].astype(np.int64) if classes else y[part],
            None if weights is None else weights[part],
            part - tables.rows.get(name, [0])[0],
        )
        for name, part in rows.items()
    }
    how = "given" if data.task else "inferred; data.task overrides it"
    task = (
        f"classification ({how}): {', '.join(map(str, classes[:12]))}{', …' * (len(classes) > 12)}"
        if classes
        else f"regression ({how})"
    )
    notes = [f"Target {', '.join(targets)}: {task}", *notes, *told(plans, apart)]
    columns = [{key: value for key, value in plan.items() if key != "missing"} for plan in plans]
    preprocessing = {"columns": columns, "target": targets, "mean": mean, "std": std}
    return Splits(parts["train"], parts["valid"], parts.get("test"), classes, notes, preprocessing)


def _split_column(tables: Joined, names: list[str], data: Data) -> str | None:
    """The column that holds the time or the group, unless the split is random."""
    if data.split_by:
        return tables.main.find(data.split_by, "data.split_by")
    dates = [name for name in names if not tables.main.holds_numbers(name) and tables.column(name).kind == "date"]
    if dates and not (data.split or data.valid_file):
        raise InputError(
            f"The column '{dates[0]}' holds dates, so a random split might train on the future. "
            'Set data.split = "time" to validate on the latest rows, or "random" or "group" if order does not matter'
        )
    if data.split == "time" and len(dates) != 1:
        raise InputError("data.split_by: should name the column that holds the time")
    return dates[0] if data.split == "time" else None


def _target(tables: Joined, names: list[str], data: Data) -> tuple[NDArray[np.float64], list[Any] | None]:
    columns = [tables.column(name) for name in names]
    first = columns[0]
    if first.problem and data.task == "classification":
        first = tables.column(first.name, as_labels=True)
    else:
        for column in columns:
            column.require_sound(', or set data.task = "classification"')
    known = np.isfinite(first.values)
    if len(np.unique(first.values[known])) < 2:
        raise InputError(
            f"data.target: '{first.name}' has fewer than two different values, so there is nothing to learn"
        )
    inferred = len(columns) == 1 and (first.kind == "label" or are_classes(first.values[known]))
    if not (data.task == "classification" if data.task else inferred):
        if text := [column.name for column in columns if column.kind != "number"]:
            raise InputError(f"data.target: '{text[0]}' does not hold numbers, which regression needs")
        return np.column_stack([column.values for column in columns]), None
    values = np.unique(first.values[known])
    if len(columns) > 1 or len(values) > min(MOST_CLASSES, max(20, known.sum() // 2)):
        raise InputError(
            f"data.target: classes come from one column whose values repeat, and '{first.name}' has {len(values):,} "
            f"in {known.sum():,} rows"
        )
    numbers = [int(value) if value.is_integer() else value for value in values.tolist()]
    classes: list[Any] = first.labels or numbers
    return np.where(known, np.searchsorted(values, first.values), np.nan), classes


def _weights(column: Column) -> NDArray[np.float64]:
    column.require_sound()
    if column.kind != "number" or not (column.values >= 0).all():
        raise InputError(f"data.weight: '{column.name}' should hold a number of 0 or more in every row")
    return column.values


def _cut(
    rows: NDArray[np.intp], shares: tuple[float, float], data: Data, by: Column | None, classes: NDArray[Any] | None
) -> Rows:
    """Share out the source's rows among the splits that have no file of their own."""
    if not by:
        parts = random_rows(len(rows), shares, data.seed, None if classes is None else classes[rows])
    else:
        by.require_sound()
        keys = by.values[rows]
        if (data.split == "time" and by.kind == "label") or np.isnan(keys).any():
            needs = "a date or a number" if data.split == "time" else "a group"
            raise InputError(
                f"data.split_by: '{by.name}' should hold {needs} in every row. For dates of an unusual form, set "
                "data.date_format"
            )
        _, unit, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        wanted = 1 + sum(map(bool, shares))
        if len(sizes) < wanted:
            raise InputError(f"data.split_by: '{by.name}' has too few different values for {wanted} splits")
        order = (
            np.arange(len(sizes)) if data.split == "time" else np.random.default_rng(data.seed).permutation(len(sizes))
        )
        # A group, or a moment, lies wholly on one side of a cut, and each split gets at least one.
        first, second = (int(np.abs(np.cumsum(sizes[order]) - end).argmin()) + 1 for end in cuts(len(rows), shares))
        second = min(max(second, 1 + bool(shares[0])), len(sizes) - bool(shares[1]))
        first = min(first, second - bool(shares[0]))
        side = np.searchsorted([first, second], np.argsort(order), side="right")[unit]
        parts = np.flatnonzero(side == 0), np.flatnonzero(side == 1), np.flatnonzero(side == 2)
    return {name: rows[part] for name, part in zip(NAMES, parts, strict=True) if len(part)}
