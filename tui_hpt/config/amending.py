"""What may change in the preset of a run that has begun."""

from collections.abc import Iterable

from tui_hpt.config.loading import build, differences
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError

BUDGET = ("train.steps", "train.epochs", "train.patience", "train.max_time", "method.trials", "method.member_steps")
ON_RESUME = (*BUDGET, "train.timeout", "device", "compute.", "checkpoint.")


def amend(preset: Preset, assignments: Iterable[str], allowed: tuple[str, ...] = ON_RESUME) -> Preset:
    amended = build(preset.stored(), "the run's preset", assignments)
    if refused := [key for key in differences(preset, amended) if not key.startswith(allowed)]:
        names = ", ".join(f"[{key[:-1]}]" if key.endswith(".") else key for key in allowed)
        raise InputError(
            f"{', '.join(refused)}: cannot change once a run has begun. These can: {names}. For others, use branch"
        )
    if amended.train.interval != preset.train.interval:  # A budget in other units must not move the evaluations.
        return build(amended.stored(), "the run's preset", [f"train.eval_every={preset.train.interval}"])
    return amended
