"""Members that are `nn.Module`s: the user's model, or the built-in MLP where its own fast path cannot serve."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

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
from tui_hpt.engine import devices
from tui_hpt.engine.block import BLOCK_BYTES, Block, Blueprint
from tui_hpt.engine.messages import Reads
from tui_hpt.engine.mlp import blueprint as mlp
from tui_hpt.engine.modules import tracing
from tui_hpt.engine.modules.block import LoneBlock, ModuleBlock, ReplayedBlock, StackedBlock
from tui_hpt.engine.modules.examination import Findings, examine, sample
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.training.task import Task


class ModuleBlueprint(Blueprint):
    def __init__(self, preset: Preset, task: Task) -> None:
        self._preset, self._task = preset, task
        self._build = usercode.load(preset.code.model, "code.model") if preset.code.model else None
        self._ours = set(known_names(preset.kind)) - set(ARCHITECTURE)
        self._read: set[str] = set()
        self._found: dict[str, Findings] = {}

    def key(self, member: Trainee) -> Hashable:
        settings = with_defaults(member.params)
        self._findings(member)
        order = member.data_seed, batch_rows(settings, self._task.rows)
        return self._structure(member.params), rule_name(settings), order

    def block_size(self, member: Trainee) -> int:
        if not (self._findings(member).stacks and self._is_flat(member)):
            return 1
        most = mlp.CPU_BLOCK_BYTES // self.bytes(member) if self._task.device.type == "cpu" else 1024
        return min(most, BLOCK_BYTES // (self.bytes(member) + self.working_bytes(member)))

    def bytes(self, member: Trainee) -> int:
        return self.stored_bytes(member) + 8 * self._findings(member).weights

    def working_bytes(self, member: Trainee) -> int:
        # The backward pass adds its gradients and the kernels their scratch space.
        return 2 * self._findings(member).row_bytes * batch_rows(member.params, self._task.rows)

    def parameters(self, member: Trainee) -> int:
        return self._findings(member).weights

    def stored_bytes(self, member: Trainee) -> int:
        found = self._findings(member)
        return found.bytes + 4 * found.weights * SLOTS.get(rule_name(with_defaults(member.params)), 2)

    def reads(self) -> Reads | None:
        if not self._build or not self._found:  # A build that failed has not got far enough to tell.
            return None
        given = {name for space in self._preset.method.spaces(self._preset) for name in space.names}
        return Reads(usercode.known(given, self._read | self._optimizers_names, self._preset.places))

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
        traced = self._findings(members[0]).traced
        if not traced or not self._is_flat(members[0]) or not traced.holds():
            return self._module_block(members, states)
        block = tracing.TracedBlock(members, self._task, traced)
        for index, (member, state) in enumerate(zip(members, states, strict=True)):
            block.load(index, state or tracing.first_state(self._module(member)))
        return block

    def _module_block(self, members: list[Trainee], states: Sequence[State | None]) -> ModuleBlock:
        modules = [self._module(member) for member in members]
        with usercode.blamed():
            block: ModuleBlock
            if not self._is_flat(members[0]):
                block = LoneBlock(members, modules, self._task)
            elif self._findings(members[0]).traced:  # It was a plain MLP once, and `vmap` may not run it now.
                block = StackedBlock(members, modules, self._task, mapped_from=len(members) + 1)
            else:
                kind = ReplayedBlock if self._findings(members[0]).replays else StackedBlock
                block = kind(members, modules, self._task)
            block.channels_last = self._findings(members[0]).channels_last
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
        return self._findings(member).flat and with_defaults(member.params)["optimizer"] in OPTIMIZERS

    def _structure(self, params: Params) -> str:
        """The values that a module is built from. It may read one of the optimizer's names for a use of its own."""
        apart = self._ours - self._read - {"batch_size"}
        return identity({name: value for name, value in params.items() if name not in apart})

    def _module(self, member: Trainee) -> nn.Module:
        if not self._build:
            return mlp.as_module(member, self._task).to(self._task.device)
        with Streams(self._task.device, member.seed), usercode.blamed(member.id):
            params = usercode.Watched(self._preset.for_code(member.params), self._read)
            module = built_by(self._build, params, self._context())
            module.to(self._task.device)
            if any(nn.parameter.is_lazy(weights) for weights in module.parameters()):
                with torch.no_grad():
                    module.eval()(sample(self._task).x)
            return module.train()

    def _context(self) -> dict[str, Any]:
        splits = self._task.splits
        shape = {"inputs": splits.inputs, "input_shape": splits.train.x.shape[1:], "outputs": splits.outputs}
        return shape | {"classes": splits.classes}

    def _findings(self, member: Trainee) -> Findings:
        if self._structure(member.params) not in self._found:
            try:
                findings = examine(partial(self._module, member), member, self._task)
            except usercode.UserError:
                return Findings()  # It fails again, alone, when it is built to train.
            self._found[self._structure(member.params)] = findings
            devices.reclaim(self.bytes(member))
        return self._found[self._structure(member.params)]


def built_by(build: Callable[..., Any], params: Any, context: dict[str, Any]) -> nn.Module:
    """Call the user's function, with the context if it takes one."""
    module = build(params, context) if _takes_two(build) else build(params)
    if not isinstance(module, nn.Module):
        raise TypeError(f"build should return an nn.Module, not {type(module).__name__}")
    return module


def _takes_two(function: Callable[..., Any]) -> bool:
    parameters = list(inspect.signature(function).parameters.values())
    return (
        len(parameters) > 1
        and (parameters[1].name == "context" or parameters[1].default is inspect.Parameter.empty)
        and parameters[1].kind is parameters[1].POSITIONAL_OR_KEYWORD
    )
