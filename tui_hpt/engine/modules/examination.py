"""What building one of the user's modules, and trying it, shows about how its kind can be trained."""

import contextlib
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from tui_hpt import usercode
from tui_hpt.config.hyperparameters import batch_rows
from tui_hpt.data.streams import Streams
from tui_hpt.engine.modules import purity, tracing
from tui_hpt.engine.modules.block import StackedBlock, trainable
from tui_hpt.engine.trainee import Trainee
from tui_hpt.engine.training import graphs
from tui_hpt.engine.training.batches import Batch, InMemory
from tui_hpt.engine.training.task import Task

FLAT_WEIGHTS = 1_000_000
"""Up to this size a module's weights move into one flat buffer. Larger ones gain nothing, and keep torch.optim."""
STACKED_WEIGHTS = 250_000
"""Beyond this, a step on the CPU is arithmetic and not overhead, so stacking does not pay."""
STACKED_ACTIVATIONS = 1_000_000
"""Likewise the bytes of a minibatch's activations. Stacked convolutions become grouped ones, which a CPU is slow at."""
_CONVOLUTIONS = nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d


@dataclass(frozen=True)
class Findings:
    weights: int = 0
    bytes: int = 0
    """Of its weights and buffers."""
    row_bytes: int = 0
    """The activations that autograd keeps for each row of a minibatch."""
    flat: bool = False
    stacks: bool = False
    replays: bool = False
    traced: tracing.TracedMlp | None = None
    channels_last: bool = False
    """Its images go in with their channels last in memory, which a CPU convolves and pools faster."""


def examine(build: Callable[[], nn.Module], member: Trainee, task: Task) -> Findings:
    """`build` makes a new module for this member."""
    module, rows = build(), sample(task)
    weights = list(trainable(module).values())
    count = sum(one.numel() for one in weights)
    size = sum(one.numel() * one.element_size() for one in (*module.parameters(), *module.buffers()))
    parts = list(module.modules())
    special = any(isinstance(part, nn.RNNBase) or getattr(part, "sparse", False) for part in parts)
    dense = all(one.dtype == torch.float32 and one.is_contiguous() for one in weights)
    flat = 0 < count <= FLAT_WEIGHTS and dense and not special
    convolves_on_cpu = task.device.type == "cpu" and any(isinstance(part, _CONVOLUTIONS) for part in parts)
    with Streams(task.device, 0), usercode.blamed():
        before = _private_state(module)
        with torch.no_grad():
            module(sample(task).x)  # It may read hyperparameters only now.
            effects = purity.has_effects(partial(module, sample(task).x))
        # One module can stand in for all.
        plain = flat and before == _private_state(module) and not _is_hooked(module)
        # Its Python need not run at each step.
        pure = plain and not effects and isinstance(task.feed, InMemory) and not task.own_loss
        traced = None
        if pure and task.compute.precision != "bfloat16":
            # As many rows as the member trains on at a time, since `forward` may ask for their number.
            minibatch = next(task.feed.chunks("train", batch_rows(member.params, task.rows)))
            traced = tracing.recognise(module, minibatch.x, task.ends[1])
        replays = pure and task.replays and not traced and _replays(module, task)
        row_bytes = _activation_bytes(module.train(), rows.x) // len(rows.x)
        is_heavy = convolves_on_cpu and row_bytes * batch_rows(member.params, task.rows) > STACKED_ACTIVATIONS
        pays = task.device.type != "cpu" or (count <= STACKED_WEIGHTS and not is_heavy)
        stacks = bool(traced) or (plain and pays and _maps(build, member, task))
        channels_last = convolves_on_cpu and plain and not (stacks or effects) and _takes_channels_last(module, task)
    return Findings(count, size, row_bytes, flat, stacks, replays, traced, channels_last)


def sample(task: Task) -> Batch:
    """A few training rows, which a module may change."""
    batch = next(task.feed.chunks("train", 4))
    return batch._replace(x=batch.x.clone())


def _maps(build: Callable[[], nn.Module], member: Trainee, task: Task) -> bool:
    """Whether `vmap` can run it."""
    modules, rows = [build(), build()], sample(task)
    if _holds_more_than_weights(modules[0]):
        return False
    plain = Trainee(member.id, {}, member.seed, member.data_seed)
    try:
        block = StackedBlock([plain, plain], modules, task, mapped_from=2)
        block.backpropagate(rows)
        for module in modules:
            module.eval()
        block.outputs(rows.x)
    except Exception:
        return False
    return True


def _takes_channels_last(module: nn.Module, task: Task) -> bool:
    """Whether it computes the same from such images. One that flattens them with `view` raises an error."""
    x = sample(task).x
    if x.ndim != 4:
        return False
    try:
        usual, other = (module.eval()(one) for one in (x.clone(), x.clone(memory_format=torch.channels_last)))
        module.train()(x.clone(memory_format=torch.channels_last)).sum().backward()
        return torch.allclose(usual, other, rtol=1e-3, atol=1e-5)
    except Exception:
        return False


def _replays(module: nn.Module, task: Task) -> bool:
    """Whether a graph of one step would do all that any step does."""
    x, rows = sample(task).x, sample(task)

    def score() -> None:
        module.eval()(x)
        module.train()

    if _holds_more_than_weights(module) or purity.has_effects(score):
        return False
    return not graphs.needs_the_host(lambda: task.mean_loss(module(rows.x), rows).backward())


def _holds_more_than_weights(module: nn.Module) -> bool:
    """Besides weights and buffers, which is all that a block knows of."""
    values = (value for part in module.modules() for value in vars(part).values())
    has_extra_state = any(name.endswith("_extra_state") for name in module.state_dict())
    return has_extra_state or any(isinstance(value, torch.Tensor | np.ndarray) for value in values)


def _activation_bytes(module: nn.Module, x: torch.Tensor) -> int:
    """What a forward pass keeps for the backward pass, other than the module's own tensors."""
    own = [one for one in (*module.parameters(), *module.buffers()) if not one.is_sparse]
    sizes = {one.untyped_storage().data_ptr(): 0 for one in own}

    def count(saved: torch.Tensor) -> torch.Tensor:
        if not saved.is_sparse:
            sizes.setdefault(saved.untyped_storage().data_ptr(), saved.untyped_storage().nbytes())
        return saved.detach()

    # An error of the module's shows when it trains, and `torch.func` inside it refuses such hooks.
    with contextlib.suppress(Exception), torch.autograd.graph.saved_tensors_hooks(count, lambda saved: saved):
        module(x)
    return sum(sizes.values())


def _is_hooked(module: nn.Module) -> bool:
    """A hook belongs to one module's own tensors, and would not see the stacked ones."""
    hooks = [table for part in module.modules() for name, table in vars(part).items() if name.endswith("_hooks")]
    hooks += [one._backward_hooks or one._post_accumulate_grad_hooks for one in module.parameters()]
    return any(hooks)


def _private_state(module: nn.Module) -> list[Any]:
    """What a forward pass must leave as it is, for one module to stand in for many."""
    plain = [value for part in module.modules() for value in vars(part).values() if isinstance(value, int | float)]
    return [plain, [id(buffer) for buffer in module.buffers()], random.getstate(), np.random.get_state()[2]]  # type: ignore[index]
