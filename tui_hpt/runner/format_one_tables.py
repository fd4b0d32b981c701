"""A run of format 1 goes on with its table read as it was then, since its weights fit no other reading."""

import re

from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError
from tui_hpt.journal import weights
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView

_MISSING = ["NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>"]
_SIZES = re.compile(r"[\d,]+ training, .* rows; (?P<model>[\d,]+ inputs?; ([\d,]+ classes|regression))$")


def applies(view: RunView) -> bool:
    return view.created.format == 1 and view.preset.trains_on_a_table and len(view.history) > 0


def as_read(preset: Preset, run: Run) -> Preset:
    """The preset for its workers, with settings that say what format 1 did unasked."""
    data = preset.data
    settings = {"header": True, "ignore_case": True, "mark_missing": False, "missing": _MISSING}
    settings["split"] = data.split or "random"
    if weights.label(run.best_weights, verify=True):
        columns = weights.plain_data(run.best_weights)["preprocessing"]["columns"]
        settings["inputs"] = [column["name"] for column in columns]
        settings["numeric"] = [column["name"] for column in columns if "fill" in column]
    return preset.model_copy(update={"data": data.model_copy(update=settings)})


def require_same_reading(view: RunView, notes: list[str], *, force: bool) -> None:
    """No setting brings back a misreading, such as two codes taken for one. `notes` tell of today's reading.

    With `force` the rows may differ, as long as the weights fit.
    """
    then, now = (_sizes(one, "model" if force else 0) for one in (view.started.notes if view.started else [], notes))
    if then and then != now:
        raise InputError(
            f"The run cannot go on, since its table was read as {then}, and is now read as {now}. "
            "Its results and its model stay as they are. To train on today's reading, run its preset anew"
        )


def _sizes(notes: list[str], part: str | int) -> str | None:
    return next((found[part] for note in notes if (found := _SIZES.search(note))), None)
