"""A first search over a script's flags."""

import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from tui_hpt.config import loading, marked
from tui_hpt.config.goals import usual_direction
from tui_hpt.config.priors import choices, is_prior
from tui_hpt.editing.form import Field
from tui_hpt.errors import InputError
from tui_hpt.starting.flags import Flag

SEARCH = "~"
"""Typed as a flag's value, it stands for a prior around the default."""
_USUALLY_SEARCHED = {"lr": "lr", "learning_rate": "lr", "wd": "weight_decay"}
_USUALLY_SEARCHED |= {name: name for name in ("weight_decay", "dropout", "momentum")}


def _usual_name(flag: Flag) -> str | None:
    return _USUALLY_SEARCHED.get(flag.word.lstrip("-").rpartition(".")[2].replace("-", "_").lower())


def is_usually_searched(flag: Flag) -> bool:
    return _usual_name(flag) is not None and isinstance(flag.default, float | int | None)


def prior_for(flag: Flag) -> str:
    if flag.choices:
        return str(choices(flag.choices))
    name = _usual_name(flag)
    default = flag.default or (1e-3 if name else None)
    if not isinstance(default, int | float):
        raise InputError(f"{flag.word} has no number as its default, so write a prior, such as choices(['a', 'b'])")
    return str(Field(("params", name or "value"), default).switched())


def table_for(script: Path, values: Mapping[Flag, str], metric: str, trials: str, workers: str) -> loading.Table:
    """`values` has what was typed for each flag: nothing for its default, a value, a prior, or `SEARCH`."""
    words = [_python(), script.name]
    for flag, typed in values.items():
        value = prior_for(flag) if typed == SEARCH else typed
        if is_prior(value):
            words.append(f"{flag.word}~{value}")
        elif value:
            words.append(f"{flag.word}={value}")
        elif flag.is_required:
            raise InputError(f"The script needs a value for {flag.word}")
    table = marked.table_for(words)
    if not table["params"]:
        raise InputError(f"Give at least one flag a prior, or {SEARCH} for one around its default")
    table["code"]["folder"] = str(script.parent.absolute())
    table["train"] = _aim(metric)
    table["method"]["trials"] = loading.read_value(trials)
    table["compute"] = {"workers": loading.read_value(workers)}
    return table


def _python() -> str:
    """The one that the user's shell would run, which has their libraries."""
    return next((name for name in ("python", "python3") if shutil.which(name)), sys.executable)


def _aim(typed: str) -> dict[str, str]:
    """From `val_loss`, or `max kappa`."""
    if not typed:
        raise InputError("Name the score that the script prints, such as val_loss")
    if found := re.fullmatch(r"(max|min)\s+(.+)", typed):
        return {"metric": found[2], "direction": found[1]}
    if (maximize := usual_direction(typed)) is None:
        raise InputError(f"Is a higher or a lower '{typed}' better? Write: max {typed}, or: min {typed}")
    return {"metric": typed, "direction": "max" if maximize else "min"}
