"""A table becomes splits: the target, the rows of each split, and each column's encoding from the training rows."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from tui_hpt.config.data import Data
from tui_hpt.data.splits import NAMES, Split, Splits, are_classes, cuts, random_rows
from tui_hpt.errors import InputError
from tui_hpt.tables.table import Column, Table, open_table
from tui_hpt.text import counted, size

MOST_CATEGORIES = 100
MOST_CLASSES = 10_000
_ID = re.compile(r"(?i:(.*[_ .-])?(id|uuid|key|index|idx)|no\.?|row.?n(ame|umber)s?|column 1|unnamed: 0)|.*[a-z]I[dD]")

Rows = dict[str, NDArray[np.intp]]


class _Tables:
    """The source, and any files of the user's own splits, read as one table."""

    def __init__(self, tables: dict[str, Table], data: Data) -> None:
        self.main, self._tables = tables["train"], tables
        self.categorical = {self.main.find(name, "data.categorical") for name in data.categorical}
        ends = np.cumsum([table.rows for table in tables.values()])
        self.rows = {
            name: np.arange(end - table.rows, end) for (name, table), end in zip(tables.items(), ends, strict=True)
        }

    def column(self, name: str, *, as_labels: bool = False) -> Column:
        as_labels |= name in self.categorical
        parts = [
            table.column(table.find(name, f"data.{split}_file"), as_labels=as_labels)
            for split, table in self._tables.items()
        ]
        if len(parts) == 1:
            return parts[0]
        kinds = sorted({part.kind for part in parts if np.isfinite(part.values).any()}) or ["number"]
        problem = next((part.problem for part in parts if part.problem), None)
        if len(kinds) > 1:
            problem = problem or f"holds {kinds[0]}s in one file and {kinds[1]}s in another. Mend that"
        spellings = {
            label.casefold() if len(label) > 1 else label: label for part in reversed(parts) for label in part.labels
        }
        labels = sorted(spellings.values())
        places = {key: labels.index(label) for key, label in spellings.items()} if len(labels) <= MOST_CLASSES else {}
        for part in parts:
            if part.labels and places:
                moved = np.array(
                    [places[label.casefold() if len(label) > 1 else label] for label in part.labels] + [np.nan]
                )
                part.values = moved[np.nan_to_num(part.values, nan=-1).astype(int)]
        return Column(name, kinds[0], np.concatenate([part.values for part in parts]), labels, problem)


def load(data: Data, report: Callable[[str], None]) -> Splits:
    files = {"train": data.source, "valid": data.valid_file, "test": data.test_file}
    with contextlib.ExitStack() as stack:
        opened = {
            name: stack.enter_context(open_table(Path(file), data.decimal, data.date_format))
            for name, file in files.items()
            if file
        }
        report("encoding the columns")
        return _encode(_Tables(opened, data), data)


def _encode(tables: _Tables, data: Data) -> Splits:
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
    dates = [
        name
        for name in names
        if name not in apart and not tables.main.holds_numbers(name) and tables.column(name).kind == "date"
    ]
    by = (
        find(data.split_by, "data.split_by")
        if data.split_by
        else dates[0]
        if data.split == "time" and len(dates) == 1
        else None
    )
    if dates and not (data.split or data.valid_file):
        raise InputError(
            f"The column '{dates[0]}' holds dates, so a random split might train on the future. "
            'Set data.split = "time" to validate on the latest rows, or "random" or "group" if order does not matter'
        )
    if data.split == "time" and not by:
        raise InputError("data.split_by: should name the column that holds the time")
    rows = {name: part[usable[part]] for name, part in tables.rows.items()}
    key = tables.column(by, as_labels=data.split == "group") if by else None
    rows |= _cut(rows["train"], data.shares_beside(rows), data, key, y if classes else None)
    if empty := [name for name, part in rows.items() if not len(part)]:
        raise InputError(f"data: no row is left for the {empty[0]} split")
    notes.append(f"Split by {data.split} ({by})" if by else "Split at random" + ", stratified by class" * bool(classes))
    apart |= {by: "the split is by it"} if by else {}

    plans = []
    for name in names:
        plan = apart.get(name) or _plan(tables.column(name), rows["train"], name in tables.categorical)
        if isinstance(plan, str):
            apart[name] = plan
        else:
            plans.append(plan)
    if not plans:
        raise InputError(f"data: no column is left to learn from. {_told(plans, apart)[-1] if apart else ''}")
    x, mean, std = _matrices(tables, plans, rows, scaled=data.normalize in (None, "feature"))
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
    notes = [f"Target {', '.join(targets)}: {task}", *notes, *_told(plans, apart)]
    columns = [{key: value for key, value in plan.items() if key != "missing"} for plan in plans]
    preprocessing = {"columns": columns, "target": targets, "mean": mean, "std": std}
    return Splits(parts["train"], parts["valid"], parts.get("test"), classes, notes, preprocessing)


