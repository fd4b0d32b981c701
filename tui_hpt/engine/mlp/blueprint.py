"""The built-in MLP: its shapes, its first weights, and which members can train stacked."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from tui_hpt.config.hyperparameters import DEFAULTS, Params, batch_rows, layer_widths, rule_name, with_defaults
from tui_hpt.config.sizing import mlp_bytes, mlp_parameters
from tui_hpt.engine.block import BLOCK_BYTES, Blueprint
from tui_hpt.engine.mlp.block import Layout, MlpBlock
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.training.task import Task

CPU_BLOCK_BYTES = 24_000_000
"""A CPU block stays about this small, so that a step's passes over it run from the cache."""


class MlpBlueprint(Blueprint):
    def __init__(self, task: Task) -> None:
        self._task = task

    def key(self, member: Trainee) -> Hashable:
        settings = with_defaults(member.params)
        batch = batch_rows(settings, self._task.rows)
        return tuple(settings["hidden"]), settings["activation"], rule_name(settings), batch

    def block_size(self, member: Trainee) -> int:
        if self._task.device.type == "cpu":
            return CPU_BLOCK_BYTES // self.bytes(member)
        return min(4096, BLOCK_BYTES // self.bytes(member))

    def bytes(self, member: Trainee) -> int:
        return mlp_bytes(member.params, self._task.rows, *self._task.ends)[1]

    def parameters(self, member: Trainee) -> int:
        return mlp_parameters(member.params, *self._task.ends)

    def stored_bytes(self, member: Trainee) -> int:
        return mlp_bytes(member.params, self._task.rows, *self._task.ends)[0]

    def build(self, members: list[Trainee], states: Sequence[State | None]) -> MlpBlock:
        block = MlpBlock(members, self._task, Layout(**layout(members[0].params, self._task)))
        for index, (member, state) in enumerate(zip(members, states, strict=True)):
            block.load(index, state or first_state(block.widths, member.params, member.seed))
        return block

    def weights(self, member: Trainee, state: State) -> dict[str, Any]:
        described = layout(member.params, self._task)
        return {"state_dict": _state_dict(described["widths"], state)} | described | self._task.usage()


def layout(params: Params, task: Task) -> dict[str, Any]:
    """What it takes to build the `nn.Sequential(Linear, activation, Linear, …)` that exported weights fit."""
    return {"widths": layer_widths(params, *task.ends), "activation": with_defaults(params)["activation"]}


def as_module(member: Trainee, task: Task) -> nn.Module:
    """The same net from the same first weights, for a lazy Dataset or the user's own loss or optimizer."""
    widths, settings = layer_widths(member.params, *task.ends), with_defaults(member.params)
    plain = plain_module(widths, settings["activation"])
    module = _Flattening(
        *(one if isinstance(one, nn.Linear) else nn.Sequential(one, nn.Dropout(settings["dropout"])) for one in plain)
    )
    module.load_state_dict(_state_dict(widths, first_state(widths, member.params, member.seed)), assign=True)
    return module


def plain_module(widths: list[int], activation: str) -> nn.Sequential:
    """The net that exported weights fit. It has none until they are loaded with `assign`."""
    kind = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU}[activation]
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after, device="meta"), kind()]
    return nn.Sequential(*layers[:-1])


class _Flattening(nn.Sequential):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input.reshape(len(input), -1).float())


def _state_dict(widths: list[int], state: State) -> dict[str, torch.Tensor]:
    shapes = [(after, before) for before, after in pairwise(widths)]
    sizes = [*map(math.prod, shapes), *widths[1:]]
    parts = state["stack"][: sum(sizes)].split(sizes)
    state_dict = {}
    for layer, shape in enumerate(shapes):
        state_dict[f"{2 * layer}.weight"] = parts[layer].view(shape).clone()
        state_dict[f"{2 * layer}.bias"] = parts[len(shapes) + layer].clone()
    return state_dict


def first_state(widths: list[int], params: Params, seed: int) -> State:
    """Drawn on the host, so that a seed means the same weights on every device."""
    rng = np.random.default_rng(seed)
    init = params.get("init", DEFAULTS["init"])
    weights, biases = [], []
    for before, after in pairwise(widths):
        count = before * after
        if init in ("he", "normal"):
            std = math.sqrt(2 / before) if init == "he" else params.get("init_std", DEFAULTS["init_std"])
            weights.append(rng.standard_normal(count, np.float32) * np.float32(std))
        else:
            bound = math.sqrt(6 / (before + after)) if init == "xavier" else before**-0.5
            weights.append(rng.uniform(-bound, bound, count))
        biases.append(rng.uniform(-bound, bound, after) if init == "torch" else np.zeros(after))
    return {"stack": torch.from_numpy(np.concatenate([*weights, *biases, [0]], dtype=np.float32))}
