"""The statistics of a grid: each cell's spread, the best cell, and how the others stand to it."""

import math
import statistics
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.analysis.studentized import critical_range
from tui_hpt.analysis.trials import best_rows
from tui_hpt.analysis.welch import mean, variance
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.journal.view import RunView

LEVEL = 0.05
"""The chance that any cell is called worse, if all are equally good."""
NEAR, STEADY = 2, 3
"""A tied cell's gap to the best, and its own deviation, are at most these multiples of the usual deviation."""
_ROUNDING = 1e-11
"""Means this close are equal: the same right answers, shared out otherwise among the seeds, round otherwise."""


@dataclass
class Cell:
    variant: str
    choices: dict[str, Any]
    params: dict[str, Any]
    values: list[float | None] = field(default_factory=list)
    """Each seed's score; None if it has none, has diverged, was dropped, or lags behind the cell's others."""
    diverged: int = 0
    behind: bool = False
    """It has not been trained as far as other cells, so it cannot be set against them."""
    members: list[int] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    """The member, the history's row and the validation loss that go with each of the `finite` values."""
    unmet: int = 0
    """Those of them that miss a requirement."""

    @property
    def finite(self) -> list[float]:
        return [value for value in self.values if value is not None]

    @property
    def mean(self) -> float | None:
        return mean(self.finite) if self.finite else None

    @property
    def std(self) -> float | None:
        return math.sqrt(variance(self.finite)) if len(self.finite) > 1 else None


@dataclass
class Verdict:
    """Each cell but the best is in one of the lists, which start with the nearest to it."""

    best: int
    edges: list[str]
    """The hyperparameters in which the best cell has the lowest or the highest value tried."""
    tied: list[int] = field(default_factory=list)
    """As good as the best, within the scatter of seeds."""
    worse: list[int] = field(default_factory=list)
    unsteady: list[int] = field(default_factory=list)
    """Shown to be neither: their seeds are too few or too far apart, or some diverged."""
    unfinished: list[int] = field(default_factory=list)


def fill(cells: list[Cell], view: RunView) -> list[Cell]:
    """Enter each member's last or best score in its cell, and return the cells."""
    members = view.members.values()
    rows = [member.row for member in members]
    if isinstance(view.preset.method, CompareConfig) and view.preset.method.take == "best":
        best = best_rows(view, np.arange(len(view.history)))
        rows = [best.get(member.id, member.row) for member in members]
    scores = np.append(view.history[f"valid_{view.metric}"], np.nan)[rows]
    running = np.array([not member.diverged and (member.done or not member.dropped) for member in members], bool)
    counted = running & np.isfinite(scores)
    caught_up = _caught_up(view, counted) | (counted & np.array([member.done for member in members], bool))
    groups = np.array([member.group for member in members], np.intp)
    has_caught_up = np.bincount(groups[caught_up], minlength=len(cells)) > 0
    has_lagging = np.bincount(groups[running & ~caught_up], minlength=len(cells)) > 0
    counted &= caught_up | ~has_caught_up[groups]
    for cell, behind in zip(cells, has_lagging.tolist(), strict=True):
        cell.behind = behind
    losses, shortfalls = view.history[view.tie_breaker], view.shortfalls
    for member, counts, score, row in zip(members, counted.tolist(), scores.tolist(), rows, strict=True):
        cell = cells[member.group]
        cell.values.append(score if counts else None)
        cell.diverged += member.diverged
        if counts:
            cell.members.append(member.id)
            cell.rows.append(row)
            cell.losses.append(math.inf if math.isnan(losses[row]) else float(losses[row]))
            cell.unmet += bool(shortfalls[row])
    return cells


