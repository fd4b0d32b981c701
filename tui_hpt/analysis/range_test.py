"""Reading a learning-rate range test (Smith, 2017): the smoothed curve, and the rates that it suggests."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_CLEAR = 0.02
"""A fall or a rise counts when it is this share of the loss."""


@dataclass
class Reading:
    rates: Values
    median: Values
    low: Values
    high: Values
    marks: dict[str, float] = field(default_factory=dict)
    """`lr_min_loss`, `suggested`, `steepest`, `tenth` and `valley`, if the curve has a minimum."""
    problem: str | None = None


def smooth_next(smoothed: float, value: float, count: int, decay: float) -> float:
    """The moving average after its `count`th value, free of the bias of one that starts from zero."""
    return smoothed + (value - smoothed) * (1 - decay) / (1 - decay**count)


def smooth(values: Values, decay: float) -> Values:
    smoothed = 0.0
    return np.array(
        [smoothed := smooth_next(smoothed, value, count, decay) for count, value in enumerate(values.tolist(), 1)]
    )


def has_diverged(smoothed: float, best: float, first: float) -> bool:
    """Four times the best loss, as is usual, but in a form that holds for losses at or below zero."""
    return smoothed > best + max(3 * abs(best), (first - best) / 2)


def read(rates: Values, losses: Values, decay: float) -> Reading:
    """`losses` is (sweep, step), with NaN from where a sweep ended."""
    smoothed = np.array([smooth(sweep, decay) for sweep in losses])
    ended = ~np.isfinite(smoothed)
    # A sweep that has diverged counts as the highest, or the luckiest ones would pull the median down.
    median = np.sort(np.where(ended, np.inf, smoothed), axis=0)[[(len(losses) - 1) // 2, len(losses) // 2]].mean(0)
    length = int(np.isfinite(median).sum())
    with warnings.catch_warnings(action="ignore"):
        low, high = np.nanmin(smoothed[:, :length], axis=0), np.nanmax(smoothed[:, :length], axis=0)
    reading = Reading(rates[:length], median[:length], low, high)
    _mark(reading, blew_up=length < len(rates), decay=decay)
    return reading


def _mark(reading: Reading, *, blew_up: bool, decay: float) -> None:
    rates, curve = reading.rates, reading.median
    settle = min(10, len(curve) // 5)  # The first averages are of very few minibatches.
    if len(curve) < 5:
        reading.problem = "The loss diverged at once. Start lower, with method.lr_start" if blew_up else "Too few steps"
        return
    lowest = settle + int(curve[settle:].argmin())
    fall = curve[settle] - curve[lowest]
    if fall <= _CLEAR * abs(curve[settle]):
        advice = "Start lower, with method.lr_start" if curve[-1] > curve[settle] * 1.5 or blew_up else ""
        reading.problem = f"The loss never fell. {advice or 'End higher, with method.lr_end and a longer budget'}"
        return
    if not blew_up and curve[lowest:].max() - curve[lowest] <= max(_CLEAR * fall, 5 * _CLEAR * abs(curve[lowest])):
        reading.problem = "The loss never turned up. End higher, with method.lr_end and a longer budget"
        return
    reach = max(1, min(round(0.25 / (1 - decay)), (lowest - settle) // 4))
    slopes = curve[settle + reach : lowest + 1] - curve[settle : lowest + 1 - reach]
    edges = np.flatnonzero(np.diff(np.concatenate([[0], slopes < 0, [0]]))).reshape(-1, 2)
    longest = edges[np.diff(edges).argmax()]
    reading.marks = {
        "lr_min_loss": float(rates[lowest]),
        "suggested": float(rates[lowest] / 2),
        "tenth": float(rates[lowest] / 10),
        "steepest": float(rates[settle + slopes.argmin() + reach // 2]),
        "valley": float(rates[settle + (longest.sum() - 1 + reach) // 2]),
    }
