"""New rows become the inputs that a model was trained on."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.data import encoding
from tui_hpt.errors import InputError, suggest
from tui_hpt.tables import labels
from tui_hpt.tables.options import Options
from tui_hpt.tables.table import TableFile, open_table
from tui_hpt.text import counted

_ROWS_AT_ONCE = 2048
_FORMAT_1 = {"ignore_case": True}
"""How a table was read for weights that do not say."""
_OF_THE_DATA = ("missing", "ignore_case", "date_format")
"""These hold for new rows too. The other options describe one file, and only settle doubts about the next."""


def open_rows(path: Path, preprocessing: dict[str, Any], given: Mapping[str, Any]) -> AbstractContextManager[TableFile]:
    """`given` has the user's settings for this file."""
    usual = Options.among(preprocessing.get("table", _FORMAT_1))
    options = replace(Options(**{key: getattr(usual, key) for key in _OF_THE_DATA}), **given)
    return open_table(path, options, [one["name"] for one in preprocessing["columns"]], usual)


def encode(table: TableFile, preprocessing: dict[str, Any]) -> tuple[Iterator[NDArray[np.float32]], list[str]]:
    """The (row, input) matrix in batches of rows, and notes on the cells that the model cannot use as they are."""
    inputs = preprocessing["columns"]
    names = _locate(table, preprocessing)
    encoding.require_room(table.rows, len(inputs))
    *starts, width = accumulate((encoding.width_of([wanted]) for wanted in inputs), initial=0)
    means, stds = (np.broadcast_to(preprocessing[key], width).tolist() for key in ("mean", "std"))
    cells = np.zeros((table.rows, len(inputs)), np.float32, order="F")  # A category is held as its place.
    notes = []
    for column, wanted, start in zip(cells.T, inputs, starts, strict=True):
        name = names[wanted["name"]]
        values = encoding.read(table, name, wanted)
        if "categories" in wanted:
            notes += _unseen(table, name, values)
            column[:] = values
            continue
        if "fill" in wanted and (gaps := np.isnan(values).sum()):
            notes.append(f"{name}: {counted(gaps, 'gap')} filled with the median of the training rows")
        encoding.write(column[:, None], wanted, values, means[start], stds[start])

    def spread_out(rows: NDArray[np.float32]) -> NDArray[np.float32]:
        x = np.zeros((len(rows), width), np.float32, order="F")
        for column, wanted, start in zip(rows.T, inputs, starts, strict=True):
            if "categories" in wanted:
                out = x[:, start : start + encoding.width_of([wanted])]
                encoding.write(out, wanted, column.astype(np.intp), means[start], stds[start])
            else:
                x[:, start] = column
        return x

    return (spread_out(cells[at : at + _ROWS_AT_ONCE]) for at in range(0, table.rows or 1, _ROWS_AT_ONCE)), notes


def _unseen(table: TableFile, name: str, places: NDArray[np.intp]) -> list[str]:
    spellings = table.spellings(name)
    unseen = spellings.places[places == encoding.UNSEEN]
    if not len(unseen):
        return []
    counts = np.bincount(unseen)
    commonest = np.argsort(-counts, kind="stable")[: min(5, np.count_nonzero(counts))]
    examples = ", ".join(repr(labels.tidy(spellings.texts[at])[:40]) for at in commonest)
    more = f" and {np.count_nonzero(counts) - 5:,} more" if np.count_nonzero(counts) > 5 else ""
    return [f"{name}: {counted(len(unseen), 'row')} with a category that the model does not know: {examples}{more}"]


def _locate(table: TableFile, preprocessing: dict[str, Any]) -> dict[str, str]:
    """The table's name for each column that the model needs."""
    needed = list(dict.fromkeys(one["name"] for one in preprocessing["columns"]))
    if not table.loaded.has_header:
        return _by_position(table, preprocessing, needed)
    matches = {name: table.lookup(name) for name in needed}
    if absent := [name for name in needed if not matches[name]]:
        spare = [name for name in table.names if [name] not in matches.values()]
        near = suggest(absent[0], [name for name in spare if name not in preprocessing["target"]])
        raise InputError(
            f"{table.path} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{', '.join(map(repr, absent[:20]))}. {near if near.startswith('Did') else ''}".strip()
        )
    for name, found in matches.items():
        if len(found) > 1 or found[0] in table.repeated:
            raise InputError(f"{table.path}: two columns are called '{name}'. Rename one")
    return {name: found[0] for name, found in matches.items()}


def _by_position(table: TableFile, preprocessing: dict[str, Any], needed: list[str]) -> dict[str, str]:
    """Only where the training table had no header either, since columns may have changed places."""
    trained_on = preprocessing.get("table", {})
    if trained_on.get("header", True):
        raise InputError(f"{table.path} has no header. Put one above it that names {', '.join(map(repr, needed[:20]))}")
    without_target = [name for name in trained_on["names"] if name not in preprocessing["target"]]
    for names in (trained_on["names"], without_target):
        if len(names) == len(table.names):
            return dict(zip(names, table.names, strict=True))
    raise InputError(
        f"{table.path} has no header and {counted(len(table.names), 'column')}. It needs the training table's "
        f"{len(trained_on['names'])}, or {len(without_target)} without the target"
    )
