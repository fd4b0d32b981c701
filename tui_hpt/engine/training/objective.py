"""Losses, their gradients, and metrics. Outputs are (member, output, batch) throughout."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

from tui_hpt.data.splits import Splits
from tui_hpt.engine.block import Metrics
from tui_hpt.engine.training.kernels import exp_


class Objective(ABC):
    """Targets are (member or 1, 1, batch) class numbers, or (member or 1, output, batch) values."""

    unit = 1.0
    """Turns the loss into the target's own units."""

    @abstractmethod
    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return each row's loss as (member, 1, batch), in a form that autograd can follow."""

    @abstractmethod
    def losses_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The losses, and their gradient worked out by hand. `outputs` may be overwritten."""

    @abstractmethod
    def measures(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """(member, measure, batch) values whose means over a split make the metrics."""

    @abstractmethod
    def metrics(self, means: list[float]) -> Metrics:
        """Return one member's metrics, all but the loss, from the means of its `measures`."""

    @abstractmethod
    def constant(self, targets: Tensor) -> Tensor:
        """The outputs of the best constant guess at these (row, …) targets."""

    def mean_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """For one member, from (batch, output) outputs and (batch, 1 or output) targets."""
        return self.losses(outputs.T[None], targets.T[None]).mean()


class Classification(Objective):
    def __init__(self, classes: int, device: torch.device, *, balanced: bool = False) -> None:
        self._classes, self._balanced = classes, balanced
        self._minus_one = torch.full((1, 1, 1), -1.0, device=device)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -outputs.log_softmax(1).gather(1, targets.expand(len(outputs), -1, -1))

    def mean_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, targets.view(-1))

    def losses_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        targets = targets.expand(len(outputs), -1, -1)
        log_chances = outputs.log_softmax(1)
        loss = log_chances.gather(1, targets).neg_()
        return loss, exp_(log_chances).scatter_add_(1, targets, self._minus_one.expand_as(targets))

    def measures(self, outputs: Tensor, targets: Tensor) -> Tensor:
        right = (outputs.max(1, keepdim=True).indices == targets).float()
        if not self._balanced:
            return right
        # Each class's right answers and rows, in that order.
        rows = torch.zeros_like(outputs).scatter_(1, targets.expand(len(outputs), -1, -1), 1)
        return torch.cat([right, rows * right, rows], dim=1)

    def metrics(self, means: list[float]) -> Metrics:
        accuracy, *by_class = means
        found = {"accuracy": accuracy, "error": round(1 - accuracy, 15)}
        if by_class:
            half = len(by_class) // 2
            recalls = [right / rows for right, rows in zip(by_class[:half], by_class[half:], strict=True) if rows]
            found["balanced_accuracy"] = sum(recalls) / len(recalls)
        return found

    def constant(self, targets: Tensor) -> Tensor:
        return (targets.view(-1).bincount(minlength=self._classes) + 1e-3).log()


class Regression(Objective):
    def __init__(self, splits: Splits, loss: str, device: torch.device) -> None:
        std = torch.tensor(splits.target_std, dtype=torch.float64)
        self._scale, self._loss = float(std.square().mean().sqrt()), loss
        self.unit = self._scale if loss == "mae" else self._scale**2
        self._relative = (std / self._scale).float().view(1, -1, 1).to(device)

    def _of(self, miss: Tensor) -> Tensor:
        if self._loss == "huber":  # Quadratic up to one standard deviation of the target.
            near = miss.clamp(-1, 1)
            return (near * (miss - near / 2)).mean(1, keepdim=True)
        return (miss.abs() if self._loss == "mae" else miss.square()).mean(1, keepdim=True)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self._of((outputs - targets) * self._relative)

    def losses_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        miss = outputs.sub_(targets).mul_(self._relative)
        losses = self._of(miss)
        slope = miss.clamp_(-1, 1) if self._loss == "huber" else miss.sign_() if self._loss == "mae" else miss.mul_(2)
        return losses, slope.mul_(self._relative / outputs.shape[1])

    def measures(self, outputs: Tensor, targets: Tensor) -> Tensor:
        miss, targets = (outputs - targets) * self._relative, (targets * self._relative).expand_as(outputs)
        means = [values.mean(1, keepdim=True) for values in (miss.square(), miss.abs(), targets.square())]
        return torch.cat([*means, targets], dim=1)

    def metrics(self, means: list[float]) -> Metrics:
        squared, absolute, second_moment, *centres = means
        variance = second_moment - sum(centre**2 for centre in centres) / len(centres)
        return {
            "rmse": math.sqrt(squared) * self._scale,
            "mae": absolute * self._scale,
            "r2": 1 - squared / variance if variance > 1e-12 else 0.0,
        }

    def constant(self, targets: Tensor) -> Tensor:
        return targets.float().median(0).values if self._loss == "mae" else targets.float().mean(0)
