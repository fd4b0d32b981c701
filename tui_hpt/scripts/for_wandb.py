"""What a script that was written for W&B gets from us in place of W&B's agent, with `code.wandb`."""

import json
import os
from pathlib import Path

from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.nesting import mapped
from tui_hpt.config.preset import Preset
from tui_hpt.config.sweeps.literals import restored
from tui_hpt.config.sweeps.macros import VALUE_MACROS, expanded
from tui_hpt.scripts.logged import WANDB_LOG

STAND_INS = Path(__file__).parent / "stand_ins"


def shared_environment() -> dict[str, str]:
    """A command that sets its own `PYTHONPATH` may find the real package, which is therefore told to stay offline."""
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(STAND_INS), os.getenv("PYTHONPATH")])),
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
    }


def own_environment(preset: Preset, params: Params, workdir: Path) -> dict[str, str]:
    return {"HPT_TUI_PARAMS": json.dumps(_values(preset, params)), "HPT_TUI_WANDB_LOG": str(workdir / WANDB_LOG)}


def with_macros_filled(words: list[str], preset: Preset, params: Params, json_path: Path) -> list[str]:
    """`json_path` is written if the command asks for such a file."""

    def store(text: str) -> str:
        json_path.parent.mkdir(exist_ok=True)
        json_path.write_text(text, "utf-8")
        return str(json_path)

    values, filled = _values(preset, params), []
    for word in words:
        filled += expanded(word, values, store) if word in VALUE_MACROS else [word]
    return filled


def _values(preset: Preset, params: Params) -> Params:
    return mapped(preset.for_code(params), lambda _, item: restored(item))
