"""A look at a table's first rows, and a first search on it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tui_hpt.config import loading
from tui_hpt.config.data import Data
from tui_hpt.errors import InputError
from tui_hpt.tables.column import Column
from tui_hpt.tables.options import Options
from tui_hpt.tables.table import open_table

ROWS = 200
MOST_COLUMNS = 500


@dataclass
class Glimpse:
    name: str
    kind: str
    about: str
    cells: list[str]


def preview(path: Path) -> list[Glimpse]:
    """Each column, as its first `ROWS` rows show it. Of a very wide table, the first and the last columns."""
    with open_table(path, Options(totals=False), most_rows=ROWS) as table:
        half = MOST_COLUMNS // 2
        found = []
        for name in dict.fromkeys([*table.names[:half], *table.names[-half:]]):
            column, (texts, _, places) = table.column(name), table.spellings(name)
            kind = "date" if table.tells_time(name) else column.kind
            found.append(Glimpse(name, kind, _about(column), [texts[place] for place in places.tolist()]))
        return found


def _about(column: Column) -> str:
    known = column.values[np.isfinite(column.values)]
    if column.problem or not len(known):
        return column.problem or "empty"
    if column.kind == "label":
        return f"{len(column.labels)} different: {', '.join(column.labels[:6])}"
    return f"{known.min():.6g} to {known.max():.6g}" if column.kind == "number" else ""


def table_for(path: Path, target: str, split: dict[str, str]) -> loading.Table:
    """`split` has the keys of `[data]` that say how a table with dates is split."""
    return {
        "data": {"source": str(path.absolute()), "target": target, **split},
        "params": {
            "lr": "loguniform(1e-4, 0.1)",
            "weight_decay": "loguniform(1e-6, 0.1)",
            "dropout": "uniform(0, 0.5)",
        },
        "train": {"steps": 2000},
        "method": {"name": "search", "trials": 60},
    }


def faults(data: Data) -> dict[str, str]:
    """What is wrong with the columns that a preset names, by key, as far as the table's header shows."""
    named = {key: getattr(data, key) for key in ("target", "inputs", "drop", "categorical", "numeric")}
    named |= {key: [name] for key in ("weight", "split_by") if (name := getattr(data, key))}
    options = Options.among(vars(data) | {"totals": False})
    found = {}
    try:
        with open_table(Path(str(data.source)), options, data.target, most_rows=ROWS) as table:
            for key, names in named.items():
                try:
                    for name in names:
                        table.find(name, f"data.{key}")
                except InputError as error:
                    found[f"data.{key}"] = str(error).removeprefix(f"data.{key}: ")
    except InputError as error:
        return {"data.source": str(error)}
    return found
