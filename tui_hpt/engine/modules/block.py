"""Blocks of `nn.Module`s, trained through autograd: stacked in flat buffers, or alone with a torch optimizer."""

import inspect
import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tui_hpt import usercode
from tui_hpt.config.hyperparameters import OPTIMIZERS, with_defaults
from tui_hpt.data.streams import Streams
from tui_hpt.engine import storage
from tui_hpt.engine.block import Block, Metrics, OwnStreams
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.training import graphs, schedules
from tui_hpt.engine.training.batches import Batch, InMemory
from tui_hpt.engine.training.kernels import fast_products
from tui_hpt.engine.training.stack import Stack
from tui_hpt.engine.training.task import Task

MAPPED_FROM = 4
"""Fewer members than this take turns, since `vmap` itself costs about three small steps."""
_TORCH = {
    "sgd": "SGD",
    "adagrad": "Adagrad",
    "rmsprop": "RMSprop",
    "adadelta": "Adadelta",
    "adam": "Adam",
    "adamw": "AdamW",
}


def trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weights for name, weights in module.named_parameters() if weights.requires_grad}


def untrained(module: nn.Module) -> dict[str, Tensor]:
    """Buffers and frozen weights. They travel with a copy too."""
    frozen = {name: weights for name, weights in module.named_parameters() if not weights.requires_grad}
    return frozen | dict(module.named_buffers())


class ModuleBlock(Block):
    probes = True
    channels_last = False
    """Only for members that take turns."""

    def __init__(self, members: list[Trainee], modules: list[nn.Module], task: Task) -> None:
        self.members, self.modules, self._task = members, modules, task
        self._order = task.feed.order(members[0].params, [members[0].data_seed])
        self._streams = OwnStreams(members[0], task.device)
        matrices = [weights.numel() for weights in modules[0].parameters() if weights.ndim == 2]
        self._work = len(members) * self._order.batch * max(matrices, default=0)

    @abstractmethod
    def backpropagate(self, batch: Batch) -> None:
        """Compute every member's gradients on a minibatch, and add its loss to what `take_losses` returns."""

    @abstractmethod
    def update(self, step: int, remaining: int) -> None:
        """Move the weights by those gradients. `step` counts from 0, and `remaining` steps are planned."""

    @abstractmethod
    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """The weights and the gradient of each layer, as (member, element)."""

    def forward(self, module: Callable[..., Any], *inputs: Any) -> Any:
        if self.channels_last:
            inputs = (inputs[0].to(memory_format=torch.channels_last),)
        if self._task.compute.precision != "bfloat16":
            return module(*inputs)
        with torch.autocast(self._task.device.type, torch.bfloat16):
            outputs = module(*inputs)
        return outputs.float() if isinstance(outputs, Tensor) else outputs

    def outputs(self, x: Tensor) -> Tensor:
        """(member, batch, …)"""
        return torch.stack(
            [self.forward(module, x.clone()) for module in self.modules]
        )  # A module may change its input.

    def train(self, steps: int, deadline: float) -> int:
        first, done = self.members[0].step, 0
        with self._streams.current, usercode.blamed(), fast_products(self._task.device, self._work):
            while done < steps and (not done or time.monotonic() < deadline):
                self.step(first + done, steps - done)
                done += 1
        return done

    def step(self, step: int, remaining: int) -> None:
        self.backpropagate(self._task.feed.minibatch(self._order, step, remaining))
        self.update(step, remaining)

    def evaluate(self, split: str) -> list[Metrics] | None:
        if not getattr(self._task.splits, split):
            return None
        # Without gradients, several minibatches take the room of one.
        chunks = self._task.feed.chunks(split, min(4 * self._order.batch, max(self._order.batch, 1024)))
        with (
            Streams(self._task.device, 0),
            usercode.blamed(),
            torch.no_grad(),
            fast_products(self._task.device, self._work),
        ):
            self._set_training(False)
            scores = self._task.score((self.outputs(batch.x), batch) for batch in chunks)
            self._set_training(True)
        return scores

    def rates(self) -> list[list[float]]:
        step = self.members[0].step
        with Streams(self._task.device, 0), usercode.blamed():
            self.backpropagate(self._task.feed.minibatch(self._order, step, 1))
            before = [(weights.clone(), gradient.norm(dim=1)) for weights, gradient in self.layers()]
            self.update(step, 1)
        moved = [(old - new).norm(dim=1) / size for (old, size), (new, _) in zip(before, self.layers(), strict=True)]
        return torch.stack(moved, dim=1).tolist() if moved else []

    def state(self, index: int) -> State:
        module = self.modules[index]
        extra = {name: value for name, value in module.state_dict().items() if name.endswith("_extra_state")}
        return storage.detached({"fixed": untrained(module), "extra": extra}) | self._streams.state(index)

    @torch.no_grad()
    def load(self, index: int, state: State) -> None:
        for name, buffer in untrained(self.modules[index]).items():
            buffer.copy_(state["fixed"][name])
        if state["extra"]:
            self.modules[index].load_state_dict(storage.detached(state["extra"]), strict=False)
        self._streams.load(index, state)

    def _set_training(self, training: bool) -> None:
        for module in self.modules:
            module.train(training)


