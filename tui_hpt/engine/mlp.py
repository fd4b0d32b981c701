"""The built-in MLP: its shapes, its first weights, and which members can train stacked."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from tui_hpt.config.hyperparameters import DEFAULTS, Params, batch_rows, with_defaults
from tui_hpt.engine.block import Blueprint
from tui_hpt.engine.mlp_block import MlpBlock, layer_widths
from tui_hpt.engine.optimizers import RULES, rule_name
from tui_hpt.engine.population import Member, State
from tui_hpt.engine.task import Task

CPU_BLOCK_BYTES = 24_000_000
"""A CPU block stays about this small, so that a step's passes over it run from the cache."""


class MlpBlueprint(Blueprint):
    def __init__(self, task: Task) -> None:
        self._task = task

    def key(self, member: Member) -> Hashable:
        settings = with_defaults(member.params)
        batch = batch_rows(settings, self._task.rows)
        return tuple(settings["hidden"]), settings["activation"], rule_name(settings), batch

    def block_size(self, member: Member) -> int:
        return CPU_BLOCK_BYTES // self.bytes(member) if self._task.device.type == "cpu" else 4096

    def bytes(self, member: Member) -> int:
        settings = with_defaults(member.params)
        widths = layer_widths(settings, self._task.splits)
        weights = sum((before + 1) * after for before, after in pairwise(widths))
        rule = rule_name(settings)
        copies = 1 if rule == "sgd" else 2 + RULES[rule].slots + RULES[rule].spares
        return 4 * (weights * copies + 2 * sum(widths[1:]) * batch_rows(settings, self._task.rows))

    def build(self, members: list[Member], states: Sequence[State | None]) -> MlpBlock:
        block = MlpBlock(members, self._task)
        for index, (member, state) in enumerate(zip(members, states, strict=True)):
            block.load(index, state or first_state(block.widths, member.params, member.seed))
        return block

    def weights(self, member: Member, state: State) -> dict[str, Any]:
        """For `nn.Sequential(Linear, activation, Linear, …)`."""
        widths = layer_widths(member.params, self._task.splits)
        shapes = [(after, before) for before, after in pairwise(widths)]
        sizes = [*map(math.prod, shapes), *widths[1:]]
        parts = state["stack"][: sum(sizes)].split(sizes)
        state_dict = {}
        for layer, shape in enumerate(shapes):
            state_dict[f"{2 * layer}.weight"] = parts[layer].view(shape).clone()
            state_dict[f"{2 * layer}.bias"] = parts[len(shapes) + layer].clone()
        activation = member.params.get("activation", DEFAULTS["activation"])
        return {"state_dict": state_dict, "widths": widths, "activation": activation} | self._task.usage()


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
