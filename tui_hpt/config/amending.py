"""What may change in the preset of a run that has begun."""

from collections.abc import Iterable

from tui_hpt.config.loading import as_typed, build, differences, flatten
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError

BUDGET = ("train.steps", "train.epochs", "train.patience", "train.max_time", "method.trials", "method.member_steps")
PLACEMENT = ("device", "compute.", "checkpoint.")
"""Where and how a run is carried out, which a scheduler may change from one start to the next."""
ON_RESUME = (*BUDGET, "train.timeout", *PLACEMENT)


def amend(preset: Preset, assignments: Iterable[str], allowed: tuple[str, ...] = ON_RESUME) -> Preset:
    amended = build(preset.stored(), "the run's preset", assignments)
    if refused := [key for key in differences(preset, amended) if not key.startswith(allowed)]:
        names = ", ".join(f"[{key[:-1]}]" if key.endswith(".") else key for key in allowed)
        raise InputError(
            f"{', '.join(refused)}: cannot change once a run has begun. These can: {names}. For others, use branch"
        )
    if amended.interval != preset.interval:  # A budget in other units must not move the evaluations.
        return build(amended.stored(), "the run's preset", [f"train.eval_every={preset.interval}"])
    return amended


def differences_in_work(first: Preset, second: Preset) -> list[str]:
    """The keys at which two presets differ, other than those of their placement."""
    return [key for key in differences(first, second) if not key.startswith(PLACEMENT)]


def changes(preset: Preset, wanted: Preset, among: tuple[str, ...]) -> list[str]:
    """The assignments that give `preset` the values of `wanted`, for keys that start with one of `among`."""
    values = dict(flatten(wanted.stored()))
    keys = [key for key in differences(preset, wanted) if key.startswith(among)]
    return [f"{key}=" if values.get(key) is None else f"{key}={as_typed(values[key])}" for key in keys]
