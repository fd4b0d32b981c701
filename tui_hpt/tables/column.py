"""One column of a table, as it has been read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_hpt.errors import InputError

Kind = Literal["number", "date", "label"]


class Spellings(NamedTuple):
    """A column's cells as the file has them."""

    texts: Sequence[str]
    """The distinct ones."""
    counts: Sequence[int]
    """The rows of each."""
    places: NDArray[np.int32]
    """For each row, its place in `texts`."""


@dataclass
class Column:
    name: str
    kind: Kind
    values: NDArray[np.float64]
    """The number, the seconds since 1970, or the place in `labels`; NaN where the cell is missing."""
    labels: list[str] = field(default_factory=list)
    unit: str = ""
    """What stood beside each number, such as `$` or `kg`."""
    problem: str | None = None
    """Why it cannot be used as what it seems to be."""
    doubt: str | None = None
    """Its labels were kept as they were written, but another reading is plausible."""

    def renumbered(self, places: Sequence[float], missing: float) -> NDArray[Any]:
        """For each row, the entry of `places` for its label."""
        return np.array([*places, missing])[np.nan_to_num(self.values, nan=-1).astype(int)]

    def require_sound(self, advice: str = "") -> None:
        if self.problem:
            raise InputError(f"The column '{self.name}' {self.problem}{advice}")
