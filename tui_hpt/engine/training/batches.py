"""Which rows each step trains on, and fetching them from memory or from a Dataset."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tui_hpt.config.hyperparameters import Params, batch_rows, epoch_steps
from tui_hpt.data.splits import NAMES, Entries, Split, Splits

_Pair = tuple[Tensor, Tensor]
_LOOKED_AT = 256
_MOST_VALUES = 2**24
"""Of a table's rows that are spread out at once."""


class Batch(NamedTuple):
    x: Tensor
    """(row, …)"""
    y: Tensor
    """(row, 1) class numbers, or (row, …) values."""
    weights: Tensor | None = None
    """(row,), if the user has weighted the rows."""


class Order:
    """A fresh shuffle each epoch, from the data seed and the epoch alone.

    An epoch's last minibatch is filled up from its first rows, so that every step has the same shape.
    """

    def __init__(self, rows: int, params: Params, data_seeds: Sequence[int], device: torch.device) -> None:
        self._rows, self.seeds, self._device = rows, data_seeds, device
        self.batch, self._steps = batch_rows(params, rows), epoch_steps(params, rows)
        self._epoch = -1

    def rows(self, step: int) -> Tensor:
        """(data seed × batch,)"""
        epoch, within = divmod(step, self._steps)
        if self.batch == self._rows:
            epoch = 0  # The order within a full batch changes nothing.
        if epoch != self._epoch:
            shuffles = {seed: np.random.default_rng([seed, epoch]).permutation(self._rows) for seed in self.seeds}
            table = np.concatenate(
                [np.resize(shuffles[seed], (self._steps, self.batch)) for seed in self.seeds], axis=1
            )
            self._epoch, self._table = epoch, torch.from_numpy(table).to(self._device)
        return self._table[within]


class _Uploaded:
    """A split on the device. A table that is stored by its entries is spread out a few rows at a time."""

    def __init__(self, split: Split, device: torch.device) -> None:
        def upload(array: NDArray[Any]) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(device)

        self._columns: Tensor | None = None
        if isinstance(split.x, Entries):
            self._x, self._columns, self._width = upload(split.x.values), upload(split.x.columns), split.x.width
        else:
            self._x = upload(split.x)
        self.y = upload(split.y[:, None] if split.y.ndim == 1 else split.y)
        self.weights = None if split.weight is None else upload((split.weight / split.weight.mean()).astype(np.float32))

    def batch(self, pick: Callable[[Tensor], Tensor]) -> Batch:
        """`pick` takes the wanted rows of a tensor."""
        x = pick(self._x)
        if self._columns is not None:
            x = x.new_zeros(len(x), self._width).scatter_(1, pick(self._columns).long(), x)
        return Batch(x, pick(self.y), None if self.weights is None else pick(self.weights))


class InMemory:
    """The splits, on the device."""

    def __init__(self, splits: Splits, device: torch.device) -> None:
        self.device, self._rows = device, len(splits.train)
        self.splits = {name: _Uploaded(split, device) for name in NAMES if (split := getattr(splits, name))}
        self._most_rows = _MOST_VALUES // splits.inputs if isinstance(splits.train.x, Entries) else sys.maxsize

    @cached_property
    def background(self) -> tuple[Tensor, float]:
        """Each input's usual value, and the share of values that differ from it, in evenly spread training rows."""
        x = self.take("train", torch.arange(0, self._rows, 1 + self._rows // _LOOKED_AT, device=self.device)).x.flatten(
            1
        )
        usual = x.mode(0).values
        return usual, (x != usual).float().mean().item()

    def order(self, params: Params, data_seeds: Sequence[int]) -> Order:
        return Order(self._rows, params, data_seeds, self.device)

    def take(self, split: str, rows: Tensor) -> Batch:
        return self.splits[split].batch(lambda part: part.index_select(0, rows))

    def minibatch(self, order: Order, step: int, remaining: int) -> Batch:
        return self.take("train", order.rows(step))

    def chunks(self, split: str, rows: int) -> Iterator[Batch]:
        """Of up to this many rows."""
        whole, rows = self.splits[split], max(1, min(rows, self._most_rows))
        return (whole.batch(itemgetter(slice(start, start + rows))) for start in range(0, len(whole.y), rows))

    def close(self) -> None:
        pass


class FromDatasets:
    """The splits, read as they are needed. What one member has read is kept for the others, as far as there is room."""

    def __init__(self, splits: Splits, device: torch.device, workers: int, room: int) -> None:
        """`room` is the bytes that it may keep."""
        from tui_hpt.data.lazy import Loader

        self._splits, self._device, self._room = splits, device, room
        self._loader = Loader({name: split.dataset for name in NAMES if (split := getattr(splits, name))}, workers)
        self._next: tuple[Order, int, int] | None = None
        self._first_step = 0
        """Of the series of minibatches that the loader is reading."""
        self._minibatches: dict[tuple[int, int, int], _Pair] = {}
        """By step, data seed and batch size, the oldest first."""
        self._chunks: dict[tuple[str, int, int], _Pair] = {}
        """By split, rows to a chunk and first row."""

    def order(self, params: Params, data_seeds: Sequence[int]) -> Order:
        return Order(len(self._splits.train), params, data_seeds, torch.device("cpu"))

    def minibatch(self, order: Order, step: int, remaining: int) -> Batch:
        """The loader reads ahead through the `remaining` steps, for as long as they are asked for in turn."""
        key = step, order.seeds[0], order.batch
        if key in self._minibatches:
            return self._batch(self._minibatches[key])
        if self._next != (order, step, remaining):
            self._first_step, steps = step, range(step, step + remaining)
            self._series = self._loader.batches(("train", order.rows(at).numpy(), (order.seeds[0], at)) for at in steps)
        self._next = order, step + 1, remaining - 1
        return self._batch(self._keep(self._minibatches, key, next(self._series)))

    def chunks(self, split: str, rows: int) -> Iterator[Batch]:
        self._next = None
        every = np.arange(len(getattr(self._splits, split)))
        keys = [(split, rows, start) for start in range(0, len(every), rows)]
        unread = [key[2] for key in keys if key not in self._chunks]
        series = self._loader.batches([(split, every[start : start + rows], (start,)) for start in unread])
        return (self._batch(self._chunks.get(key) or self._keep(self._chunks, key, next(series))) for key in keys)

    def _keep(self, kept: dict[Any, _Pair], key: Any, pair: _Pair) -> _Pair:
        """Only minibatches of earlier steps make way, since the other members will soon ask for this series."""
        size = _bytes(pair)
        while size > self._room and (oldest := next(iter(self._minibatches), None)) and oldest[0] < self._first_step:
            self._room += _bytes(self._minibatches.pop(oldest))
        if size <= self._room:
            kept[key] = pair[0].clone(), pair[1].clone()  # What a loader process has sent holds a file open.
            self._room -= size
        return pair

    def _batch(self, pair: _Pair) -> Batch:
        x, y = (part.to(self._device, copy=True) for part in pair)  # A module may change its input.
        return Batch(x, y[:, None] if y.ndim == 1 else y)

    def close(self) -> None:
        self._series = iter(())
        self._loader.close()


def _bytes(pair: _Pair) -> int:
    return pair[0].nbytes + pair[1].nbytes + 2000  # With the tensors' own objects.