class StackedBlock(ModuleBlock):
    """Each module's tensors are views of the stacked ones, so the members can run mapped or take turns."""

    def __init__(
        self, members: list[Trainee], modules: list[nn.Module], task: Task, mapped_from: int = MAPPED_FROM
    ) -> None:
        super().__init__(members, modules, task)
        each = [trainable(module) for module in modules]
        self.stack = Stack(members, [weights.numel() for weights in each[0].values()], task)
        self._mapped = len(members) >= mapped_from
        self._tensors: dict[str, Tensor] = {}
        for (name, first), part, gradient in zip(
            each[0].items(), self.stack.weights, self.stack.gradients, strict=True
        ):
            stacked = self._tensors[name] = part.view(-1, *first.shape).data.requires_grad_()
            stacked.grad = gradient.view_as(stacked)
            for index, own in enumerate(each):
                own[name].data = stacked.data[index].copy_(own[name].data)
                own[name].grad = stacked.grad[index].data
        fixed = [untrained(module) for module in modules] if self._mapped else [{}]
        for name in fixed[0]:
            stacked = self._tensors[name] = torch.stack([own[name].data for own in fixed])
            for index, buffers in enumerate(fixed):
                buffers[name].data = stacked[index]

    def _call(self, tensors: dict[str, Tensor], x: Tensor) -> Tensor:
        return torch.func.functional_call(self.modules[0], tensors, (x,))

    def outputs(self, x: Tensor) -> Tensor:
        if not self._mapped:
            return super().outputs(x)
        return self.forward(torch.vmap(self._call, in_dims=(0, None), randomness="different"), self._tensors, x.clone())

    def backpropagate(self, batch: Batch) -> None:
        self.stack.flat_gradient.zero_()
        if self._mapped:
            losses = self._task.mean_losses(self.outputs(batch.x), batch)
            losses.sum().backward()
            self.stack.losses.add_(losses.detach())
            return
        for index, module in enumerate(self.modules):
            # A module may change its input in place, which the next one must not see.
            x = batch.x.clone() if index + 1 < len(self.modules) else batch.x
            loss = self._task.mean_loss(self.forward(module, x), batch)
            loss.backward()
            self.stack.losses[index].add_(loss.detach())

    def update(self, step: int, remaining: int) -> None:
        self.stack.feed(step, remaining)
        self.stack.step()

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        parts = zip(trainable(self.modules[0]).values(), self.stack.weights, self.stack.gradients, strict=True)
        return [(weights, gradient) for own, weights, gradient in parts if own.ndim > 1]

    def retune(self) -> None:
        self.stack.retune()

    def take_losses(self) -> list[float]:
        return self.stack.take_losses()

    def state(self, index: int) -> State:
        return super().state(index) | self.stack.state(index)

    def load(self, index: int, state: State) -> None:
        super().load(index, state)
        self.stack.load(index, state)