def _target(tables: _Tables, names: list[str], data: Data) -> tuple[NDArray[np.float64], list[Any] | None]:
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


def _plan(column: Column, train: NDArray[np.intp], categorical: bool) -> dict[str, Any] | str:
    """How a column is encoded, or why it is left out."""
    if column.kind == "date":
        return "dates"
    column.require_sound(", or list the column in data.categorical or data.drop")
    values = column.values[train]
    known = values[np.isfinite(values)]
    if not len(known) or (known.min() == known.max() and (column.kind == "number" or len(known) == len(values))):
        return "constant" if len(known) else "empty"
    missing = int(np.isnan(column.values).sum())
    if column.kind == "label":
        counts = np.bincount(known.astype(int))
        if not categorical and np.count_nonzero(counts) > max(20, len(known) / 2):
            return "an id or free text"
        common = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))])
        return {"name": column.name, "categories": [column.labels[at] for at in common], "missing": missing}
    steps = np.diff(column.values)
    if len(steps) > 20 and np.mean(steps == 1) > 0.99:
        return "a row number"
    if _ID.fullmatch(column.name) and not (known % 1).any() and len(np.unique(known)) > max(20, len(known) / 2):
        return "an id"
    return {"name": column.name, "fill": float(np.median(known)), "missing": missing}


def _matrices(
    tables: _Tables, plans: list[dict[str, Any]], rows: Rows, *, scaled: bool
) -> tuple[dict[str, NDArray[np.float32]], list[float], list[float]]:
    """Numbers are centred while they are float64, since a large offset would swallow their differences."""
    width = sum(len(plan.get("categories", [0])) for plan in plans)
    if (need := 4 * width * sum(map(len, rows.values()))) > (have := psutil.virtual_memory().total):
        raise InputError(
            f"data: the table's {width:,} inputs take {size(need)}, and this machine has {size(have)}. "
            "Leave columns out with data.drop"
        )
    x = {name: np.zeros((len(part), width), np.float32) for name, part in rows.items()}
    means: list[float] = []
    stds: list[float] = []
    for plan in plans:
        column, at = tables.column(plan["name"]), len(means)
        if "categories" in plan:
            places = {label: place for place, label in enumerate(plan["categories"])}
            slots = np.array([places.get(label, -1) for label in column.labels] + [-1])[
                np.nan_to_num(column.values, nan=-1).astype(int)
            ]
            for name, part in rows.items():
                hit = np.flatnonzero(slots[part] >= 0)
                x[name][hit, at + slots[part][hit]] = 1
            means, stds = means + [0.0] * len(places), stds + [1.0] * len(places)
        else:
            values = np.nan_to_num(column.values, nan=plan["fill"], copy=False)
            train = values[rows["train"]]
            means.append(float(train.mean()) if scaled else 0.0)
            stds.append(float(train.std()) if scaled else 1.0)
            for name, part in rows.items():
                x[name][:, at] = (values[part] - means[-1]) / stds[-1]
    return x, means, stds


def _told(plans: list[dict[str, Any]], apart: dict[str, str]) -> list[str]:
    def listed(title: str, parts: list[str]) -> list[str]:
        return [f"{title}: {', '.join(parts[:60])}" + f" and {len(parts) - 60:,} more" * (len(parts) > 60)] * bool(
            parts
        )

    def gaps(plan: dict[str, Any], form: str) -> str:
        return form.format(plan["missing"]) if plan["missing"] else ""

    numbers = [plan["name"] + gaps(plan, " ({:,} filled with the median)") for plan in plans if "fill" in plan]

    def count(plan: dict[str, Any]) -> str:
        return "the commonest " * (len(plan["categories"]) == MOST_CATEGORIES) + str(len(plan["categories"]))

    labels = [f"{plan['name']} ({count(plan)}{gaps(plan, '; {:,} missing')})" for plan in plans if "categories" in plan]
    left = [f"{name} ({why})" for name, why in apart.items()]
    return listed("Numbers", numbers) + listed("Categories, one input for each", labels) + listed("Left out", left)
