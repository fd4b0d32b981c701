"""Several table files with the same columns, read as one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tui_hpt.tables import cells, labels
from tui_hpt.tables.column import Column, Kind
from tui_hpt.tables.table import TableFile


class Joined:
    def __init__(self, tables: Mapping[str, TableFile]) -> None:
        """`tables` are by split, the source first."""
        self.main, self.tables = next(iter(tables.values())), tables
        ends = np.cumsum([table.rows for table in tables.values()])
        self.rows = {
            name: np.arange(end - table.rows, end) for (name, table), end in zip(tables.items(), ends, strict=True)
        }

    def column(self, name: str, declared: Kind | None = None) -> Column:
        """The other files' cells are read as the same kind as the source's."""
        first = self.main.column(name, declared)
        if len(self.tables) == 1:
            return first
        parts = [first]
        for split, table in list(self.tables.items())[1:]:
            own_name = table.find(name, f"data.{split}_file")
            part = table.column(own_name, declared or ("number" if first.kind == "number" else None))
            parts.append(table.column(own_name, "label") if first.kind == "label" != part.kind else part)
        problem = next((part.problem for part in parts if part.problem), None)
        filled = [part for part in parts if np.isfinite(part.values).any()]
        if len(kinds := sorted({part.kind for part in filled})) > 1:
            problem = problem or f"holds {kinds[0]}s in one file and {kinds[1]}s in another. Mend that"
        if not cells.units_agree([part.unit for part in filled]):
            problem = problem or "has other units in one file than in another. Write all in one"
        names = self._share_labels(parts) if first.kind == "label" else []
        return replace(first, values=np.concatenate([part.values for part in parts]), labels=names, problem=problem)

    def _share_labels(self, parts: list[Column]) -> list[str]:
        """Number the parts' labels alike, in the source's spellings where it has them. Returns them in that order."""
        known = parts[0].labels
        respelled = []
        for part in parts:
            places = labels.match(part.labels, known, self.main.options)
            respelled.append([known[at] if at >= 0 else own for own, at in zip(part.labels, places, strict=True)])
        names = sorted({label for part in respelled for label in part})
        numbers = {label: at for at, label in enumerate(names)}
        for part, own in zip(parts, respelled, strict=True):
            part.values = part.renumbered([numbers[label] for label in own], np.nan)
        return names