class ReplayedBlock(StackedBlock):
    """For modules that do the same at every step, and all of it on the GPU. Their steps are replayed as a graph."""

    def __init__(self, members: list[Trainee], modules: list[nn.Module], task: Task) -> None:
        super().__init__(members, modules, task)
        self._rows = torch.zeros(self._order.batch, dtype=torch.int64, device=task.device)
        self._replay = graphs.Replay()

    def step(self, step: int, remaining: int) -> None:
        self._rows.copy_(self._order.rows(step))
        self.stack.feed(step, remaining)
        self._replay(self._step_in_place, branches=self.stack.decays)

    def _step_in_place(self) -> None:
        assert isinstance(self._task.feed, InMemory)
        self.backpropagate(self._task.feed.take("train", self._rows))
        self.stack.step()


class LoneBlock(ModuleBlock):
    """One module, with torch's optimizer or the user's own class."""

    def __init__(self, members: list[Trainee], modules: list[nn.Module], task: Task) -> None:
        super().__init__(members, modules, task)
        self._weights = trainable(modules[0])
        name = with_defaults(members[0].params)["optimizer"]
        self._class = getattr(torch.optim, _TORCH[name]) if name in _TORCH else usercode.load(name, "params.optimizer")
        dense = not any(getattr(part, "sparse", False) for part in modules[0].modules())
        real = all(weights.is_floating_point() for weights in self._weights.values())
        fused = {"fused": True} if name in ("adam", "adamw") and dense and real else {}
        self._optimizer = self._class(self._weights.values(), **self._settings(), **fused)
        self._first_rate = self._optimizer.param_groups[0].get("lr", 0.0)
        self._loss = torch.zeros((), device=task.device)
        self.retune()

    def _settings(self) -> dict[str, Any]:
        """torch's optimizers get their own settings. A user's class gets the names that it takes."""
        params = self.members[0].params
        settings = with_defaults(params)
        given = {name: settings[name] for name in OPTIMIZERS.get(settings["optimizer"], ())} or dict(params)
        taken = inspect.signature(self._class).parameters
        if "betas" in taken and given.keys() & {"beta1", "beta2"}:
            given["betas"] = settings["beta1"], settings["beta2"]
        return {name: value for name, value in given.items() if name in taken or name == "lr"}

    def retune(self) -> None:
        for name, value in self._settings().items():
            for group in self._optimizer.param_groups:
                if name in group:
                    group[name] = value
        self._schedule = with_defaults({"lr": self._first_rate} | self.members[0].params)

    def backpropagate(self, batch: Batch) -> None:
        self._optimizer.zero_grad()
        loss = self._task.mean_loss(self.forward(self.modules[0], batch.x), batch)
        loss.backward()
        self._loss += loss.detach()

    def update(self, step: int, remaining: int) -> None:
        if self._schedule["schedule"] != "constant":
            lengths = self._task.epoch_steps(self._schedule), self._task.horizon(self._schedule)
            [rate] = schedules.rates(self._schedule, np.array([step]), *lengths).tolist()
            for group in self._optimizer.param_groups:
                group["lr"] = rate
        self._optimizer.step()

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        return [
            (weights.detach().reshape(1, -1), weights.grad.to_dense().reshape(1, -1))
            for weights in self._weights.values()
            if weights.ndim > 1 and weights.grad is not None
        ]

    def take_losses(self) -> list[float]:
        self._optimizer.zero_grad()  # Frees the gradients while other members train.
        total = self._loss.item()
        self._loss.zero_()
        return [total * self._task.unit]

    def state(self, index: int) -> State:
        with usercode.blamed():
            own = {"weights": self._weights, "optimizer": self._optimizer.state_dict(), "loss": self._loss}
            return super().state(index) | storage.detached(own)

    @torch.no_grad()
    def load(self, index: int, state: State) -> None:
        super().load(index, state)
        for name, weights in self._weights.items():
            weights.copy_(state["weights"][name])
        # The optimizer would keep the very tensors that it is given, and the donor's rate with them.
        self._optimizer.load_state_dict(storage.detached(state["optimizer"]))
        self._loss.copy_(state["loss"])
        self.retune()
