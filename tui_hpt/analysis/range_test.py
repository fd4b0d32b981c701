"""Reading a learning-rate range test (Smith, 2017): the smoothed curve, and the rates that it suggests."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_CLEAR = 0.02
"""A fall or a rise counts when it is this share of the loss."""
_FITTED = 1e-2
"""At this share of the first loss the training rows are fitted. Gradients then vanish, and any rate looks harmless."""


@dataclass
class RangeTestCurve:
    rates: Values
    median: Values
    low: Values
    high: Values
    marks: dict[str, float] = field(default_factory=dict)
    """`lr_min_loss`, `suggested`, `steepest`, `tenth` and `valley`, if the curve has a minimum."""
    problem: str | None = None
    fitted: bool = False
    """The loss all but reached zero, and the rate at which it did stands for the minimum."""


def divisor(rule: str | None) -> int:
    """How many times below the curve's minimum the suggestion lies, for an update rule; None is an unknown one.

    Momentum and adaptive steps take a while to show the harm of a rate, so their curves turn up late.
    `python -m benchmarks range_test` checks the two figures against real trainings.
    """
    return 2 if rule == "sgd" else 10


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


class Sweep:
    """Follows one sweep's losses as they come."""

    def __init__(self, decay: float) -> None:
        self._decay, self._count = decay, 0
        self._first = self._lowest = self._smoothed = 0.0

    def diverges_with(self, loss: float) -> bool:
        if not self._count:
            self._first = self._lowest = self._smoothed = loss
        self._count += 1
        self._smoothed = smooth_next(self._smoothed, loss, self._count, self._decay)
        self._lowest = min(self._lowest, self._smoothed)
        return has_diverged(self._smoothed, self._lowest, self._first)


def read(rates: Values, losses: Values, decay: float, rule: str | None = "sgd") -> RangeTestCurve:
    """`losses` is (sweep, step), with NaN from where a sweep ended. `rule` is as for `divisor`."""
    smoothed = np.array([smooth(sweep, decay) for sweep in losses])
    ended = ~np.isfinite(smoothed)
    # A sweep that has diverged counts as the highest, or the luckiest ones would pull the median down.
    median = np.sort(np.where(ended, np.inf, smoothed), axis=0)[[(len(losses) - 1) // 2, len(losses) // 2]].mean(0)
    length = int(np.isfinite(median).sum())
    with warnings.catch_warnings(action="ignore"):
        low, high = np.nanmin(smoothed[:, :length], axis=0), np.nanmax(smoothed[:, :length], axis=0)
    reading = RangeTestCurve(rates[:length], median[:length], low, high)
    _mark(reading, blew_up=length < len(rates), decay=decay, fitted_at=_fitted_at(losses[:, :length]))
    if reading.marks:
        reading.marks["suggested"] = reading.marks["lr_min_loss"] / divisor(rule)
    return reading


def _fitted_at(losses: Values, window: int = 10) -> int | None:
    """The first step by which most sweeps' recent losses are next to zero, if zero is the loss's floor."""
    if losses.shape[1] < 2 * window or (losses < 0).any():
        return None
    recent = np.lib.stride_tricks.sliding_window_view(losses, window, axis=1).mean(axis=2)
    is_fitted = (recent < _FITTED * recent[:, :1]).mean(axis=0) > 0.5
    return int(is_fitted.argmax()) + window - 1 if is_fitted.any() else None


def _mark(reading: RangeTestCurve, *, blew_up: bool, decay: float, fitted_at: int | None) -> None:
    rates, curve = reading.rates, reading.median
    settle = min(10, len(curve) // 5)  # The first averages are of very few minibatches.
    if len(curve) < 5:
        reading.problem = "The loss diverged at once. Start lower, with method.lr_start" if blew_up else "Too few steps"
        return
    lowest = settle + int(curve[settle:].argmin())
    if fitted_at is not None and settle < fitted_at < lowest:
        lowest, reading.fitted = fitted_at, True
    fall = curve[settle] - curve[lowest]
    if fall <= _CLEAR * abs(curve[settle]):
        advice = "Start lower, with method.lr_start" if curve[-1] > curve[settle] * 1.5 or blew_up else ""
        reading.problem = f"The loss never fell. {advice or 'End higher, with method.lr_end and a longer budget'}"
        return
    turned_up = curve[lowest:].max() - curve[lowest] > max(_CLEAR * fall, 5 * _CLEAR * abs(curve[lowest]))
    if not (turned_up or blew_up or reading.fitted):
        reading.problem = "The loss never turned up. End higher, with method.lr_end and a longer budget"
        return
    reach = max(1, min(round(0.25 / (1 - decay)), (lowest - settle) // 4))
    slopes = curve[settle + reach : lowest + 1] - curve[settle : lowest + 1 - reach]
    edges = np.flatnonzero(np.diff(np.concatenate([[0], slopes < 0, [0]]))).reshape(-1, 2)
    longest = edges[np.diff(edges).argmax()]
    # The early averages are of few minibatches and jump about. This scales their slopes to the later ones' noise.
    steadied = slopes * (1 - decay ** np.arange(settle + 1, settle + 1 + len(slopes)))
    reading.marks = {
        "lr_min_loss": float(rates[lowest]),
        "tenth": float(rates[lowest] / 10),
        "steepest": float(rates[settle + steadied.argmin() + reach // 2]),
        "valley": float(rates[settle + (longest.sum() - 1 + reach) // 2]),
    }
