"""How PBT moves the values that a copy gets from its donor."""

import math
from random import Random
from typing import Any

from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.methods.pbt import PbtConfig
from tui_hpt.config.preset import Preset
from tui_hpt.config.priors import Prior
from tui_hpt.journal.members import Member, Members


def explored(preset: Preset, config: PbtConfig, params: Params, rng: Random) -> Params:
    """The donor's values, with those that can change in training perturbed."""
    space = preset.space
    values = {name: params[name] for name in space.priors if name in params}
    for name in values:
        if name in preset.mutable:
            values[name] = _perturbed(config, name, space.priors[name], values[name], rng)
    if preset.when:  # A perturbed value may make active what was not in the donor.
        values |= {name: prior.sample(rng) for name, prior in space.priors.items() if name not in values}
    return space.complete(values)


def early_values(members: Members, donor: Member, rng: Random) -> Params:
    """Values that trained the donor's weights in the first half of their life, before the population stalled."""
    rows = list(members.line(donor.weights.row))
    return members.configs[int(members.history["config"][rng.choice(rows[len(rows) // 2 :])])]


def _perturbed(config: PbtConfig, name: str, prior: Prior, value: Any, rng: Random) -> Any:
    low, high = prior.raw_bounds
    noise = config.noise.get(name, config.noise_share * (high - low))

    def move(element: Any) -> Any:
        raw = prior.to_raw(element)
        if config.explore == "noise":
            raw += rng.gauss(0, noise)
        elif prior.options:
            raw += rng.choice((-1, 1))
        else:
            factor = rng.choice(config.factors)
            raw = raw + math.log10(factor) if prior.log else raw * factor
        # Rounding up or down by chance lets small noise move a whole number now and then.
        return prior.from_raw(math.floor(raw + rng.random()) if prior.discrete and not prior.log else raw)

    if config.explore == "resample" or rng.random() < config.resample:
        return prior.sample(rng)
    return prior.fill(map(move, prior.elements(value)).__next__)
