"""Learning-rate schedules, as functions of the step alone, so that a resume or a copy cannot bend them."""

import numpy as np
from numpy.typing import NDArray

from tui_hpt.config.base import span
from tui_hpt.config.hyperparameters import Params


def rates(settings: Params, steps: NDArray[np.int64], epoch: int, horizon: int) -> NDArray[np.float64]:
    """The rate for each of `steps`, counted from 0. `epoch` and `horizon` are lengths in steps."""
    schedule = settings["schedule"]
    rate = np.full(len(steps), float(settings["lr"]))
    rise = 0
    if schedule == "exponential":
        rate *= settings["gamma"] ** (steps // epoch)
    if schedule.startswith("warmup"):
        amount, in_epochs = span(settings["warmup"])
        rise = round(amount * epoch if in_epochs else amount)
    if schedule.endswith("cosine"):
        share = np.clip((steps - rise) / max(1, horizon - rise), 0, 1)
        rate = settings["lr_min"] + (rate - settings["lr_min"]) * (1 + np.cos(np.pi * share)) / 2
    return rate * np.minimum(1, (steps + 1) / rise) if rise else rate
