"""Several table files with the same columns, read as one."""

from collections.abc import Collection, Mapping

import numpy as np

from tui_hpt.tables import cells
from tui_hpt.tables.table import Column, Table


class Joined:
    def __init__(self, tables: Mapping[str, Table], categorical: Collection[str]) -> None:
        """`tables` are by split, the source first."""
        self.main, self._tables = next(iter(tables.values())), tables
        self.categorical = {self.main.find(name, "data.categorical") for name in categorical}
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
        keys = {label: cells.label_key(label) for part in reversed(parts) for label in part.labels}
        labels = sorted({keys[label]: label for part in reversed(parts) for label in part.labels}.values())
        places = {keys[label]: at for at, label in enumerate(labels)}
        for part in parts:
            if part.labels:
                part.values = part.renumbered([places[keys[label]] for label in part.labels], np.nan)
        return Column(name, kinds[0], np.concatenate([part.values for part in parts]), labels, problem)
