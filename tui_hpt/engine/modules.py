"""Members that are `nn.Module`s: the user's model, or the built-in MLP where its own fast path cannot serve."""

import inspect
import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import nn

from tui_hpt import usercode
from tui_hpt.config.hyperparameters import (
    ARCHITECTURE,
    OPTIMIZER_SETTINGS,
    OPTIMIZERS,
    SLOTS,
    Params,
    batch_rows,
    known_names,
    rule_name,
    with_defaults,
)
from tui_hpt.config.preset import Preset
from tui_hpt.config.space import identity
from tui_hpt.data.streams import Streams
from tui_hpt.engine import chains, mlp, purity
from tui_hpt.engine.batches import InMemory
from tui_hpt.engine.block import Block, Blueprint, known
from tui_hpt.engine.messages import Reads
from tui_hpt.engine.module_block import LoneBlock, ModuleBlock, StackedBlock, trainable
from tui_hpt.engine.task import Task
from tui_hpt.engine.trainee import State, Trainee

FLAT_WEIGHTS = 1_000_000
"""Up to this size a module's weights move into one flat buffer. Larger ones gain nothing, and keep torch.optim."""
STACKED_WEIGHTS = 250_000
"""Beyond this, a step on the CPU is arithmetic and not overhead, so stacking does not pay."""


@dataclass(frozen=True)
class _Shape:
    """What building one module of a kind, and trying it, has shown."""

    weights: int = 0
    bytes: int = 0
    flat: bool = False
    stacks: bool = False
    chain: chains.Chain | None = None


