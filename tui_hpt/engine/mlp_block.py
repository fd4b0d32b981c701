"""MLPs of one shape, trained as one: stacked weights and an explicit backward pass.

Activations are (member, unit, batch). Members that share a minibatch share the first layer's input, so
that layer is one wide matrix product. A step reads only tensors that stay in place on the device.
"""

import time
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tui_hpt.config.hyperparameters import rule_name, with_defaults
from tui_hpt.engine import graphs
from tui_hpt.engine.batches import Batch, InMemory
from tui_hpt.engine.block import Block, Metrics
from tui_hpt.engine.kernels import draw_uniform_, fast_products
from tui_hpt.engine.stack import Stack
from tui_hpt.engine.task import Task
from tui_hpt.engine.trainee import State, Trainee

_aten = torch.ops.aten
_EVALUATION_VALUES = {"cpu": 2**19, "other": 2**26}
"""Activations in the widest layer for a chunk of an evaluation: the cache's worth on a CPU."""


def _multiply(left: Tensor, right: Tensor, out: Tensor, keep: int = 0) -> Tensor:
    """out = keep × out + left @ right for each member: one wide product where they share `right`."""
    if right.shape[0] == 1:
        out.flatten(0, 1).addmm_(left.flatten(0, 1), right[0], beta=keep)
        return out
    if out.is_mps and not keep:
        out.zero_()  # There a NaN in `out` outlasts beta = 0, so a diverged member's place would never recover.
    return out.baddbmm_(left, right, beta=keep)


class Layout(NamedTuple):
    widths: list[int]
    activation: str
    dropout: float | None = None
    """After each activation. Unless it is given here, each member has its own."""


