"""What all members train on: the splits on the device, the loss, and the order of the minibatches."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tui_hpt.config.hyperparameters import Params, batch_rows, epoch_steps
from tui_hpt.data.splits import Splits
from tui_hpt.engine.block import Metrics
from tui_hpt.engine.objective import objective_for


class Task:
    def __init__(self, splits: Splits, device: torch.device, horizon: Callable[[Params], int]) -> None:
        """`horizon` gives the steps that a member's learning-rate schedule spans."""
        self.splits, self.device, self.horizon = splits, device, horizon
        self.rows = len(splits.train)
        self.objective = objective_for(splits, device)
        self.tensors = {
            name: (self.upload(split.x), self.upload(split.y.reshape(len(split), -1)))
            for name in ("train", "valid", "test")
            if (split := getattr(splits, name))
        }
        """Inputs (row, …) and targets (row, 1 or output), by split."""

    def upload(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def epoch_steps(self, params: Params) -> int:
        return epoch_steps(params, self.rows)

    def usage(self) -> dict[str, Any]:
        """What goes with exported weights."""
        return {"classes": self.splits.classes, "preprocessing": self.splits.preprocessing}

    def score(self, chunks: Iterable[tuple[Tensor, Tensor]]) -> list[Metrics]:
        """Each member's metrics, from (outputs, targets) chunks of any sizes. One read-back, at the end."""
        sums, rows = [], 0
        for outputs, targets in chunks:
            measures = self.objective.measures(outputs, targets)
            sums.append(torch.cat([values.sum(2, dtype=torch.float32) for values in measures], dim=1))
            rows += outputs.shape[2]
        means = (torch.stack(sums).cpu().double().sum(0) / rows).tolist()
        # Outputs that are not numbers still have a largest one, which would pass for an accuracy.
        return [self.objective.metrics(one if math.isfinite(one[0]) else [math.nan] * len(one)) for one in means]


class Order:
    """Which rows each step trains on: a fresh shuffle each epoch, from the data seed and the epoch alone.

    An epoch's last minibatch is filled up from its first rows, so that every step has the same shape.
    """

    def __init__(self, task: Task, params: Params, data_seeds: Sequence[int]) -> None:
        self._task, self._seeds = task, data_seeds
        self.batch, self._steps = batch_rows(params, task.rows), task.epoch_steps(params)
        self._epoch = -1

    def rows(self, step: int) -> Tensor:
        """(data seed × batch,)"""
        epoch, within = divmod(step, self._steps)
        if self.batch == self._task.rows:
            epoch = 0  # The order within a full batch changes nothing.
        if epoch != self._epoch:
            shuffles = [np.random.default_rng([seed, epoch]).permutation(self._task.rows) for seed in self._seeds]
            table = np.concatenate([np.resize(shuffle, (self._steps, self.batch)) for shuffle in shuffles], axis=1)
            self._epoch, self._table = epoch, self._task.upload(table)
        return self._table[within]