class ModuleBlueprint(Blueprint):
    def __init__(self, preset: Preset, task: Task) -> None:
        self._preset, self._task = preset, task
        self._build = usercode.load(preset.code.model, "code.model") if preset.code.model else None
        self._ours = set(known_names(preset.kind)) - set(ARCHITECTURE)
        self._read: set[str] = set()
        self._shapes: dict[str, _Shape] = {}
        self._chains = isinstance(task.feed, InMemory) and not task.own_loss and task.compute.precision != "bfloat16"
        """The built-in MLP's passes can serve this task."""

    def key(self, member: Trainee) -> Hashable:
        settings = with_defaults(member.params)
        self._shape(member)
        order = member.data_seed, batch_rows(settings, self._task.rows)
        return self._structure(member.params), rule_name(settings), order

    def block_size(self, member: Trainee) -> int:
        most = mlp.CPU_BLOCK_BYTES // max(1, self.bytes(member)) if self._task.device.type == "cpu" else 1024
        return most if self._shape(member).stacks and self._is_flat(member) else 1

    def bytes(self, member: Trainee) -> int:
        return self.stored_bytes(member) + 8 * self._shape(member).weights

    def parameters(self, member: Trainee) -> int:
        return self._shape(member).weights

    def stored_bytes(self, member: Trainee) -> int:
        shape = self._shape(member)
        return shape.bytes + 4 * shape.weights * SLOTS.get(rule_name(with_defaults(member.params)), 2)

    def reads(self) -> Reads | None:
        if not self._build or not self._shapes:  # A build that failed has not got far enough to tell.
            return None
        given = {name for space in self._preset.method.spaces(self._preset) for name in space.names}
        return Reads(known(given, self._read | self._optimizers_names, self._preset))

    @cached_property
    def _optimizers_names(self) -> set[str]:
        """The names that we act on, or that go to the user's own optimizer classes."""
        names = set(self._ours)
        spaces = self._preset.method.spaces(self._preset)
        if all(".py:" in str(space.constants.get("optimizer")) for space in spaces):
            names -= OPTIMIZER_SETTINGS - {"lr"}
        for optimizer in self._preset.optimizer_classes:
            taken = inspect.signature(usercode.load(optimizer, "params.optimizer")).parameters
            names |= {*taken, *(("beta1", "beta2") if "betas" in taken else ())}
        return names

    def build(self, members: list[Trainee], states: Sequence[State | None]) -> Block:
        chain = self._shape(members[0]).chain
        if not chain or not self._is_flat(members[0]) or not chain.holds():
            return self._module_block(members, states)
        block = chains.ChainBlock(members, self._task, chain)
        for index, (member, state) in enumerate(zip(members, states, strict=True)):
            block.load(index, state or chains.first_state(self._module(member)))
        return block

    def _module_block(self, members: list[Trainee], states: Sequence[State | None]) -> ModuleBlock:
        modules = [self._module(member) for member in members]
        with usercode.blamed():
            block: ModuleBlock
            if not self._is_flat(members[0]):
                block = LoneBlock(members, modules, self._task)
            elif self._shape(members[0]).chain:  # It was a plain MLP once, and nobody knows if `vmap` can run it now.
                block = StackedBlock(members, modules, self._task, mapped_from=len(members) + 1)
            else:
                block = StackedBlock(members, modules, self._task)
            for index, state in enumerate(states):
                if state:
                    block.load(index, state)
        return block

    def weights(self, member: Trainee, state: State) -> dict[str, Any]:
        block = self._module_block([member], [state])
        state_dict = {
            name: value.cpu().clone() if isinstance(value, torch.Tensor) else value
            for name, value in block.modules[0].state_dict().items()
        }
        layout = {"context": self._context()} if self._build else mlp.layout(member.params, self._task)
        return {"state_dict": state_dict} | layout | self._task.usage()

    def _is_flat(self, member: Trainee) -> bool:
        return self._shape(member).flat and with_defaults(member.params)["optimizer"] in OPTIMIZERS

    def _structure(self, params: Params) -> str:
        """The values that a module is built from. It may read one of the optimizer's names for a use of its own."""
        apart = self._ours - self._read - {"batch_size"}
        return identity({name: value for name, value in params.items() if name not in apart})

    def _module(self, member: Trainee) -> nn.Module:
        if not self._build:
            return mlp.as_module(member, self._task).to(self._task.device)
        with Streams(self._task.device, member.seed), usercode.blamed(member.id):
            params = usercode.Watched(self._preset.for_code(member.params), self._read)
            module = self._build(params, self._context()) if _takes_two(self._build) else self._build(params)
            if not isinstance(module, nn.Module):
                raise TypeError(f"build should return an nn.Module, not {type(module).__name__}")
            module.to(self._task.device)
            if any(nn.parameter.is_lazy(weights) for weights in module.parameters()):
                with torch.no_grad():
                    module.eval()(self._sample().x)
            return module.train()

    def _context(self) -> dict[str, Any]:
        splits = self._task.splits
        shape = {"inputs": splits.inputs, "input_shape": splits.train.x.shape[1:], "outputs": splits.outputs}
        return shape | {"classes": splits.classes}

    def _sample(self) -> Any:
        batch = next(self._task.feed.chunks("train", 4))
        return batch._replace(x=batch.x.clone())

    def _shape(self, member: Trainee) -> _Shape:
        if self._structure(member.params) not in self._shapes:
            try:
                shape = self._examine(member)
            except usercode.UserError:
                return _Shape()  # It fails again, alone, when it is built to train.
            self._shapes[self._structure(member.params)] = shape
        return self._shapes[self._structure(member.params)]

    def _examine(self, member: Trainee) -> _Shape:
        module = self._module(member)
        weights = list(trainable(module).values())
        count = sum(one.numel() for one in weights)
        size = sum(one.numel() * one.element_size() for one in (*module.parameters(), *module.buffers()))
        parts = list(module.modules())
        special = any(isinstance(part, nn.RNNBase) or getattr(part, "sparse", False) for part in parts)
        flat = (
            0 < count <= FLAT_WEIGHTS
            and not special
            and all(one.dtype == torch.float32 and one.is_contiguous() for one in weights)
        )
        # Stacked convolutions become grouped ones, which on a CPU are slower than taking turns.
        convolves = any(isinstance(part, nn.modules.conv._ConvNd) for part in parts)
        pays = self._task.device.type != "cpu" or (count <= STACKED_WEIGHTS and not convolves)
        sample = self._sample()
        with Streams(self._task.device, 0), usercode.blamed():
            before = _private_state(module)
            with torch.no_grad():
                module(sample.x)  # It may read hyperparameters only now.
                effects = purity.has_effects(partial(module, self._sample().x))
            # One module, or none, can stand in for all.
            plain = flat and before == _private_state(module) and not _is_hooked(module)
            chain = None
            if plain and self._chains and not effects:
                chain = chains.recognise(module, self._minibatch(member), self._task.ends[1])
            stacks = bool(chain) or (plain and pays and self._maps(member, sample))
        return _Shape(count, size, flat, stacks, chain)

    def _minibatch(self, member: Trainee) -> torch.Tensor:
        """As many rows as the member trains on at a time, since `forward` may ask for their number."""
        return next(self._task.feed.chunks("train", batch_rows(member.params, self._task.rows))).x

    def _maps(self, member: Trainee, sample: Any) -> bool:
        """Whether `vmap` can run it. One module stands in for all, so it must hold nothing but weights and buffers."""
        modules = [self._module(member) for _ in range(2)]
        loose = any(
            isinstance(value, torch.Tensor | np.ndarray)
            for part in modules[0].modules()
            for value in vars(part).values()
        )
        if loose or any(name.endswith("_extra_state") for name in modules[0].state_dict()):
            return False
        plain = Trainee(member.id, {}, member.seed, member.data_seed)
        try:
            block = StackedBlock([plain, plain], modules, self._task, mapped_from=2)
            block.backpropagate(sample)
            for module in modules:
                module.eval()
            block.outputs(sample.x)
        except Exception:
            return False
        return True


def _takes_two(function: Callable[..., Any]) -> bool:
    parameters = list(inspect.signature(function).parameters.values())
    return (
        len(parameters) > 1
        and (parameters[1].name == "context" or parameters[1].default is inspect.Parameter.empty)
        and parameters[1].kind is parameters[1].POSITIONAL_OR_KEYWORD
    )


def _is_hooked(module: nn.Module) -> bool:
    """A hook belongs to one module's own tensors, and would not see the stacked ones."""
    hooks = [table for part in module.modules() for name, table in vars(part).items() if name.endswith("_hooks")]
    hooks += [one._backward_hooks or one._post_accumulate_grad_hooks for one in module.parameters()]
    return any(hooks)


def _private_state(module: nn.Module) -> list[Any]:
    """What a forward pass must leave as it is, for one module to stand in for many."""
    plain = [value for part in module.modules() for value in vars(part).values() if isinstance(value, int | float)]
    return [plain, [id(buffer) for buffer in module.buffers()], random.getstate(), np.random.get_state()[2]]  # type: ignore[index]
