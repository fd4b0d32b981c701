"""How far the winner is ahead of the other members, and whether the validation set can resolve that.

A lead is resolved when no rival lies inside the 95% interval of the winner's score. Members are scored on the same
rows, so their errors are correlated; at a correlation of one half, a difference has the standard error of one score.
Only means are stored, so each metric's spread over the rows comes from a model, named where it is used.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_hpt.journal.view import RunView

Z = 1.959963984540054
"""Standard errors to each end of a 95% interval."""


class Lead(NamedTuple):
    runner_up: int
    gap: float
    """From the winner's score to the best that another member reached."""
    resolution: float | None
    """The least gap that the validation set can resolve, where that is known."""
    within: int
    """The other members that came within the resolution or, without one, tied."""
    tied: int
    won_on_loss: bool
    """Others tied, and the winner's validation loss was lower."""


def binomial_margin(accuracy: float, rows: float) -> float:
    """Down to the lower end of Wilson's interval, which has a width at 100% too."""
    centre = accuracy + Z**2 / (2 * rows)
    half_width = Z * math.sqrt(accuracy * (1 - accuracy) / rows + (Z / (2 * rows)) ** 2)
    return accuracy - (centre - half_width) / (1 + Z**2 / rows)


def balanced_rows(rows: int, guess: Mapping[str, float | None]) -> float:
    """The rows of equal classes that would make balanced accuracy as steady as these rows do.

    A constant guess scores one class's share of the rows, and 1 / classes when balanced. The other classes are taken
    to be of one size, which is exact for two.
    """
    share, chance = guess.get("accuracy"), guess.get("balanced_accuracy")
    if not share or not chance or share >= 1:
        return rows
    classes = round(1 / chance)
    return rows * classes**2 / (1 / share + (classes - 1) ** 2 / (1 - share))


def standard_error(kind: str, score: float, rows: int) -> float | None:
    """Of a built-in metric or loss that is not a share of the rows. Residuals are taken to be normal."""
    match kind:
        case "mse" | "huber":
            return score * math.sqrt(2 / rows)
        case "rmse":
            return score / math.sqrt(2 * rows)
        case "mae":
            return score * math.sqrt((math.pi / 2 - 1) / rows)
        case "r2":  # All members divide by the same variance, so only the squared error counts.
            return (1 - score) * math.sqrt(2 / rows)
        case "cross_entropy":  # A rule of thumb for calibrated classifiers: a few wrong rows carry a small loss.
            return math.sqrt(2 * score / (1 + score) / rows) if score >= 0 else None
    return None


def resolution(view: RunView, score: float) -> float | None:
    """None where the rows are not known, or the metric or the loss is the user's own."""
    started, metric = view.started, view.metric
    if not started or not (rows := started.valid_rows):
        return None
    if metric in ("accuracy", "error", "balanced_accuracy"):
        right = 1 - score if metric == "error" else score
        worth = balanced_rows(rows, started.baseline or {}) if metric == "balanced_accuracy" else rows
        return binomial_margin(right, worth) if 0 <= right <= 1 else None
    error = standard_error(_loss_name(view) if metric == "loss" else metric, score, rows)
    return None if error is None else Z * abs(error)


def _loss_name(view: RunView) -> str:
    if own := view.preset.code.loss:
        return own
    default = "mse" if "valid_rmse" in view.history.names("valid_") else "cross_entropy"
    return view.preset.train.loss or default


def lead(view: RunView, since: float = 0) -> Lead | None:
    """Over what the other members scored from `since` on the run's clock. None without a winner or a rival."""
    if not view.best or view.preset.further_objectives:
        return None
    history, rows = view.history, _rival_rows(view, view.best.member, since)
    scores, losses = history[f"valid_{view.metric}"], history[view.tie_breaker]
    winning = float(scores[view.best_row])
    if not len(rows) or math.isnan(winning):
        return None
    gaps = winning - scores[rows] if view.maximize else scores[rows] - winning
    least = resolution(view, winning)
    tied, close = rows[gaps == 0], rows[gaps <= (least or 0)]
    # Older runs gave a tie to whoever came first, so the losses are looked at.
    their_losses, own_loss = losses[tied], losses[view.best_row]
    won_on_loss = bool((their_losses > own_loss).any() and not (their_losses < own_loss).any())

    def count_members(among: NDArray[np.intp]) -> int:
        return int(np.count_nonzero(np.bincount(history["member"][among].astype(np.intp))))

    runner_up = int(history["member"][rows[gaps.argmin()]])
    return Lead(runner_up, float(gaps.min()), least, count_members(close), count_members(tied), won_on_loss)


def _rival_rows(view: RunView, winner: int, since: float) -> NDArray[np.intp]:
    history = view.history
    rival = (history["member"] != winner) & (history["at"] >= since) & (view.shortfalls == 0)
    # A row that lacks a loss which the winner has is one where the member had diverged.
    for column in (f"valid_{view.metric}", "train_loss", "valid_loss"):
        if np.isfinite(history[column][view.best_row]):
            rival &= np.isfinite(history[column])
    return np.flatnonzero(rival)
