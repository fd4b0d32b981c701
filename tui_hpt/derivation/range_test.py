"""The presets that a range test leads to."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tui_hpt.config.loading import build
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError
from tui_hpt.journal.view import RunView
from tui_hpt.views.lr_find import reading

_SWEEP_ONLY = ("steps", "epochs", "max_time", "eval_every")
"""The settings of `[train]` that a preset made from the sweep leaves behind."""


def onward(view: RunView, method: str, mark: str = "suggested") -> Preset:
    """A `train` preset at the suggested rate, or a `pbt` one whose prior spans the curve's fall."""
    found = reading(view)
    if found.problem:
        raise InputError(f"The range test suggests no rate. {found.problem}")
    marks = found.marks
    low, high = min(marks["steepest"], marks["tenth"]) / 10, marks["lr_min_loss"]
    table: dict[str, Any] = view.preset.stored() | {"method": {"name": method}}
    table["params"]["lr"] = float(f"{marks[mark]:.2g}") if method == "train" else f"loguniform({low:.2g}, {high:.2g})"
    table["description"] = f"From the range test {view.created.name or view.created.title}"
    table["train"] = {key: value for key, value in table["train"].items() if key not in _SWEEP_ONLY}
    table["train"]["steps"] = max(2000, 5 * view.step)
    return build(table, "the new preset")


def ways_onward(selected_mark: str | None) -> dict[str, Callable[[RunView], Preset]]:
    """By descriptions whose first letters differ, since those are the keys to press."""
    training = "Train at the selected rate" if selected_mark else "Train with what this run found"
    return {
        training: partial(onward, method="train", mark=selected_mark or "suggested"),
        "Valley: train at the middle of the fall": partial(onward, method="train", mark="valley"),
        "PBT, with its prior set from the curve": partial(onward, method="pbt"),
    }
