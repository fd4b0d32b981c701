"""A run's result as a `train` preset: the best values or, for PBT, the winner's whole schedule."""

from itertools import pairwise
from typing import Any

from tui_hpt import text
from tui_hpt.analysis import contenders
from tui_hpt.analysis.comparison import winning_row
from tui_hpt.analysis.inheritance import eval_every, spans_budget
from tui_hpt.analysis.lineage import schedule
from tui_hpt.config.loading import build
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.config.methods.lr_find import LrFindConfig
from tui_hpt.config.preset import Preset
from tui_hpt.config.priors import NONE
from tui_hpt.derivation import range_test
from tui_hpt.errors import InputError
from tui_hpt.journal.events import Params
from tui_hpt.journal.view import RunView


def best_preset(view: RunView) -> Preset:
    """In a branch, an inherited result counts as much as the run's own."""
    if leader := contenders.leader(view):
        stages = leader.schedule or [(0, leader.params)]
        description = f"The best of {leader.run}, which its branch {_title(view)} has not beaten"
        return _training(view, stages, leader.at, leader.length or leader.at, description)
    if isinstance(view.preset.method, LrFindConfig):
        return range_test.onward(view, "train")
    if isinstance(view.preset.method, CompareConfig):
        if (row := winning_row(view)) is None:
            raise InputError("No cell has a score yet")
        return along(view, row)
    if not view.best:
        raise InputError("The run has no best member yet")
    return along(view, view.best_row)


def along(view: RunView, row: int) -> Preset:
    """The preset that trains as the weights of this row of the history were trained."""
    stretches = schedule(view, row)
    stages: list[tuple[float, Params]] = [(stretch.start, stretch.params) for stretch in stretches]
    return _training(view, stages, stretches[-1].end, view.history["at"].max(), f"The best of {_title(view)}")


def _title(view: RunView) -> str:
    return view.created.name or view.created.title


def _training(view: RunView, stages: list[tuple[float, Params]], at: float, length: float, description: str) -> Preset:
    """`stages` are the values and from when each held. The result came `at` one time in a training of `length`."""
    preset, params = view.preset, dict(stages[0][1])
    if preset.kind == "mlp":
        params = {name: value for name, value in params.items() if name not in ("width", "depth")}
    params = {name: NONE if value is None else value for name, value in params.items()}
    changes = [
        {"at": f"{text.whole(start)} {view.unit}s", "params": preset.nest(changed)}
        for (_, earlier), (start, later) in pairwise(stages)
        if (changed := {name: value for name, value in later.items() if earlier.get(name) != value})
    ]
    table: dict[str, Any] = preset.stored() | {
        "params": preset.nest(params),
        "when": {},
        "code": preset.code.for_names(name for _, values in stages for name in values),
        "method": {"name": "train", "changes": changes},
    }
    table["description"] = description
    train = table["train"]
    if preset.further_objectives:
        train |= {"metric": view.metric, "direction": "max" if view.maximize else "min"}
    train["eval_every"] = eval_every(view.first_preset, view)
    if keeps_budget := spans_budget(preset, params):
        first = view.created.preset["train"]
        train |= {key: first.get(key) for key in ("steps", "epochs")}
    ends_with_schedule = bool(changes) and not keeps_budget
    if preset.can_pause and (ends_with_schedule or not (train.get("steps") or train.get("epochs"))):
        train |= {"steps": None, "epochs": None, f"{view.unit}s": text.whole(at if ends_with_schedule else length)}
    if changes:
        train["patience"] = 0
    return build(table, "the new preset")
