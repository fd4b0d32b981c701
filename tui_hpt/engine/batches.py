"""Which rows each step trains on, and fetching them from memory or from a Dataset."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tui_hpt.config.hyperparameters import Params, batch_rows, epoch_steps
from tui_hpt.data.splits import NAMES, Splits


class Batch(NamedTuple):
    x: Tensor
    """(row, …)"""
    y: Tensor
    """(row, 1) class numbers, or (row, …) values."""
    weights: Tensor | None = None
    """(row,), if the user has weighted the rows."""

    def take(self, rows: Tensor) -> "Batch":
        return Batch(*(part.index_select(0, rows) for part in self if part is not None))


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


class InMemory:
    """The splits, on the device."""

    def __init__(self, splits: Splits, device: torch.device) -> None:
        def upload(array: NDArray[Any]) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(device)

        self._device, self._rows = device, len(splits.train)
        self.whole: dict[str, Batch] = {}
        for name in NAMES:
            if split := getattr(splits, name):
                weights = (
                    None if split.weight is None else upload((split.weight / split.weight.mean()).astype(np.float32))
                )
                self.whole[name] = Batch(
                    upload(split.x), upload(split.y[:, None] if split.y.ndim == 1 else split.y), weights
                )

    def order(self, params: Params, data_seeds: Sequence[int]) -> Order:
        return Order(self._rows, params, data_seeds, self._device)

    def minibatch(self, order: Order, step: int, remaining: int) -> Batch:
        return self.whole["train"].take(order.rows(step))

    def chunks(self, split: str, rows: int) -> Iterator[Batch]:
        parts = [part.split(rows) for part in self.whole[split] if part is not None]
        return (Batch(*chunk) for chunk in zip(*parts, strict=True))

    def close(self) -> None:
        pass


class FromDatasets:
    """The splits, read as they are needed."""

    def __init__(self, splits: Splits, device: torch.device, workers: int) -> None:
        from tui_hpt.data.lazy import Loader

        self._splits, self._device = splits, device
        self._loader = Loader({name: split.dataset for name in NAMES if (split := getattr(splits, name))}, workers)
        self._next: tuple[Order, int, int] | None = None

    def order(self, params: Params, data_seeds: Sequence[int]) -> Order:
        return Order(len(self._splits.train), params, data_seeds, torch.device("cpu"))

    def minibatch(self, order: Order, step: int, remaining: int) -> Batch:
        """The loader reads ahead through the `remaining` steps, for as long as they are asked for in turn."""
        if self._next != (order, step, remaining):
            steps = range(step, step + remaining)
            self._series = self._loader.batches(("train", order.rows(at).numpy(), (order.seeds[0], at)) for at in steps)
        self._next = order, step + 1, remaining - 1
        return self._batch(*next(self._series))

    def chunks(self, split: str, rows: int) -> Iterator[Batch]:
        self._next = None
        every = np.arange(len(getattr(self._splits, split)))
        requests = [(split, every[start : start + rows], (start,)) for start in range(0, len(every), rows)]
        return (self._batch(x, y) for x, y in self._loader.batches(requests))

    def _batch(self, x: Tensor, y: Tensor) -> Batch:
        return Batch(x.to(self._device), (y[:, None] if y.ndim == 1 else y).to(self._device))

    def close(self) -> None:
        self._series = iter(())
        self._loader.close()
