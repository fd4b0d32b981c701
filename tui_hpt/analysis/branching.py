"""Branches: which of a parent's trials a new run inherits, and the priors that the evidence suggests for it."""

import math
from dataclasses import replace

import numpy as np

from tui_hpt.analysis.importance import MATTERS, Factor, Importance
from tui_hpt.analysis.trials import Study
from tui_hpt.config.base import Refusal
from tui_hpt.config.hyperparameters import known_names, with_defaults
from tui_hpt.config.loading import differences
from tui_hpt.config.preset import Preset
from tui_hpt.config.priors import Prior, choices
from tui_hpt.config.space import Space
from tui_hpt.journal.events import Trial

_COMPARABLE = ("data.", "code.", "method.name", "method.score_on", "method.variants", "train.metric", "train.direction")
_GOOD = 0.75
"""Values stay in a narrowed prior if they get this far from the worst partial dependence to the best."""


def inherit(study: Study, parent: Preset, child: Preset) -> tuple[list[Trial], str]:
    """The trials that lie inside the child's priors, bounds included, and a sentence about them."""
    # A trial's score means the same only on the same task and, unless it carries its budget, after the same training.
    same: tuple[str, ...] = _COMPARABLE
    if any(trial.before for trial in study.trials):
        same += ("train.eval_every",)
    elif all(trial.budget is None for trial in study.trials):
        same += ("train.steps", "train.epochs", "train.patience")
    if changed := [key for key in differences(parent, child) if key.startswith(same)]:
        return [], f"It inherits no trials, since their scores would mean something else: {', '.join(changed)} changed"
    spaces = child.method.spaces(child)
    inside = [
        _adopted(trial, params)
        for trial in study.trials
        if (params := next(filter(None, (_placed(trial, space) for space in spaces)), None))
    ]
    return inside, f"It inherits {len(inside):,} of {len(study.trials):,} trials"


def _adopted(trial: Trial, params: dict[str, object]) -> Trial:
    """Its member's number is set apart from those of the child's members."""
    return Trial(trial.params | params, trial.objective, trial.budget, trial.before, trial.member + 1_000_000)


def _placed(trial: Trial, space: Space) -> dict[str, object] | None:
    """The trial's values for the space's priors, if it is a configuration of that space."""
    known = known_names(space.kind)

    def spelled_out(params: dict[str, object]) -> dict[str, object]:
        defaults = {name: value for name, value in with_defaults(params).items() if name in known}
        return {name: value for name, value in (defaults | params).items() if name != "variant"}

    had = spelled_out(trial.params)
    params = space.complete({name: had.get(name) for name in space.priors if name in had})
    if any(
        name not in had or (name in params and not prior.contains(had[name])) for name, prior in space.priors.items()
    ):
        return None
    return params if spelled_out(params) == had else None


def propose(found: Importance, preset: Preset) -> dict[str, str]:
    """New priors: narrowed to where the objective is good, and widened where that presses against a bound."""
    proposals = {}
    for name, prior in preset.space.priors.items():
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
    prior = factors[0].prior
    good: list[float] = []
    for factor in factors:
        assert factor.dependence is not None
        merit = factor.dependence if found.study.maximize else -factor.dependence
        good += factor.grid[merit >= merit.min() + _GOOD * np.ptp(merit)].tolist()
    for anchor in found.anchors:
        if (value := found.study.trials[anchor].params.get(str(factors[0].name))) is not None:
            good += map(prior.to_raw, prior.elements(value))
    if prior.options:
        return replace(choices([prior.options[at] for at in sorted(set(map(round, good)))]), shape=prior.shape)
    bottom, top = prior.raw_bounds
    step, sides = (top - bottom) / 20, {factor.presses for factor in factors} if widen else set()
    low = bottom - 5 * step if "low" in sides else max(bottom, min(good) - step)
    high = top + 5 * step if "high" in sides else min(top, max(good) + step)
    low, high = (10**low, 10**high) if prior.log else (low, high)
    if prior.discrete:
        low, high = max(math.floor(low), prior.log), math.ceil(high)
    else:
        digits = 2 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
        low, high = (float(f"{end:.{digits}g}") for end in (low, high))
    return Prior("loguniform" if prior.log else "uniform", low, high, discrete=prior.discrete, shape=prior.shape)
