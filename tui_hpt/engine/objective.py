"""Losses, their gradients, and metrics. Outputs are (member, output, batch) throughout."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from tui_hpt.data.splits import Splits
from tui_hpt.engine.block import Metrics


class Objective(ABC):
    """Targets are (member or 1, 1, batch) class numbers, or (member or 1, output, batch) values."""

    unit = 1.0
    """Turns the loss into the target's own units."""

    @abstractmethod
    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's loss, (member, 1, batch), and its gradient. `outputs` may be overwritten."""

    @abstractmethod
    def measures(self, outputs: Tensor, targets: Tensor) -> list[Tensor]:
        """(member, 1, batch) values whose means over a split make the metrics."""

    @abstractmethod
    def metrics(self, means: list[float]) -> Metrics: ...


class Classification(Objective):
    def __init__(self, device: torch.device) -> None:
        self._minus_one = torch.full((1, 1, 1), -1.0, device=device)

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        targets = targets.expand(len(outputs), -1, -1)
        log_chances = outputs.log_softmax(1)
        loss = log_chances.gather(1, targets).neg_()
        return loss, log_chances.exp_().scatter_add_(1, targets, self._minus_one.expand_as(targets))

    def measures(self, outputs: Tensor, targets: Tensor) -> list[Tensor]:
        loss = outputs.log_softmax(1).gather(1, targets.expand(len(outputs), -1, -1)).neg_()
        return [loss, outputs.max(1, keepdim=True).indices == targets]

    def metrics(self, means: list[float]) -> Metrics:
        loss, accuracy = means
        return {"loss": loss, "accuracy": accuracy, "error": round(1 - accuracy, 15)}


class Regression(Objective):
    def __init__(self, splits: Splits, device: torch.device) -> None:
        std = torch.tensor(splits.target_std, dtype=torch.float64)
        self.unit = float(std.square().mean())
        self._relative = (std / math.sqrt(self.unit)).float().view(1, -1, 1).to(device)

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        miss = outputs.sub_(targets).mul_(self._relative)
        return miss.square().mean(1, keepdim=True), miss.mul_(self._relative * (2 / outputs.shape[1]))

    def measures(self, outputs: Tensor, targets: Tensor) -> list[Tensor]:
        miss, targets = (outputs - targets) * self._relative, (targets * self._relative).expand_as(outputs)
        means = [values.mean(1, keepdim=True) for values in (miss.square(), miss.abs(), targets.square())]
        return [*means, *targets.split(1, dim=1)]

    def metrics(self, means: list[float]) -> Metrics:
        squared, absolute, second_moment, *centres = means
        variance = second_moment - sum(centre**2 for centre in centres) / len(centres)
        return {
            "loss": squared * self.unit,
            "rmse": math.sqrt(squared * self.unit),
            "mae": absolute * math.sqrt(self.unit),
            "r2": 1 - squared / variance if variance > 1e-12 else 0.0,
        }


def objective_for(splits: Splits, device: torch.device) -> Objective:
    return Classification(device) if splits.classes else Regression(splits, device)
