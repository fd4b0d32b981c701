"""A run's result as a `train` preset: the best values or, for PBT, the winner's whole schedule."""

from itertools import pairwise
from typing import Any

from tui_hpt.analysis.lineage import schedule
from tui_hpt.config.loading import build
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError
from tui_hpt.journal.view import RunView
from tui_hpt.views.parts import method_view


def best_preset(view: RunView) -> Preset:
    if own := method_view(view).best_preset:
        return own(view)
    if not view.best:
        raise InputError("The run has no best member yet")
    return along(view, view.best_row)


def along(view: RunView, row: int) -> Preset:
    """The preset that trains as the weights of this row of the history were trained."""
    preset, stretches = view.preset, schedule(view, row)
    params = dict(stretches[0].params)
    if preset.kind == "mlp":
        params = {name: value for name, value in params.items() if name not in ("width", "depth")}
    changes = [
        {"at": f"{later.start} {view.unit}s", "params": changed}
        for earlier, later in pairwise(stretches)
        if (changed := {name: value for name, value in later.params.items() if earlier.params.get(name) != value})
    ]
    table: dict[str, Any] = preset.stored() | {"params": params, "method": {"name": "train", "changes": changes}}
    table["description"] = f"The best of {view.created.name or view.created.title}"
    train = table["train"]
    train["eval_every"] = preset.train.interval
    # A schedule that spans the budget, ours or a trainer's own, needs the same budget to take the same course.
    spans_budget = preset.kind == "trainer" or str(params.get("schedule")).endswith("cosine")
    if spans_budget:
        first = view.created.preset["train"]
        train |= {key: first.get(key) for key in ("steps", "epochs")}
    if (changes and not spans_budget) or not (train.get("steps") or train.get("epochs")):
        end = stretches[-1].end if changes and not spans_budget else view.history["at"].max()
        train |= {"steps": None, "epochs": None, f"{view.unit}s": int(end)}
    if changes:
        train["patience"] = 0
    return build(table, "the new preset")
