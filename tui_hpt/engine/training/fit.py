"""Where one member is right and wrong on a split: its confusion of classes, or its residuals."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tui_hpt.data.splits import Splits
from tui_hpt.engine.training.batches import Batch
from tui_hpt.engine.training.task import output_columns
from tui_hpt.work import Confusion, Fit, Residuals

_MOST_CONFUSIONS = 2500
_MOST_TARGETS, _MOST_POINTS = 8, 400


class FitRecorder:
    """It hears a block's outputs while `Task.score` goes through a split."""

    def __init__(self, splits: Splits) -> None:
        self._splits = splits
        self._predicted: list[Tensor] = []
        self._actual: list[Tensor] = []
        self._weights: list[Tensor] = []

    def hear(self, outputs: Tensor, batch: Batch) -> None:
        """(row, …) outputs."""
        splits = self._splits
        try:
            columns = output_columns(outputs, splits.outputs, are_classes=bool(splits.classes))
        except ValueError:  # Only the user's own loss knows what these mean.
            return
        predicted = columns.max(1, keepdim=True).indices if splits.classes else columns[:, :_MOST_TARGETS].float()
        self._predicted.append(predicted.to("cpu", copy=True))
        self._actual.append(batch.y.flatten(1)[:, :_MOST_TARGETS].to("cpu", copy=True))
        self._weights.append(torch.ones(len(batch.y)) if batch.weights is None else batch.weights.cpu())

    def fit(self, split: str) -> Fit | None:
        splits = self._splits
        if not self._predicted or splits.train.y.ndim > 2:
            return None
        predicted, actual, weights = (
            torch.cat(parts).numpy() for parts in (self._predicted, self._actual, self._weights)
        )
        if splits.classes:
            names = [str(label) for label in splits.classes]
            return Fit(split, len(actual), confusion=_confusion(names, actual[:, 0], predicted[:, 0], weights))
        if not np.isfinite(predicted).all():
            return None
        how, targets = splits.preprocessing, actual.shape[1]
        std, mean = (
            np.array(how.get(key, [neutral])[:targets]) for key, neutral in (("target_std", 1.0), ("target_mean", 0.0))
        )
        predicted, actual = predicted * std + mean, actual * std + mean
        names = how.get("target") or (["target"] if targets == 1 else [f"target {at + 1}" for at in range(targets)])
        residuals = [_residuals(names[at], actual[:, at], predicted[:, at], weights) for at in range(targets)]
        return Fit(split, len(actual), residuals=residuals)


def _confusion(names: list[str], actual: NDArray, predicted: NDArray, weights: NDArray) -> Confusion:
    count = len(names)
    if predicted.max() >= count:  # A model may have more outputs than there are classes.
        names, predicted, count = [*names, "(no class)"], np.minimum(predicted, count), count + 1
    pairs, which = np.unique(actual * count + predicted, return_inverse=True)
    sums = np.bincount(which, weights)
    rows, columns = np.divmod(pairs, count)
    is_right = rows == columns
    wrong = np.flatnonzero(~is_right & (sums > 0))
    commonest = wrong[np.argsort(-sums[wrong], kind="stable")[:_MOST_CONFUSIONS]]
    return Confusion(
        names,
        actual=np.bincount(rows, sums, count).tolist(),
        predicted=np.bincount(columns, sums, count).tolist(),
        right=np.bincount(rows[is_right], sums[is_right], count).tolist(),
        mistakes=[(int(rows[at]), int(columns[at]), float(sums[at])) for at in commonest],
    )


def _residuals(name: str, actual: NDArray, predicted: NDArray, weights: NDArray) -> Residuals:
    residuals = actual - predicted
    quantiles = np.quantile(residuals, Residuals.LEVELS, weights=weights, method="inverted_cdf")
    # Evenly through the predictions, and the worst miss on either side.
    evenly = np.argsort(predicted, kind="stable")[:: 1 + len(predicted) // _MOST_POINTS]
    shown = np.unique([*evenly, residuals.argmin(), residuals.argmax()])
    return Residuals(
        name,
        mean=float(np.average(residuals, weights=weights)),
        rmse=float(np.average(residuals**2, weights=weights) ** 0.5),
        quantiles=quantiles.tolist(),
        points=list(zip(predicted[shown].tolist(), residuals[shown].tolist(), strict=True)),
    )
