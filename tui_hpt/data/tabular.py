"""A table becomes splits: its target, the rows of each split, and the columns that are learnt from."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.config.data import Data
from tui_hpt.data import targets
from tui_hpt.data.columns import Choices
from tui_hpt.data.encoding import Rows, matrices
from tui_hpt.data.splits import NAMES, Split, Splits, cuts, random_rows
from tui_hpt.errors import InputError
from tui_hpt.tables import dates
from tui_hpt.tables.column import Column, Kind
from tui_hpt.tables.joined import Joined
from tui_hpt.tables.options import Options
from tui_hpt.tables.table import TableFile, open_table
from tui_hpt.text import counted


def load(data: Data, report: Callable[[str], None]) -> Splits:
    options = Options.among(vars(data))
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(open_table(Path(str(data.source)), options, data.target))
        opened = {"train": source}
        for split, file in (("valid", data.valid_file), ("test", data.test_file)):
            if file:
                opened[split] = stack.enter_context(open_table(Path(file), options, data.target, source.habits))
        for table in opened.values():
            if table.repeated:
                raise InputError(f"{table.path}: two columns are called '{table.repeated[0]}'. Rename one")
        report("encoding the columns")
        return _encode(Joined(opened), data)


def _encode(tables: Joined, data: Data) -> Splits:
    main = tables.main
    declared = _declared_kinds(main, data)
    target_names = [main.find(name, "data.target") for name in data.target]
    y, classes = targets.read(tables, target_names, declared, data.task)
    notes = [_describe_target(target_names, classes, data), *main.notes]
    notes += [
        f"{table.path.name}: {note}" for table in tables.tables.values() if table is not main for note in table.notes
    ]
    usable = np.isfinite(y.reshape(len(y), -1).sum(axis=1))
    if missing := int((~usable).sum()):
        notes.append(f"Left out: {counted(missing, 'row')} with no target")
    weight = data.weight and main.find(data.weight, "data.weight")
    weights = _weights(tables.column(weight, declared.get(weight))) if weight else None

    names = [name for name in main.names if name not in target_names]
    left_out = {main.find(name, "data.drop"): "in data.drop" for name in data.drop}
    by = _split_column(main, names, left_out, data)
    rows = {split: part[usable[part]] for split, part in tables.rows.items()}
    key = _split_key(tables, by, data) if by else None
    rows |= _cut(rows["train"], data.shares_beside(rows), data, key, y if classes else None)
    if empty := [split for split, part in rows.items() if not len(part)]:
        raise InputError(f"data: no row is left for the {empty[0]} split")
    if classes and (unseen := np.setdiff1d(y[usable], y[rows["train"]]).astype(int).tolist()):
        notes.append(f"No training row is of the class {', '.join(repr(classes[at]) for at in unseen[:12])}")
    if by:
        notes.append(f"Split by {data.split} ({by})")
    else:
        notes.append("Split at random, stratified by class" if classes else "Split at random")

    listed = {main.find(name, "data.inputs") for name in data.inputs}
    if given_away := listed & {*target_names}:
        raise InputError(f"data.inputs: '{min(given_away)}' is the target")
    for name, role in ((weight, "the weights"), (by, "the split is by it")):
        if name and name not in listed:
            left_out[name] = role
    choices = Choices(rows["train"], data.mark_missing, left_out=left_out)
    for name in names:
        if listed and name not in listed:
            left_out.setdefault(name, "not in data.inputs")
        if name not in left_out:
            column = tables.column(name, declared.get(name))
            if column.kind == "date" and name in listed:
                raise InputError(f"data.inputs: '{name}' holds dates. List it in data.numeric or data.categorical too")
            choices.consider(column, wanted=name in declared or name in listed, unnamed=name in main.unnamed)
    if not choices.inputs:
        raise InputError(" ".join(["data: no column is left to learn from.", *choices.notes()]))

    x, mean, std = matrices(tables, choices.inputs, rows, data.normalize)
    parts = {
        split: Split(
            x[split],
            y[part].astype(np.int64) if classes else y[part],
            None if weights is None else weights[part],
            part - tables.rows.get(split, [0])[0],
        )
        for split, part in rows.items()
    }
    preprocessing = {"columns": choices.inputs, "target": target_names, "mean": mean, "std": std}
    preprocessing |= {"table": asdict(main.habits) | {"names": main.names}}
    return Splits(parts["train"], parts["valid"], parts.get("test"), classes, notes + choices.notes(), preprocessing)


def _declared_kinds(table: TableFile, data: Data) -> dict[str, Kind]:
    categorical = {table.find(name, "data.categorical") for name in data.categorical}
    numeric = {table.find(name, "data.numeric") for name in data.numeric}
    if both := categorical & numeric:
        raise InputError(f"data.numeric: '{min(both)}' is in data.categorical too")
    return {name: "label" if name in categorical else "number" for name in categorical | numeric}


def _describe_target(names: list[str], classes: list[Any] | None, data: Data) -> str:
    how = "given" if data.task else "inferred; data.task overrides it"
    if not classes:
        return f"Target {', '.join(names)}: regression ({how})"
    shown = [*map(str, classes[:12]), "…"] if len(classes) > 12 else map(str, classes)
    return f"Target {', '.join(names)}: classification ({how}): {', '.join(shown)}"


def _split_column(table: TableFile, names: list[str], dropped: dict[str, str], data: Data) -> str | None:
    """The column that holds the time or the group, unless the split is random."""
    if data.split_by:
        return table.find(data.split_by, "data.split_by")
    if data.split == "random" or (data.valid_file and not data.split):
        return None
    times = [name for name in names if table.tells_time(name)]
    if data.split == "time":
        if len(candidates := [name for name in times if name not in dropped] or times) != 1:
            raise InputError(
                "data.split_by: should name the column that holds the time. For dates of an unusual form, set "
                "data.date_format"
            )
        return candidates[0]
    if times:
        cause = f"The column '{times[0]}' holds dates"
    elif named := [name for name in names if dates.is_named_like_a_date(name) and _varies(table.column(name))]:
        cause = f"The column '{named[0]}' seems to hold dates"
    elif dates.has_year_and_month(names):
        cause = "The table has a year and a month"
    else:
        return None
    raise InputError(
        f"{cause}, so a random split might train on the future. "
        'Set data.split = "time" to validate on the latest rows, or "random" or "group" if order does not matter'
    )


def _varies(column: Column) -> bool:
    """More than a flag does."""
    return len(np.unique(column.values[np.isfinite(column.values)])) > 2


def _split_key(tables: Joined, name: str, data: Data) -> Column:
    if data.split == "group":
        return tables.column(name, "label")
    column = tables.column(name)
    # Nanoseconds have more digits than a float keeps, and so pass for codes.
    return tables.column(name, "number") if column.labels and all(map(str.isdecimal, column.labels)) else column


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
