"""Whether a table's last row is a spreadsheet's totals."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tui_hpt.tables import cells
from tui_hpt.tables.column import Column

_LABEL = re.compile(r"(?i)((grand )?totals?|sum|mean|average):?")
_FEWEST_TERMS = 5
"""Of a sum that is taken for one without a label to say so."""


def label_of(last: Mapping[str, Any]) -> tuple[str, str] | None:
    """The column and the text of the row's first word, if that is one like "Total"."""
    texts = ((name, cell.strip()) for name, cell in last.items() if isinstance(cell, str))
    words = (
        (name, text) for name, text in texts if not cells.is_no_number(text) and not cells.looks_like_a_number(text)
    )
    first = next(words, None)
    return first if first and _LABEL.fullmatch(first[1]) else None


def adds_up(last: Mapping[str, Any], read: Callable[[str], Column], *, labelled: bool) -> bool:
    """`last` has the last row's cells by column. With a label, one sum or mean will do. Without, all must be sums."""
    if labelled:
        checks = [_is_near(total, terms.sum()) or _is_near(total, terms.mean()) for total, terms in _sums(last, read)]
        return any(checks) or not checks
    found = False
    for total, terms in _sums(last, read):
        is_clear = np.count_nonzero(terms) >= _FEWEST_TERMS and abs(total) > np.abs(terms).max()
        if not _is_near(total, terms.sum()):
            return False
        found |= bool(is_clear)
    return found


def _sums(last: Mapping[str, Any], read: Callable[[str], Column]) -> Iterator[tuple[float, np.ndarray]]:
    """Each number in the last row, with those above it."""
    for name, cell in last.items():
        if cell is not None and cells.looks_like_a_number(str(cell)) and (column := read(name)).kind == "number":
            above = column.values[:-1]
            if np.isfinite(above).any():
                yield float(column.values[-1]), above[np.isfinite(above)]


def _is_near(total: float, exact: float) -> bool:
    """A spreadsheet saves its numbers as it has rounded them."""
    return math.isclose(total, exact, rel_tol=1e-3, abs_tol=0.005)
