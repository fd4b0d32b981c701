"""A run's values in a sentence, with the digits that tell each from the run's other values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tui_hpt import text

if TYPE_CHECKING:
    from tui_hpt.journal.view import RunView

RECENT = 32
"""Only this many of the latest values are looked at, so that a long run's status line costs no more."""


def score_format(view: RunView, metric: str, value: float | None) -> text.Format:
    form = text.score_format(metric)
    form.single_out(value, view.history[f"valid_{metric}"][-RECENT:].tolist())
    return form


def setting_format(view: RunView, name: str, value: Any) -> text.Format:
    others = [params.get(name) for params in view.configs[-RECENT:]]
    if prior := view.preset.space.priors.get(name):
        others += prior.options or (float(prior.low), float(prior.high))
    form = text.setting_format(name)
    form.single_out(value, others)
    return form


def score(view: RunView, value: float | None) -> str:
    """A value of the metric that members are ranked by."""
    return score_format(view, view.metric, value)(value)


def settings(view: RunView, params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {setting_format(view, name, value)(value)}" for name, value in params.items())
