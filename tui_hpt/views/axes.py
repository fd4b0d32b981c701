"""Fit a chart into the unit square: limits, logarithms, smoothing, thinning and tick labels.

Nothing is drawn where the data is not: a line is cut where it leaves the frame and broken where a value is missing,
and thinning keeps only real points.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tui_hpt.analysis.range_test import smooth
from tui_hpt.views.parts import Chart, Series, Values

_HUGE = 1e100
_MOST_SMOOTHED = 1000
SMOOTHING = (0.0, 0.6, 0.9)
HUES = 6
"""Tones that differ by a multiple of this look alike."""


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
        return (values - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values, with their places between 0 and 1."""
        reach = self.high - self.low
        if self.names:
            marks = [(float(index), name) for index, name in enumerate(self.names) if name]
        elif self.log and math.floor(self.high) > math.ceil(self.low):
            powers = range(math.ceil(self.low), math.floor(self.high) + 1)
            marks = [(power, f"1e{power}" if power else "1") for power in powers[:: -(-len(powers) // most)]]
        elif self.log:
            marks = [(math.log10(value), _short(value)) for value in _round_logs(self.low, self.high, most)]
        else:
            values = _round_values(self.low, self.high, most)
            marks = [(value, f"{_short(value * 100)}%" if self.percent else _short(value)) for value in values]
        places = [((value - self.low) / reach, label) for value, label in marks]
        return [(min(1, max(0, place)), label) for place, label in places if -1e-6 <= place <= 1 + 1e-6]


@dataclass
class Framed:
    x: Axis
    y: Axis
    series: list[Series]
    marks: list[tuple[float, str]]
    bands: list[Series]
    """Cut off at the frame's edges."""


@dataclass
class _Line:
    """A series' drawable points."""

    series: Series
    x: Values
    y: Values
    stretch: NDArray[np.intp]
    """Rises after each missing value. Neighbours are joined only where it is the same."""

    def at(self, index: NDArray[np.intp] | NDArray[np.bool_]) -> "_Line":
        return _Line(self.series, self.x[index], self.y[index], self.stretch[index])


def _round_values(low: float, high: float, most: int) -> list[float]:
    """Multiples of a round step: at least two, and about `most` at the most."""
    reach = high - low
    unit = 10.0 ** math.floor(math.log10(reach / most))
    values: list[float] = []
    for step in (unit * times for times in (20, 10, 5, 2, 1, 0.5)):
        if len(values) > 1 and reach / step > most:
            break
        values = [count * step for count in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return values if len(values) <= most + 1 else [values[0], values[-1]]


def _round_logs(low: float, high: float, most: int) -> list[float]:
    """Round values between two logarithms that have at most one whole number between them."""
    powers = range(math.floor(low), math.floor(high) + 1)
    candidates = (float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5))
    values = [value for value in candidates if 0 < value < math.inf and low <= math.log10(value) <= high]
    if len(values) > 2 or max(abs(low), abs(high)) > 300:  # Beyond that, floats have no room for finer steps.
        return values[:: max(1, -(-len(values) // (most + 1)))]
    return [value for value in _round_values(10**low, 10**high, most) if value > 0]


def _short(value: float) -> str:
    """A round value with all its digits, and without those that floating point has added."""
    rounded = float(f"{value:.12g}") + 0.0
    if 1e4 <= abs(rounded) < 1e7:
        return f"{rounded / 1000:.12g}k"
    if rounded and not 1e-3 <= abs(rounded) < 1e4:
        return np.format_float_scientific(rounded, trim="-", exp_digits=1).replace("+", "")
    return f"{rounded:.12g}"


def frame(chart: Chart, lens: Lens, points: int) -> Framed | None:
    """Every series as pieces of line in the unit square, for a picture `points` dots wide; None if there are none.

    A piece of a line has at least two points. A value with no neighbour is a piece from itself to itself.
    """
    log_y = chart.log_y != lens.flip_log
    if chart.y_names:  # Rows of categories are neither smoothed nor on a logarithmic scale.
        log_y, lens = False, replace(lens, smoothing=0)
    edges = [edge for series in chart.series for edge in _edges(series)]
    lines = [line for series in edges if len((line := _scaled(series, chart.log_x, log_y, lens)).x)]
    if not lines:
        return None
    first, last = min(line.x.min() for line in lines), max(line.x.max() for line in lines)
    if lens.zoom:
        first = last - (last - first) / 2**lens.zoom
        lines = [_from(line, first) for line in lines if line.x.max() >= first]
    settled = first + (last - first) * 0.1 if chart.settle and not lens.zoom else first
    # A curve that ends early, as a winner's may, keeps at least its end in the frame.
    seen = np.concatenate(
        [line.y[line.x >= min(settled, line.x[-1])] for line in lines if not line.series.faint] or [np.empty(0)]
    )
    seen = seen if len(seen) > 3 else np.concatenate([line.y for line in lines])
    x = Axis(float(first), float(last), chart.log_x, names=chart.x_names)
    if len(chart.x_names) > 1 and all(line.series.dots for line in lines):  # Room beside the first and last option.
        x = Axis(-0.5, len(chart.x_names) - 0.5, names=chart.x_names)
    # A user's own `accuracy` may be in percent already.
    y = Axis(float(seen.min()), float(seen.max()), log_y, chart.percent and bool(seen.min() >= 0 and seen.max() <= 1))
    if chart.y_names:
        y = Axis(0, len(chart.y_names) - 1, names=chart.y_names)
    marks = [(math.log10(at) if chart.log_x else at, label) for at, label in chart.marks if at > 0 or not chart.log_x]
    places = [(float(x.place(np.array(at))), label) for at, label in marks if x.low <= at <= x.high]
    placed = [replace(line, x=x.place(line.x), y=y.place(line.y)) for line in lines]
    pieces = [piece for line in placed if line.series.low is None for piece in _inside(_thin(line, points))]
    return Framed(x, y, pieces, places, _bands(placed))


def told_apart(chart: Chart) -> Chart:
    """The chart with another hue for a curve whose own is taken. Those on top keep theirs."""
    tones: dict[str | int, int] = {}
    for series in reversed(chart.series):
        if isinstance(series.tone, int) and series.tone not in tones:
            taken = {tone % HUES for tone in tones.values()}
            free = (tone for tone in range(series.tone, series.tone + HUES) if tone % HUES not in taken)
            tones[series.tone] = next(free, series.tone)
    return replace(chart, series=[replace(series, tone=tones.get(series.tone, series.tone)) for series in chart.series])


def _edges(series: Series) -> list[Series]:
    """A band's two edges, which share its `low`. Any other series as it is."""
    return [series] if series.low is None else [series, replace(series, y=series.low)]


def _bands(lines: list[_Line]) -> list[Series]:
    """Join each band's edges again, where both have a value."""
    edges: dict[int, list[_Line]] = {}
    for line in lines:
        if line.series.low is not None:
            edges.setdefault(id(line.series.low), []).append(line)
    bands = []
    for high, low in (pair for pair in edges.values() if len(pair) == 2):
        x, in_high, in_low = np.intersect1d(high.x, low.x, return_indices=True)
        if len(x):
            bands.append(replace(high.series, x=x, y=high.y[in_high].clip(0, 1), low=low.y[in_low].clip(0, 1)))
    return bands


def _scaled(series: Series, log_x: bool, log_y: bool, lens: Lens) -> _Line:
    with np.errstate(all="ignore"):
        x, y = (np.log10(values) if log else values for values, log in ((series.x, log_x), (series.y, log_y)))
    usable = (np.abs(x) < _HUGE) & (np.abs(y) < _HUGE)
    if series.dots:
        return _Line(series, x, y, np.arange(len(x))).at(usable)
    line = _Line(series, x, y, np.cumsum(~usable)).at(usable)
    decay = SMOOTHING[lens.smoothing % len(SMOOTHING)]
    return _smoothed(line, decay) if decay else line


def _smoothed(line: _Line, decay: float) -> _Line:
    """A moving average. That of a long line moves over the means of its blocks."""
    if len(line.x) > _MOST_SMOOTHED:
        starts = np.linspace(0, len(line.x), _MOST_SMOOTHED, endpoint=False).astype(np.intp)
        counts = np.diff(starts, append=len(line.x))
        line = replace(line.at(starts + counts - 1), y=np.add.reduceat(line.y, starts) / counts)
    return replace(line, y=smooth(line.y, decay))


def _from(line: _Line, first: float) -> _Line:
    shown = line.x >= first
    return replace(line, stretch=line.stretch + np.cumsum(~shown)).at(shown)


def _thin(line: _Line, points: int) -> _Line:
    """The first, lowest, highest and last point in each column of two dots, which draw as all its points would."""
    if len(line.x) <= points:
        return line
    if line.series.dots:  # One for each cell of a grid.
        cells = np.floor(line.x * points / 4) * points + np.floor(line.y * points / 8)
        return line.at(np.unique(cells, return_index=True)[1])
    starts = np.flatnonzero(np.diff(np.floor(line.x * points / 2), prepend=-1))
    counts = np.diff(starts, append=len(line.x))
    kept = [starts, starts + counts - 1]
    for extreme in (np.minimum, np.maximum):
        matches = np.flatnonzero(line.y == np.repeat(extreme.reduceat(line.y, starts), counts))
        kept.append(matches[np.searchsorted(matches, starts)])
    return line.at(np.unique(np.concatenate(kept)))


def _inside(line: _Line) -> list[Series]:
    """The pieces that lie in the frame. Each ends at a gap, or at the very place where the line crosses the edge."""
    if line.series.dots:
        inside = (line.y >= 0) & (line.y <= 1)
        return [replace(line.series, x=line.x[inside], y=line.y[inside])] if inside.any() else []
    if len(line.x) > 1 and line.stretch[0] == line.stretch[-1] and line.y.min() >= 0 and line.y.max() <= 1:
        return [replace(line.series, x=line.x, y=line.y)]
    pieces: list[list[tuple[float, float]]] = []
    points = list(zip(line.x.tolist(), line.y.tolist(), strict=True))
    joins = np.diff(line.stretch, prepend=-1) == 0
    for index, (point, joined) in enumerate(zip(points, joins.tolist(), strict=True)):
        before = points[index - 1] if joined else point
        side_before, side = _side(before[1]), _side(point[1])
        if side and side == side_before:
            continue
        if side_before:
            pieces.append([_crossing(before, point, side_before)])
        elif not joined:
            pieces.append([])
        pieces[-1].append(_crossing(before, point, side) if side else point)
    arrays = (np.array(piece if len(piece) > 1 else piece * 2) for piece in pieces)
    return [replace(line.series, x=array[:, 0], y=array[:, 1]) for array in arrays]


def _side(y: float) -> int:
    """1 above the frame, -1 below it, and 0 within."""
    if y > 1:
        return 1
    return -1 if y < 0 else 0


def _crossing(start: tuple[float, float], end: tuple[float, float], side: int) -> tuple[float, float]:
    edge = 1.0 if side > 0 else 0.0
    share = (edge - start[1]) / (end[1] - start[1])
    return min(1.0, max(0.0, start[0] + share * (end[0] - start[0]))), edge