def _caught_up(view: RunView, scored: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of these members have trained as far as any of them, or have stopped early for good."""
    at = view.latest("at")
    caught_up = scored & (at == at.max(initial=0, where=scored))
    if view.preset.train.patience and (caught_up != scored).any():
        caught_up |= scored & _out_of_patience(view, at)
    return caught_up


def _out_of_patience(view: RunView, at: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which members' scores within the last `patience` are no gain on their earlier ones. No event says so."""
    history, train = view.history, view.preset.train
    patience = view.clock.ticks(train.patience)
    member = history["member"].astype(np.intp)
    is_recent = history["at"] >= (at - patience)[member]
    merit = history[f"valid_{view.metric}"] * (1 if view.maximize else -1)
    peaks = np.full(2 * len(at), np.nan)
    np.fmax.at(peaks, 2 * member + is_recent, merit)
    gain = peaks[1::2] - peaks[::2]
    return (gain <= 0) | (gain < train.min_delta)


def best_cell(cells: list[Cell], *, maximize: bool) -> int | None:
    """The cell with the best mean score and, among equals, the lowest mean validation loss.

    One with a training that diverged or missed a requirement ranks behind all without any, and one that is behind
    after those that are not. One whose trainings all missed cannot be the best.
    """
    able = {index: cell for index, cell in enumerate(cells) if len(cell.finite) > cell.unmet}
    ranks = {index: (cell.diverged + cell.unmet, cell.behind) for index, cell in able.items()}
    if not ranks:
        return None
    first_rank = min(ranks.values())
    means = {index: mean(cells[index].finite) for index, rank in ranks.items() if rank == first_rank}
    top = max(means.values()) if maximize else min(means.values())
    level = [index for index, value in means.items() if math.isclose(value, top, rel_tol=_ROUNDING)]
    return min(level, key=lambda index: sum(cells[index].losses) / len(cells[index].finite))


def _cells(view: RunView) -> list[Cell]:
    count = 1 + max((member.group for member in view.members.values()), default=-1)
    return fill([Cell("", {}, {}) for _ in range(count)], view)


def leading_cells(view: RunView, count: int) -> list[Cell]:
    """The best first."""
    cells, leaders = _cells(view), list[Cell]()
    while len(leaders) < count and (best := best_cell(cells, maximize=view.maximize)) is not None:
        leaders.append(cells.pop(best))
    return leaders


def winning_row(view: RunView) -> int | None:
    """The evaluation that stands for a comparison: the best of the best cell, by score and then validation loss."""
    leaders = leading_cells(view, 1)
    if not leaders:
        return None
    cell = leaders[0]
    costs = [-value for value in cell.finite] if view.maximize else cell.finite
    shortfalls = view.shortfalls[cell.rows].tolist()
    return min(zip(shortfalls, costs, cell.losses, cell.members, cell.rows, strict=True))[-1]


def winner(view: RunView) -> int | None:
    row = winning_row(view)
    return None if row is None else view.members.result(row).member


def judge(cells: list[Cell], *, maximize: bool, resolution: float = math.inf) -> Verdict | None:
    """`resolution` is the step between possible scores, where that is known."""
    if (best := best_cell(cells, maximize=maximize)) is None:
        return None
    verdict, rivals = Verdict(best, _edges(cells, cells[best])), []
    for index, cell in enumerate(cells):
        if index == best:
            continue
        if cell.diverged + cell.unmet == len(cell.values):
            verdict.worse.append(index)
        elif cell.behind or cells[best].behind or not cell.finite:
            verdict.unfinished.append(index)
        else:
            rivals.append(index)

    top, sign = mean(cells[best].finite), -1 if maximize else 1
    gaps = {index: sign * (mean(cells[index].finite) - top) for index in rivals}
    rivals.sort(key=gaps.__getitem__)
    least = _least_deviation(cells, resolution)
    deviations = {index: max(least, cells[index].std or 0) for index in (best, *rivals)}
    testable = [index for index in rivals if min(len(cells[index].finite), len(cells[best].finite)) > 1]
    worse = []
    for index in testable:
        samples = [(len(cells[one].finite), deviations[one]) for one in (best, index)]
        if gaps[index] > _margin(samples, groups=len(rivals) + 1) + _ROUNDING * abs(top):
            worse.append(index)
    verdict.worse[:0] = worse

    # The better half sets what is usual, since the cells further back may be the very ones that scatter.
    shown_worse = set(worse)
    contenders = [index for index in testable if index not in shown_worse]
    usual = statistics.median_low(deviations[index] for index in (best, *contenders[: len(contenders) // 2]))
    for index in contenders:
        is_near = gaps[index] <= NEAR * min(usual, deviations[index]) + _ROUNDING * abs(top)
        if is_near and deviations[index] <= STEADY * usual and cells[index].diverged <= cells[best].diverged:
            verdict.tied.append(index)
    decided = shown_worse.union(verdict.tied)
    verdict.unsteady = [index for index in rivals if index not in decided]
    return verdict


def _least_deviation(cells: list[Cell], resolution: float) -> float:
    """That of rounding. Seeds often agree exactly on a score that moves in steps, which is no proof of steadiness."""
    steps = (higher - lower for cell in cells for lower, higher in pairwise(sorted(set(cell.finite))))
    step = min(resolution, min(steps, default=math.inf))
    return step / math.sqrt(12) if step < math.inf else 0.0


def _margin(samples: list[tuple[int, float]], groups: int) -> float:
    """The gap that two samples, each a count and a deviation, must exceed in Dunnett's (1980) procedure C.

    It allows for every pair among the groups, so the best may have been picked after the scores were seen.
    """
    errors = [deviation / math.sqrt(count) for count, deviation in samples]
    if not (error := math.hypot(*errors)):
        return 0.0
    ranges = [critical_range(groups, count - 1, LEVEL) for count, _ in samples]
    critical = sum(width * (own / error) ** 2 for width, own in zip(ranges, errors, strict=True))
    return critical * error / math.sqrt(2)


def _edges(cells: list[Cell], best: Cell) -> list[str]:
    edges = []
    for name, value in best.choices.items():
        tried = [cell.choices[name] for cell in cells if cell.variant == best.variant and name in cell.choices]
        numeric = all(isinstance(one, int | float) and not isinstance(one, bool) for one in tried)
        if numeric and min(tried) < max(tried) and value in (min(tried), max(tried)):
            edges.append(name)
    return edges
