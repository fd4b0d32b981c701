"""What a valid preset must also meet before a new run starts from it. A stored run is not held to these."""

import os

from tui_hpt.config.base import DEFAULT_STEPS, Refusal, span
from tui_hpt.config.clock import Clock
from tui_hpt.config.loading import PresetError, flatten
from tui_hpt.config.preset import Preset
from tui_hpt.config.secrets import check_environment
from tui_hpt.config.sizing import known_rows

_MANY_ROWS = 10**9


def ready(preset: Preset, origin: str) -> Preset:
    """The preset itself, unless a file or a variable is missing or the budget is too short for its method."""
    try:
        check_environment(preset.stored(), own_data=preset.kind == "trainer")
        _check_files(preset)
        lengths = [preset.train.budget or DEFAULT_STEPS, preset.train.interval, *preset.method.lengths().values()]
        one_unit = len({span(length).in_epochs for length in lengths if length}) == 1
        rows = known_rows(preset)
        if rows or one_unit:  # Otherwise the rows decide, once they have been read.
            preset.method.check_budget(preset, Clock(preset, rows or _MANY_ROWS).ticks)
    except Refusal as refusal:
        raise PresetError(origin, [(refusal.key, str(refusal))]) from None
    return preset


def _check_files(preset: Preset) -> None:
    theirs = preset.data.files() if preset.kind == "trainer" else []  # What those mean is the trainer's own affair.
    for name in preset.files():
        if name not in theirs and not os.path.isfile(name):  # noqa: PTH113 (this never raises)
            key = next((key for key, value in flatten(preset.stored()) if name in str(value)), "params")
            raise Refusal(key, f"{name}: no such file")
