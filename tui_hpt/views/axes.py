"""Fit a chart into the unit square: limits, logarithms, smoothing, thinning and tick labels."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from tui_hpt.analysis.range_test import smooth
from tui_hpt.views.parts import Chart, Series, Values

_HUGE = 1e100
SMOOTHING = (0.0, 0.6, 0.9)


@dataclass(frozen=True)
class Lens:
    """How the user has asked to see charts."""

    flip_log: bool = False
    smoothing: int = 0
    zoom: int = 0
    """Show the last 1/2, 1/4, … of the x axis."""


@dataclass
class Axis:
    low: float
    high: float
    log: bool = False
    percent: bool = False
    names: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # What differs by less than this is rounding, and would need ten digits in each label.
        if self.high - self.low <= (1e-4 if self.log else 1e-6 * max(abs(self.low), abs(self.high)) + 1e-200):
            margin = 0.5 if self.log else abs(self.low) * 0.01 + 1e-100 if self.low else 1
            self.low, self.high = self.low - margin, self.high + margin

    def place(self, values: Values) -> Values:
        return np.clip((values - self.low) / (self.high - self.low), -1e6, 1e6)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values, with their places between 0 and 1."""
        reach = self.high - self.low
        if self.names:
            marks = [(float(index), name) for index, name in enumerate(self.names)]
        elif self.log and math.floor(self.high) > math.ceil(self.low):
            powers = range(math.ceil(self.low), math.floor(self.high) + 1)
            marks = [(power, f"1e{power}" if power else "1") for power in powers[:: -(-len(powers) // most)]]
        elif self.log:
            digits = max(2, 1 - math.floor(math.log10(reach)))
            marks = [(power, _short(10**power, digits)) for power in np.linspace(self.low, self.high, min(most, 4))]
        else:
            unit = 10 ** math.floor(math.log10(reach / most))
            steps = [unit * times for times in (1, 2, 5, 10, 20) if reach / (unit * times) <= most]
            values = np.arange(math.ceil(self.low / steps[0] - 1e-9), self.high / steps[0] + 1e-9) * steps[0]
            values = values if len(values) > 1 else np.array([self.low, self.high])
            digits = max(2, 2 + math.floor(math.log10(max(abs(self.low), abs(self.high)) / min(steps[0], reach))))
            marks = [
                (value, f"{value * 100:.{digits}g}%" if self.percent else _short(value, digits)) for value in values
            ]
        places = [((value - self.low) / reach, label.replace("1e+02%", "100%")) for value, label in marks]
        return [(min(1, max(0, place)), label) for place, label in places if -1e-6 <= place <= 1 + 1e-6]


@dataclass
class Framed:
    x: Axis
    y: Axis
    series: list[Series]
    marks: list[tuple[float, str]]


def _short(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}") + 0.0
    if 1e4 <= abs(rounded) < 1e7:
        return f"{rounded / 1000:g}k"
    if rounded and not 1e-3 <= abs(rounded) < 1e4:
        return np.format_float_scientific(rounded, trim="-", exp_digits=1).replace("+", "")
    return f"{rounded:.12g}"


def frame(chart: Chart, lens: Lens, points: int) -> Framed | None:
    """Every series as at most `points` finite points in the unit square; None if no point is left."""
    log_y = chart.log_y != lens.flip_log
    series = [one for raw in chart.series if len((one := _scaled(raw, chart.log_x, log_y, lens)).x)]
    if not series:
        return None
    first, last = min(one.x.min() for one in series), max(one.x.max() for one in series)
    first = last - (last - first) / 2**lens.zoom
    series = [replace(one, x=one.x[shown], y=one.y[shown]) for one in series if (shown := one.x >= first).any()]
    settled = first + (last - first) * 0.1 * (chart.settle and not lens.zoom)
    seen = np.concatenate([one.y[one.x >= settled] for one in series if not one.faint] or [np.empty(0)])
    seen = seen if len(seen) > 3 else np.concatenate([one.y for one in series])
    x = Axis(float(first), float(last), chart.log_x, names=chart.x_names)
    y = Axis(float(seen.min()), float(seen.max()), log_y, chart.percent)
    marks = [(math.log10(at) if chart.log_x else at, label) for at, label in chart.marks if at > 0 or not chart.log_x]
    places = [(float(x.place(np.array(at))), label) for at, label in marks]
    fitted = [piece for one in series for piece in _inside(one, *_thin(x.place(one.x), y.place(one.y), points))]
    return Framed(x, y, fitted, [mark for mark in places if 0 <= mark[0] <= 1])


def _scaled(series: Series, log_x: bool, log_y: bool, lens: Lens) -> Series:
    with np.errstate(all="ignore"):
        x, y = (np.log10(values) if log else values for values, log in ((series.x, log_x), (series.y, log_y)))
    usable = (np.abs(x) < _HUGE) & (np.abs(y) < _HUGE)
    x, y = x[usable], y[usable]
    if decay := SMOOTHING[lens.smoothing % len(SMOOTHING)]:
        x, y = _thin(x, y, 1000)
        y = smooth(y, decay)
    return replace(series, x=x, y=y)


def _thin(x: Values, y: Values, points: int) -> tuple[Values, Values]:
    if len(x) <= points:
        return x, y
    starts = np.linspace(0, len(x), points, endpoint=False).astype(int)
    counts = np.diff(starts, append=len(x))
    return np.add.reduceat(x, starts) / counts, np.add.reduceat(y, starts) / counts


def _inside(series: Series, x: Values, y: Values) -> list[Series]:
    """The stretches that lie in the frame. One that leaves it ends at the edge, and is not drawn along it."""
    inside = (y >= -1e-9) & (y <= 1 + 1e-9)
    pieces = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
    spans = [slice(max(0, start - 1), end + 1) for start, end in pieces]
    return [replace(series, x=x[span].clip(0, 1), y=y[span].clip(0, 1)) for span in spans]
