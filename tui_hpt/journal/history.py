"""The scores of a run as a growing table: a row for each member at each evaluation."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]


class History:
    """Columns: `member`, `batch`, `step`, `at`, `score`, `loss`, `config`, `train_<metric>` and `valid_<metric>`.

    `config` numbers the hyperparameters in force during the steps just scored. A missing value is NaN.
    """

    def __init__(self) -> None:
        self._columns: dict[str, Column] = {}
        self._capacity = 256
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, name: str) -> Column:
        """A view that later appends do not change."""
        column = self._columns.get(name)
        return np.full(self._length, np.nan) if column is None else column[: self._length]

    def names(self, prefix: str) -> list[str]:
        return [name for name in self._columns if name.startswith(prefix)]

    def append(self, columns: Mapping[str, Sequence[float | None]]) -> None:
        count = len(columns["member"])
        if any(len(values) != count for values in columns.values()):
            raise ValueError("columns differ in length")
        end = self._length + count
        if end > self._capacity:
            self._capacity = 2 * end
            self._columns = {name: self._room(name) for name in self._columns}
        for name, values in columns.items():
            if name not in self._columns:
                self._columns[name] = self._room(name)
            self._columns[name][self._length : end] = values
        self._length = end

    def rows(self, members: Iterable[int]) -> NDArray[np.intp]:
        return np.flatnonzero(np.isin(self["member"], list(members)))

    def _room(self, name: str) -> Column:
        column = np.full(self._capacity, np.nan)
        column[: self._length] = self[name]
        return column
