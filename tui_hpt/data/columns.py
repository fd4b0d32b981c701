"""Which of a table's columns become inputs, and as what. Each choice is made from the training rows alone, and told."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tui_hpt.data.encoding import Input
from tui_hpt.tables.column import Column

MOST_CATEGORIES = 100
_MOST_TOLD = 60
_ID = re.compile(r"(?i:(.*[_ .-])?(id|uuid)|key|index|idx|no\.?|row.?n(ame|umber)s?|unnamed: 0)|.*[a-z]I[dD]")
_COUNTER = re.compile(r"(?i)(id|no\.?|nr|num|number|#)$")
_GUESSES = "a row number", "an id", "an id or free text"


@dataclass
class Choices:
    train: NDArray[np.intp]
    """The training rows."""
    marks_missing: bool
    inputs: list[Input] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why, by column."""
    _numbers: list[str] = field(default_factory=list)
    _categories: list[str] = field(default_factory=list)
    _doubts: list[str] = field(default_factory=list)

    def consider(self, column: Column, *, wanted: bool, unnamed: bool) -> None:
        """Add the column's inputs, or leave it out. One that the user has `wanted` is never taken for an id."""
        if column.kind == "date":
            self.left_out[column.name] = "dates"
            return
        column.require_sound(", or list the column in data.categorical or data.drop")
        values = column.values[self.train]
        known = values[np.isfinite(values)]
        tells_by_gaps = len(known) < len(values) and (column.kind == "label" or self.marks_missing)
        if not len(known):
            self.left_out[column.name] = "empty"
        elif known.min() == known.max() and not tells_by_gaps:
            self.left_out[column.name] = "constant"
        elif not wanted and (reason := _identifies_rows(column, known, unnamed=unnamed)):
            self.left_out[column.name] = reason
            if column.kind == "label" and self.marks_missing and len(known) < 0.95 * len(values):
                self.inputs.append({"name": column.name, "is_missing": True, "text": True})
                self.left_out[column.name] += "; one input says where it is missing"
        elif column.kind == "label":
            self._add_categories(column, known)
        else:
            self._add_number(column, known, marked=tells_by_gaps)

    def notes(self) -> list[str]:
        left_out = _listed([f"{name} ({why})" for name, why in self.left_out.items()])
        if any(why.startswith(_GUESSES) for why in self.left_out.values()):
            left_out += ". data.numeric or data.categorical keeps a column"
        lines = {
            "Numbers": _listed(self._numbers),
            "Categories, one input for each": _listed(self._categories),
            "Left out": left_out,
        }
        return [*(f"{title}: {line}" for title, line in lines.items() if line), *self._doubts[:_MOST_TOLD]]

    def _add_categories(self, column: Column, known: NDArray[np.float64]) -> None:
        counts = np.bincount(known.astype(int))
        distinct = np.count_nonzero(counts)
        common = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, distinct)])
        self.inputs.append({"name": column.name, "categories": [column.labels[at] for at in common]})
        about = f"the commonest {len(common)} of {distinct:,}" if len(common) < distinct else str(distinct)
        if gaps := np.isnan(column.values).sum():
            about += f"; {gaps:,} missing"
        self._categories.append(f"{column.name} ({about})")
        if column.doubt:
            self._doubts.append(f"Kept as written: the column '{column.name}' {column.doubt}")
        elif all(re.fullmatch(r"'?\d+", label) for label in column.labels) and column.labels[0].startswith("0"):
            self._doubts.append(
                f"'{column.name}' holds codes such as {column.labels[0]!r}; data.numeric overrides that"
            )

    def _add_number(self, column: Column, known: NDArray[np.float64], *, marked: bool) -> None:
        treatment = []
        if known.min() < known.max():
            self.inputs.append({"name": column.name, "fill": float(np.median(known)), "unit": column.unit})
            treatment.append("filled with the median")
        if marked:
            self.inputs.append({"name": column.name, "is_missing": True})
            treatment.append("marked as missing")
        if _counts_up(column.values):
            self._doubts.append(
                f"'{column.name}' rises by 1 with each row. If it only counts them, list it in data.drop"
            )
        gaps = np.isnan(column.values).sum()
        self._numbers.append(f"{column.name} ({gaps:,} {' and '.join(treatment)})" if gaps else column.name)


def _identifies_rows(column: Column, known: NDArray[np.float64], *, unnamed: bool) -> str | None:
    """Such a column teaches nothing, and in a sorted table it gives the answers away."""
    row_number, an_id, id_or_text = _GUESSES
    many = max(20, len(known) / 2)
    if column.kind == "label":
        return id_or_text if len(np.unique(known)) > many else None
    values = column.values
    if _counts_up(values) and (values[0] in (0, 1) or _COUNTER.search(column.name)):
        return row_number
    is_named_so = unnamed or _ID.fullmatch(column.name)
    return an_id if is_named_so and not (known % 1).any() and len(np.unique(known)) > many else None


def _counts_up(values: NDArray[np.float64]) -> bool:
    return len(values) > 20 and bool(np.mean(np.diff(values) == 1) > 0.99)


def _listed(parts: list[str]) -> str:
    rest = f" and {len(parts) - _MOST_TOLD:,} more" if len(parts) > _MOST_TOLD else ""
    return ", ".join(parts[:_MOST_TOLD]) + rest