class MlpBlock(Block):
    probes = True

    @torch.inference_mode()
    def __init__(self, members: list[Trainee], task: Task, layout: Layout) -> None:
        self.members, self._task = members, task
        settings = with_defaults(members[0].params)
        self.widths, self._activation, self._fixed_dropout = layout
        self._shapes = [(after, before) for before, after in pairwise(self.widths)]
        # Plain SGD folds its rate into the output error, and adds each layer's product straight to the weights.
        self._direct = rule_name(settings) == "sgd"
        sizes = [after * before for after, before in self._shapes] + [sum(self.widths[1:])]
        self.stack = Stack(members, sizes, task, gradients=not self._direct)
        self.weights, self.biases = self._layers(self.stack.weights)
        self._sinks = self._layers(self.stack.gradients) if not self._direct else (self.weights, self.biases)

        seeds = [member.data_seed for member in members]
        self._seeds = seeds[:1] if len(set(seeds)) == 1 else seeds
        self._order = task.feed.order(settings, self._seeds)
        self._batch = batch = self._order.batch
        assert isinstance(task.feed, InMemory)
        self._train = task.feed.whole["train"]
        self._rows = torch.zeros(len(self._seeds) * batch, dtype=torch.int64, device=task.device)
        self._x = self._train.x.new_empty(len(self._rows), self.widths[0])
        self._sums = self._activations(batch)
        self._errors = self._activations(batch)[:-1]
        self._work = len(members) * batch * max(after * before for after, before in self._shapes)
        self._dropout: Tensor | None = None
        self._stale = True
        self._replay = graphs.Replay() if task.replays else None

    def retune(self) -> None:
        self.stack.retune()
        self._stale = True

    @torch.inference_mode()
    def train(self, steps: int, deadline: float) -> int:
        first, done = self.members[0].step, 0
        with fast_products(self._task.device, self._work):
            while done < steps and (not done or time.monotonic() < deadline):
                self.feed(first + done, steps - done)
                if self._replay:
                    self._replay(self.step, branches=(self.stack.decays, self._dropout is None))
                else:
                    self.step()
                done += 1
        return done

    def feed(self, step: int, remaining: int) -> None:
        """Put all that differs from one step to the next in place."""
        if self._stale:
            self._read_dropout()
        self._rows.copy_(self._order.rows(step))
        self.stack.feed(step, remaining)
        if self._dropout is not None:
            # Members with one data order share the draws, each against its own rate.
            for draws, seed in zip(self._draws, self._seeds, strict=True):
                draw_uniform_(draws, seed, step)

    def step(self) -> None:
        if self._direct:
            self.backpropagate(*self._sinks, descent=self.stack.coefficients[0])
        else:
            self.backpropagate(*self._sinks)
            self.stack.step()

    def backpropagate(self, to_weights: list[Tensor], to_biases: list[Tensor], descent: Tensor | None = None) -> None:
        """Write the gradients of the minibatch that was fed or, given minus the rates, add the SGD step."""
        orders, count = len(self._seeds), len(self.members)
        all_inputs, *rest = (part for part in self._train if part is not None)
        torch.index_select(all_inputs.flatten(1), 0, self._rows, out=self._x)
        batch = Batch(self._x, *(part.index_select(0, self._rows) for part in rest))
        x, targets = (part.view(orders, self._batch, -1).mT for part in (batch.x, batch.y))
        masks = self._masks()
        inputs, activated = self._forward(x, self._sums, masks)
        losses, error = self._task.objective.losses_and_gradient(self._sums[-1], targets)
        if (weights := self._task.loss_weights(batch)) is not None:
            for part in (losses, error):
                part.mul_(weights.view(orders, 1, -1))
        self.stack.losses.add_(losses.sum((1, 2)), alpha=1 / self._batch)
        error.mul_(1 / self._batch if descent is None else (descent / self._batch).view(count, 1, 1))

        keep = 0 if descent is None else 1
        shrink = (descent * self.stack.decay).add_(1)[:, None] if descent is not None and self.stack.decays else None
        for layer in reversed(range(len(self._shapes))):
            # The error passes through the weights before they move.
            earlier = _multiply(self.weights[layer].mT, error, self._errors[layer - 1]) if layer else error
            if shrink is not None:
                to_weights[layer].mul_(shrink)
                to_biases[layer].mul_(shrink)
            _multiply(error, inputs[layer].mT, to_weights[layer], keep)
            if keep:
                to_biases[layer].add_(error.sum(2, keepdim=True))
            else:
                torch.sum(error, 2, keepdim=True, out=to_biases[layer])
            if layer:
                error = self._through_activation(
                    earlier.mul_(masks[layer - 1]) if masks else earlier, activated[layer - 1]
                )

    def _forward(self, x: Tensor, sums: list[Tensor], masks: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Fill `sums`. Return each layer's input, and what each activation's derivative needs."""
        inputs, activated = [x], []
        for layer, (weights, bias, out) in enumerate(zip(self.weights, self.biases, sums, strict=True)):
            _multiply(weights, x, out).add_(bias)
            if layer < len(sums) - 1:
                if self._activation == "gelu":
                    x = torch.nn.functional.gelu(out)
                else:
                    x = out.relu_() if self._activation == "relu" else out.tanh_()
                activated.append(out)
                x = x * masks[layer] if masks else x
                inputs.append(x)
        return inputs, activated

    def _through_activation(self, error: Tensor, activated: Tensor) -> Tensor:
        if self._activation == "relu":
            return _aten.threshold_backward.grad_input(error, activated, 0, grad_input=error)
        derivative = _aten.tanh_backward if self._activation == "tanh" else _aten.gelu_backward
        return derivative.grad_input(error, activated, grad_input=error)

    def _read_dropout(self) -> None:
        fixed = self._fixed_dropout
        rates = np.array([one.params.get("dropout", 0) if fixed is None else fixed for one in self.members], np.float32)
        self._stale = False
        if not rates.any() or len(self.widths) == 2:
            self._dropout = None
        elif self._dropout is None:
            self._dropout = self._task.upload(rates).view(-1, 1, 1)
            self._draws = self._x.new_empty(len(self._seeds), sum(self.widths[1:-1]), self._batch)
        else:
            self._dropout.copy_(self._task.upload(rates).view(-1, 1, 1))

    def _masks(self) -> list[Tensor]:
        if self._dropout is None:
            return []
        # Arithmetic on floats, since comparisons that yield booleans are not vectorised on the CPU.
        scale = (1 - self._dropout).reciprocal_()
        parts = self._draws.split(self.widths[1:-1], dim=1)
        return [(part - self._dropout).floor_().add_(1).mul_(scale) for part in parts]

    def _layers(self, parts: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """(member, unit, input) weights and (member, unit, 1) biases, as views of a stack's parts."""
        weights = [part.view(-1, *shape) for part, shape in zip(parts, self._shapes, strict=False)]
        return weights, list(parts[-1][:, :, None].split(self.widths[1:], dim=1))

    def _activations(self, batch: int) -> list[Tensor]:
        return [torch.empty(len(self.members), width, batch, device=self._task.device) for width in self.widths[1:]]

    @torch.inference_mode()
    def evaluate(self, split: str) -> list[Metrics] | None:
        if not getattr(self._task.splits, split):
            return None
        with fast_products(self._task.device, self._work):
            return self._task.score(self._chunks(split))

    def _chunks(self, split: str) -> Iterator[tuple[Tensor, Batch]]:
        values = _EVALUATION_VALUES.get(self._task.device.type, _EVALUATION_VALUES["other"])
        rows = max(64, values // (len(self.members) * max(self.widths[1:])) // 64 * 64)
        sums: list[Tensor] = []
        for batch in self._task.feed.chunks(split, rows):
            x = batch.x.flatten(1)
            if not sums or sums[0].shape[2] != len(x):
                sums = self._activations(len(x))
            self._forward(x.mT[None], sums, [])
            yield sums[-1].mT, batch

    @torch.inference_mode()
    def rates(self) -> list[list[float]]:
        self.feed(self.members[0].step, 1)
        gradients = [torch.empty_like(weights) for weights in self.weights]
        self.backpropagate(gradients, [torch.empty_like(bias) for bias in self.biases])
        before = [weights.clone() for weights in self.weights]
        self.step()
        ratios = [
            old.sub_(new).flatten(1).norm(dim=1) / gradient.flatten(1).norm(dim=1)
            for old, new, gradient in zip(before, self.weights, gradients, strict=True)
        ]
        return torch.stack(ratios, dim=1).tolist()

    @torch.inference_mode()
    def take_losses(self) -> list[float]:
        return self.stack.take_losses()

    @torch.inference_mode()
    def state(self, index: int) -> State:
        return self.stack.state(index)

    @torch.inference_mode()
    def load(self, index: int, state: State) -> None:
        self.stack.load(index, state)
