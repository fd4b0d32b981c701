"""What a valid preset must also meet before a new run starts from it. A stored run is not held to these."""

import os
import shutil
from pathlib import Path

from tui_hpt.config.base import DEFAULT_STEPS, Refusal, span
from tui_hpt.config.clock import Clock
from tui_hpt.config.command import placeholders
from tui_hpt.config.loading import PresetError, flatten
from tui_hpt.config.preset import Preset
from tui_hpt.config.secrets import check_environment
from tui_hpt.config.sizing import known_rows

_MANY_ROWS = 10**9


def ready(preset: Preset, origin: str) -> Preset:
    """The preset itself, unless a file or a variable is missing or the budget is too short for its method."""
    try:
        check_environment(preset.stored(), own_data=preset.has_own_loop)
        _check_program(preset)
        _check_files(preset)
        if preset.code.config:
            _check_config(preset)
        lengths = [preset.train.budget or DEFAULT_STEPS, preset.interval, *preset.method.lengths().values()]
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
            key = "code.command" if name == preset.code.script else key
            raise Refusal(key, f"{name}: no such file")


def _check_program(preset: Preset) -> None:
    code = preset.code
    if not code.command or preset.compute.address:  # A cluster's nodes have their own programs.
        return
    if code.folder and not os.path.isdir(code.folder):  # noqa: PTH112
        raise Refusal("code.folder", f"{code.folder}: no such folder")
    program = code.words[0]
    place = os.path.join(code.folder or "", program)  # noqa: PTH118
    if not placeholders([program]) and "${" not in program and not shutil.which(place if "/" in program else program):
        if not os.path.isfile(place):  # noqa: PTH113
            raise Refusal("code.command", f"{program}: command not found")
        cure = f"Write: python {program}" if program.endswith(".py") else f"Write ./{program}, or make it executable"
        raise Refusal("code.command", f"{program} cannot be run as it stands. {cure}")


def _check_config(preset: Preset) -> None:
    from tui_hpt.config import config_files

    code, path = preset.code, Path(str(preset.code.config))
    names = [name for space in preset.method.spaces(preset) for name in space.names if name not in code.placeholders]
    try:
        config_files.with_values(
            path.read_text("utf-8-sig"), path.suffix, {} if code.flags else dict.fromkeys(names, 0)
        )
    except (ValueError, OSError) as error:
        raise Refusal("code.config", f"{path}: {error}") from None
