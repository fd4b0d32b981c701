"""How large a run is, as far as its preset alone can tell."""

import statistics
from itertools import pairwise
from random import Random

from tui_hpt.config.base import Refusal
from tui_hpt.config.clock import Clock
from tui_hpt.config.hyperparameters import SLOTS, Params, batch_rows, layer_widths, rule_name, with_defaults
from tui_hpt.config.methods.search import SearchConfig
from tui_hpt.config.preset import Preset
from tui_hpt.text import counted, duration, size

_SHAPES = {
    "digits": (1079, 64, 10),
    "iris": (90, 4, 3),
    "wine": (106, 13, 3),
    "breast-cancer": (341, 30, 2),
    "diabetes": (266, 10, 1),
    "mnist": (50_000, 784, 10),
    "fashion-mnist": (50_000, 784, 10),
}
"""Training rows under the default split, inputs and outputs."""


def known_rows(preset: Preset) -> int | None:
    """The training rows, where they are known without reading the data."""
    data = preset.data
    usual_split = data.valid is None and data.test is None and not preset.method.trains_on_valid
    return _SHAPES[data.source][0] if data.source in _SHAPES and usual_split else None


def mlp_parameters(params: Params, inputs: int, outputs: int) -> int:
    return sum((before + 1) * after for before, after in pairwise(layer_widths(params, inputs, outputs)))


def mlp_bytes(params: Params, rows: int, inputs: int, outputs: int) -> tuple[int, int]:
    """The size of a built-in MLP's state, and the memory that it takes while it trains."""
    widths, slots = layer_widths(params, inputs, outputs), SLOTS.get(rule_name(with_defaults(params)), 2)
    weights = mlp_parameters(params, inputs, outputs)
    activations = 2 * sum(widths[1:]) * batch_rows(params, rows)
    # Plain SGD stores no gradient. The others do, and need about as much again to work in.
    working_copies = 2 if slots else 0
    return 4 * weights * (1 + slots), 4 * (weights * (1 + slots + working_copies) + activations)


def describe(preset: Preset) -> str:
    """Members, steps and memory, in a line."""
    known = _SHAPES.get(str(preset.data.source))
    shape = known or (10_000, 0, 1)
    clock, budget = Clock(preset, shape[0]), preset.train.budget
    try:
        members = preset.method.headcount(preset, clock.ticks)
    except Refusal as refusal:
        return f"{refusal.key}: {refusal}"
    parts = [counted(members, "member")]
    if isinstance(config := preset.method, SearchConfig):
        ends = [
            counted(config.trials, "trial") if config.trials else "",
            counted(config.member_steps, "member-step") if config.member_steps else "",
            duration(preset.train.max_time) if preset.train.max_time else "",
        ]
        parts, members = [" or ".join(filter(None, ends))], 1
    if budget:
        length = f"{preset.train.epochs:g} epochs" if preset.train.epochs else counted(int(budget), "step")
        parts.append(f"up to {length} each")
    if preset.is_script:
        return " · ".join(parts)
    if preset.kind != "mlp":
        return " · ".join([*parts, "memory shows once your code is loaded"])
    rng = Random(0)
    drawn = [space.draw(rng) for space in preset.method.spaces(preset)[:50] for _ in range(8)]
    each = statistics.mean(mlp_bytes(params, *shape)[1] for params in drawn)
    memory = size(each * min(members, preset.compute.resident or members))
    memory += " a member" if preset.method.recruits else ""
    return " · ".join([*parts, f"about {memory}" if known else f"about {memory} and the input layer"])
