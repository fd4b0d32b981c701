"""What all members train on and are judged by: the rows, the loss, its weights and the metrics."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tui_hpt import machine, usercode
from tui_hpt.config.hyperparameters import Params, epoch_steps
from tui_hpt.config.preset import Preset
from tui_hpt.data.splits import Splits
from tui_hpt.engine.block import Metrics
from tui_hpt.engine.training import graphs
from tui_hpt.engine.training.batches import Batch, FromDatasets, InMemory
from tui_hpt.engine.training.objective import Classification, Objective, Regression
from tui_hpt.errors import InputError, suggest

_MOST_KEPT = 1_000_000_000
"""Bytes of what has been read from a Dataset."""


class Task:
    def __init__(self, preset: Preset, splits: Splits, device: torch.device, horizon: Callable[[Params], int]) -> None:
        """`horizon` gives the steps that a member's learning-rate schedule spans."""
        self.splits, self.device, self.horizon = splits, device, horizon
        self.rows, self.compute = len(splits.train), preset.compute
        self.replays = preset.compute.graphs and graphs.supported(device)
        """Steps that allow it are replayed as CUDA graphs."""
        self.ends = splits.inputs, splits.outputs
        code, data = preset.code, preset.data
        self.own_loss = usercode.load(code.loss, "code.loss") if code.loss else None
        if isinstance(self.own_loss, type):
            with usercode.blamed():
                self.own_loss = self.own_loss()
        if isinstance(self.own_loss, torch.nn.Module):  # It may hold tensors, such as class weights.
            self.own_loss.to(device)
        self._own_metric = usercode.load(code.metric, "code.metric") if code.metric else None
        self._metric_name = str(code.metric).rpartition(":")[2]
        self._listener: Callable[[Tensor, Batch], None] | None = None
        self.objective = _objective(preset, splits, device)
        self.unit = 1.0 if self.own_loss else self.objective.unit
        self._class_weights = self.upload(_class_weights(data.class_weight, splits)) if data.class_weight else None
        if any(split.weight is not None and not split.weight.any() for split in splits.each()):
            raise InputError("data.weight: every row of one split has the weight 0")
        room = min(_MOST_KEPT, machine.memory() // 20 // preset.compute.first_workers)
        self.feed = FromDatasets(splits, device, data.workers, room) if splits.lazy else InMemory(splits, device)

    def upload(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def epoch_steps(self, params: Params) -> int:
        return epoch_steps(params, self.rows)

    def usage(self) -> dict[str, Any]:
        """What goes with exported weights."""
        parts = {"valid": self.splits.valid, "test": self.splits.test}
        rows = {name: torch.tensor(part.rows) for name, part in parts.items() if part and part.rows is not None}
        return {"classes": self.splits.classes, "preprocessing": self.splits.preprocessing, "rows": rows}

    def loss_weights(self, batch: Batch) -> Tensor | None:
        """(row,)"""
        if self._class_weights is None:
            return batch.weights
        by_class = self._class_weights.index_select(0, batch.y.view(-1))
        return by_class if batch.weights is None else by_class * batch.weights

    def mean_loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """One member's loss on a minibatch, from what its module returned."""
        weights = self.loss_weights(batch)
        if self.own_loss:
            losses = self.own_loss(outputs, self._as_given(batch.y, outputs))
            if weights is not None and not losses.ndim:
                raise InputError("code.loss: should return each row's loss, since rows or classes are weighted")
            return losses.mean() if weights is None else (losses.reshape(len(weights), -1).mean(1) * weights).mean()
        if weights is None:
            return self.objective.mean_loss(self.columns(outputs), batch.y.flatten(1))
        return self.mean_losses(outputs[None], batch)[0]

    def mean_losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        """Each member's loss on a minibatch, from (member, batch, …) outputs."""
        if self.own_loss:
            return torch.stack([self.mean_loss(one, batch) for one in outputs])
        losses, weights = (
            self.objective.losses(self._by_member(outputs), batch.y.flatten(1).T[None]),
            self.loss_weights(batch),
        )
        return (losses if weights is None else losses * weights).mean((1, 2))

    def _by_member(self, outputs: Tensor) -> Tensor:
        """(member, output, batch)"""
        if outputs.shape[2:] != (self.splits.outputs,):
            outputs = self.columns(outputs.flatten(0, 1)).unflatten(0, (len(outputs), -1))
        return outputs.mT

    def columns(self, outputs: Tensor) -> Tensor:
        return output_columns(outputs, self.splits.outputs, are_classes=bool(self.splits.classes))

    @contextlib.contextmanager
    def heard_by(self, listener: Callable[[Tensor, Batch], None]) -> Iterator[None]:
        """Meanwhile, `score` also hands the first member's outputs to `listener`."""
        self._listener = listener
        try:
            yield
        finally:
            self._listener = None

    def score(self, chunks: Iterable[tuple[Tensor, Batch]]) -> list[Metrics]:
        """Each member's metrics, from chunks of (member, batch, …) outputs. One read-back, at the end."""
        sums, kept = [], []
        for outputs, batch in chunks:
            sums.append(self._sums(outputs, batch))
            if self._listener:
                self._listener(outputs[0], batch)
            if self._own_metric:
                kept.append((outputs.clone(), batch.y))
        totals = torch.stack(sums).cpu().double().sum(0)
        scores = []
        for loss, *means in (totals[:, 1:] / totals[:, :1]).tolist():
            found = {"loss": loss * self.unit} | (self.objective.metrics(means) if means else {})
            # Outputs that are not numbers still have a largest one, which would pass for an accuracy.
            scores.append(found if math.isfinite(loss) else dict.fromkeys(found, math.nan))
        if kept:
            outputs, targets = torch.cat([part for part, _ in kept], dim=1).cpu(), torch.cat([y for _, y in kept]).cpu()
            for found, own in zip(scores, outputs, strict=True):
                found |= self._own_scores(own, targets) if math.isfinite(found["loss"]) else {}
        return scores

    def baseline(self) -> Metrics | None:
        """What a constant guess from the training targets scores on validation."""
        if self.own_loss or self.splits.train.y.ndim > 2:
            return None
        train, valid = (self.upload(part.y.reshape(len(part.y), -1)) for part in (self.splits.train, self.splits.valid))
        weights = self.feed.splits["valid"].weights if isinstance(self.feed, InMemory) else None
        guess = self.objective.constant(train).expand(1, len(valid), -1)
        try:
            return self.score([(guess, Batch(valid, valid, weights))])[0]
        except usercode.UserError:  # A metric such as a correlation has no value for a constant.
            return None

    def _sums(self, outputs: Tensor, batch: Batch) -> Tensor:
        """(member, 2 + measure): the rows' weight, then the sums of their losses and of each measure."""
        losses = self.mean_losses(outputs, batch)[:, None] * len(batch.y)
        weight = (
            torch.full_like(losses, len(batch.y)) if batch.weights is None else batch.weights.sum().expand_as(losses)
        )
        try:
            measures = self.objective.measures(self._by_member(outputs), batch.y.flatten(1).T[None])
        except ValueError:  # The user's own loss knows what such outputs mean; our metrics do not.
            return torch.cat([weight, losses], dim=1)
        return torch.cat(
            [weight, losses, (measures if batch.weights is None else measures * batch.weights).sum(2)], dim=1
        )

    def _as_given(self, targets: Tensor, outputs: Tensor) -> Tensor:
        """Targets as a user's function expects them: a class number for each row, or shaped like the outputs."""
        if self.splits.classes:
            return targets.view(-1)
        return (
            targets.view_as(outputs) if isinstance(outputs, Tensor) and targets.numel() == outputs.numel() else targets
        )

    def _own_scores(self, outputs: Tensor, targets: Tensor) -> Metrics:
        assert self._own_metric
        if mean := self.splits.preprocessing.get("target_mean"):
            std = torch.tensor(self.splits.target_std)
            outputs, targets = (
                (one.flatten(1) if one.ndim > 1 else one[:, None]) * std + torch.tensor(mean)
                for one in (outputs, targets)
            )
        with usercode.blamed():
            found = self._own_metric(outputs, self._as_given(targets, outputs))
            return {
                str(name): float(value)
                for name, value in (found if isinstance(found, Mapping) else {self._metric_name: found}).items()
            }


def output_columns(outputs: Tensor, wanted: int, *, are_classes: bool) -> Tensor:
    """A module's outputs as (batch, output). One logit for two classes is the second's, against 0."""
    if not isinstance(outputs, Tensor):
        raise TypeError(f"the model should return a tensor, not {type(outputs).__name__}")
    columns = outputs if outputs.ndim == 2 else outputs.reshape(len(outputs), -1)
    if are_classes and wanted == 2 and columns.shape[1] == 1:
        return torch.nn.functional.pad(columns, (1, 0))
    if columns.shape[1] != wanted and not (are_classes and columns.shape[1] > wanted):
        raise ValueError(f"the model returns {columns.shape[1]} outputs for each row, and the data needs {wanted}")
    return columns


def _objective(preset: Preset, splits: Splits, device: torch.device) -> Objective:
    loss = preset.train.loss
    if loss and (loss == "cross_entropy") != bool(splits.classes):
        raise InputError(
            f"train.loss: '{loss}' does not suit {'classes' if splits.classes else 'regression'}. data.task chooses "
            "between the two"
        )
    if splits.classes:
        balanced = bool(preset.data.class_weight) or "balanced_accuracy" in preset.train.named_scores
        return Classification(len(splits.classes), device, balanced=balanced)
    return Regression(splits, loss or "mse", device)


def _class_weights(asked: str | Mapping[str, float], splits: Splits) -> NDArray[np.float32]:
    """Scaled to a mean of 1 over the training rows, so that learning rates keep their meaning."""
    if not splits.classes:
        raise InputError("data.class_weight: the target is not classes")
    counts = np.bincount(splits.train.y, minlength=len(splits.classes))
    weights = 1 / np.maximum(counts, 1)
    if not isinstance(asked, str):
        names = [str(label) for label in splits.classes]
        weights = np.ones(len(names))
        for name, weight in asked.items():
            meant = [name] if name in names else [one for one in names if one.casefold() == name.casefold()]
            if len(meant) != 1:
                raise InputError(f"data.class_weight: there is no class '{name}'. {suggest(name, meant or names)}")
            weights[names.index(meant[0])] = weight
    return (weights * counts.sum() / (weights @ counts)).astype(np.float32)
