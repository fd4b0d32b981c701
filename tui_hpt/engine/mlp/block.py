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
from tui_hpt.engine.block import Block, Metrics
from tui_hpt.engine.mlp import first_layer
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.training import graphs
from tui_hpt.engine.training.batches import Batch, InMemory
from tui_hpt.engine.training.kernels import draw_uniform_, fast_products, multiply, threads_that_pay
from tui_hpt.engine.training.stack import Stack
from tui_hpt.engine.training.task import Task

_aten = torch.ops.aten
_EVALUATION_VALUES = {"cpu": 2**19, "other": 2**26}
"""Activations in the widest layer for a chunk of an evaluation: the cache's worth on a CPU."""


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
        seeds = [member.data_seed for member in members]
        self._seeds = seeds[:1] if len(set(seeds)) == 1 else seeds
        self._order = task.feed.order(settings, self._seeds)
        self._batch = batch = self._order.batch
        assert isinstance(task.feed, InMemory)
        self._feed = task.feed
        self._rows = torch.zeros(len(self._seeds) * batch, dtype=torch.int64, device=task.device)
        shape = len(self._seeds), self.widths[0], batch
        self._first = first_layer.choose(len(members), self.widths[1], shape, task.feed)

        sizes = [after * before for after, before in self._shapes] + [sum(self.widths[1:])]
        self.stack = Stack(members, sizes, task, gradients=not self._direct, first_as_stored=self._first.as_stored)
        self.weights, self.biases = self._layers(self.stack.weights)
        self._sinks = self._layers(self.stack.gradients) if not self._direct else (self.weights, self.biases)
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
        with fast_products(self._task.device, self._work), threads_that_pay(self._task.device, self._work):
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
        batch = self._feed.take("train", self._rows)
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
            earlier = multiply(self.weights[layer].mT, error, self._errors[layer - 1]) if layer else error
            if shrink is not None:
                to_weights[layer].mul_(shrink)
                to_biases[layer].mul_(shrink)
            if layer:
                multiply(error, inputs[layer].mT, to_weights[layer], keep)
            else:
                self._first.backward(error, x, to_weights[layer], keep)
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
            if layer:
                multiply(weights, x, out).add_(bias)
            else:
                self._first.forward(weights, bias, x, out)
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
            self._draws = self._dropout.new_empty(len(self._seeds), sum(self.widths[1:-1]), self._batch)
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
        weights[0] = self._first.weights(parts[0])
        return weights, list(parts[-1][:, :, None].split(self.widths[1:], dim=1))

    def _activations(self, batch: int) -> list[Tensor]:
        later = (torch.empty(len(self.members), width, batch, device=self._task.device) for width in self.widths[2:])
        return [self._first.empty_sums(batch), *later]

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
