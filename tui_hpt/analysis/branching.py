"""The priors that the evidence suggests for a branch."""

import math
from dataclasses import replace

import numpy as np

from tui_hpt.analysis.importance import MATTERS, Factor, Importance
from tui_hpt.config.base import Refusal
from tui_hpt.config.preset import Preset
from tui_hpt.config.priors import Prior, choices
from tui_hpt.config.space import Space

_GOOD = 0.75
"""Values stay in a narrowed prior if they get this far from the worst partial dependence to the best."""


def propose(found: Importance, preset: Preset) -> dict[str, str]:
    """New priors: narrowed to where the objective is good, and widened where that presses against a bound.

    A forest that is not trusted proposes none.
    """
    if not found.trusted:
        return {}
    proposals = {}
    parents = {parent for name in preset.activity.texts for parent in preset.activity.parents(name)}
    for name, prior in preset.space.priors.items():
        if name in parents:  # With a narrower prior, a condition might never hold.
            continue
        factors = [factor for factor in found.factors if factor.name == name]
        if sum(factor.mean for factor in factors) >= MATTERS and factors[0].prior == prior:
            for widen in (True, False):  # A hyperparameter's own limits may leave no room to widen.
                proposal = _narrowed(found, factors, widen)
                try:
                    Space({name: str(proposal)}, preset.kind)
                except Refusal:
                    continue
                if proposal != prior:
                    proposals[name] = str(proposal)
                break
    return proposals


def _narrowed(found: Importance, factors: list[Factor], widen: bool) -> Prior:
    prior, name = factors[0].prior, str(factors[0].name)
    good: list[float] = []
    for factor in factors:
        merit = found.merit(factor)
        good += factor.grid[merit >= merit.min() + _GOOD * np.ptp(merit)].tolist()
    winners = [found.study.trials[anchor].params for anchor in found.anchors] + found.study.winning
    kept = [element for params in winners if name in params for element in prior.elements(params[name])]
    good += map(prior.to_raw, kept)
    if prior.options:
        return replace(choices([prior.options[at] for at in sorted(set(map(round, good)))]), shape=prior.shape)

    bottom, top = prior.raw_bounds
    step, sides = (top - bottom) / 20, {factor.presses for factor in factors} if widen else set()
    floor = max(bottom - 6 * step if "low" in sides else bottom, *(factor.safe[0] for factor in factors))
    ceiling = min(top + 6 * step if "high" in sides else top, *(factor.safe[1] for factor in factors))
    low = max(floor, bottom - 5 * step if "low" in sides else min(good) - step)
    high = min(ceiling, top + 5 * step if "high" in sides else max(good) + step)
    floor, low, high, ceiling = (_value(prior, raw) for raw in (floor, low, high, ceiling))
    low, high = min([low, *kept]), max([high, *kept])
    if prior.discrete:
        low = max(math.floor(low), math.ceil(min(floor, low)), 1 if prior.log else -math.inf)
        high = min(math.ceil(high), math.floor(max(ceiling, high)))
    elif low < high:
        digits = 2 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
        low, high = (
            _rounded(low, digits, floor, min(kept, default=high)),
            _rounded(high, digits, max(kept, default=low), ceiling),
        )
    if low >= high:
        return prior
    kind = "loguniform" if prior.log else "uniform"
    return Prior(kind, low, high, discrete=prior.discrete, shape=prior.shape, q=prior.q)


def _value(prior: Prior, raw: float) -> float:
    """Unlike `from_raw`, it goes beyond the bounds."""
    return float(f"{10**raw if prior.log else raw:.12g}")


def _rounded(value: float, digits: int, least: float, most: float) -> float:
    """With `digits` digits, or as many more as it takes to stay between `least` and `most`."""
    for count in range(digits, 13):
        nearest = float(f"{value:.{count}g}")
        unit = 10.0 ** (int(f"{value:e}".partition("e")[2]) + 1 - count)
        for candidate in (nearest, nearest - unit, nearest + unit):
            if least <= (rounded := float(f"{candidate:.{count}g}")) <= most:
                return rounded
    return value
