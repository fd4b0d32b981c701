"""torch Datasets, which stay lazy so that augmentation works, read by loader processes if asked."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset, default_collate

from tui_hpt.data.streams import Streams
from tui_hpt.errors import Problem, cause_of
from tui_hpt.usercode import UserError, blamed

Request = tuple[str, NDArray[np.intp], tuple[int, ...]]
"""A split's name, its rows, and the seeds for whatever the Dataset draws at random."""


def read(dataset: Any, rows: Iterable[int], seeds: tuple[int, ...]) -> tuple[torch.Tensor, torch.Tensor]:
    """Augmentation depends on the seeds alone, and not on which process reads, so that a resume is exact."""
    with Streams(torch.device("cpu"), *seeds), blamed():
        items = [dataset[row] for row in rows]
        if not isinstance(items[0], tuple | list) or len(items[0]) != 2:
            raise TypeError(f"an item of a Dataset should be a pair (input, target), not {type(items[0]).__name__}")
        x, y = default_collate(items)
        if not isinstance(x, torch.Tensor) or not isinstance(y, torch.Tensor):
            raise TypeError("a Dataset's inputs and targets should be tensors, arrays or numbers")
        return (x.float() if x.is_floating_point() else x), (y.float() if y.is_floating_point() else y.long())


class _Batches(Dataset[Any]):
    def __init__(self, datasets: dict[str, Any]) -> None:
        self._datasets = datasets

    def __getitem__(self, request: Request) -> Any:
        split, rows, seeds = request
        try:
            return read(self._datasets[split], rows.tolist(), seeds)
        except UserError as error:
            return str(error)  # The loader would wrap it in a traceback of its own.


class Loader:
    """One set of processes for the whole run. Starting a series of minibatches ends the one before."""

    def __init__(self, datasets: dict[str, Any], workers: int) -> None:
        self._requests: Iterable[Request] = ()
        # Forked, so that users' classes need no pickling.
        processes: dict[str, Any] = {"multiprocessing_context": "fork", "persistent_workers": True} if workers else {}
        with warnings.catch_warnings(action="ignore"):
            self._loader = DataLoader(
                _Batches(datasets),
                batch_size=None,
                sampler=self,
                num_workers=workers,
                generator=torch.Generator(),
                **processes,
            )

    def __iter__(self) -> Iterator[Request]:
        return iter(self._requests)

    def batches(self, requests: Iterable[Request]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        self._requests = requests
        try:
            for batch in self._loader:
                if isinstance(batch, str):
                    raise Problem(f"The Dataset raised an error:\n{batch}")
                yield batch
        except RuntimeError as error:  # Not the fault of the member that happened to be training.
            if cause_of(error) == "signal":
                raise
            raise Problem(f"A loader process failed: {error}") from None

    def close(self) -> None:
        del self._loader  # Its processes end with it.
