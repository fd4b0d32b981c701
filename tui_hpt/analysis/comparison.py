"""The statistics of a grid: each cell's spread, and which cells cannot be told from the best."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.analysis.welch import mean, variance, welch
from tui_hpt.config.clock import Clock
from tui_hpt.journal.view import RunView

LEVEL = 0.05


@dataclass
class Cell:
    variant: str
    choices: dict[str, Any]
    params: dict[str, Any]
    values: list[float | None] = field(default_factory=list)
    """Each seed's last score; None if it has none, has diverged, was dropped, or lags behind the cell's others."""
    diverged: int = 0
    behind: bool = False
    """It has not been trained as far as other cells, so it cannot be set against them."""
    members: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    """The member and the validation loss that go with each of the `finite` values."""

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
    best: int
    tied: list[int] | None
    """The cells that cannot be told from the best, the least different first; None where one seed allows no test."""
    edges: list[str]
    """The hyperparameters in which the best cell has the lowest or the highest value tried."""


def fill(cells: list[Cell], view: RunView) -> list[Cell]:
    """Enter each member's last score in its cell, and return the cells."""
    members = view.members.values()
    scores = view.latest(f"valid_{view.metric}")
    running = np.array([not member.diverged and not member.dropped for member in members], bool)
    counted = running & np.isfinite(scores)
    caught_up = _caught_up(view, counted)
    groups = np.array([member.group for member in members], np.intp)
    has_caught_up = np.bincount(groups[caught_up], minlength=len(cells)) > 0
    has_lagging = np.bincount(groups[running & ~caught_up], minlength=len(cells)) > 0
    counted &= caught_up | ~has_caught_up[groups]
    for cell, behind in zip(cells, has_lagging.tolist(), strict=True):
        cell.behind = behind
    losses = view.latest(view.tie_breaker).tolist()
    for member, counts, score, loss in zip(members, counted.tolist(), scores.tolist(), losses, strict=True):
        cell = cells[member.group]
        cell.values.append(score if counts else None)
        cell.diverged += member.diverged
        if counts:
            cell.members.append(member.id)
            cell.losses.append(math.inf if math.isnan(loss) else loss)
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
    patience = Clock(view.preset, view.started.rows if view.started else None).ticks(train.patience)
    member = history["member"].astype(np.intp)
    is_recent = history["at"] >= (at - patience)[member]
    merit = history[f"valid_{view.metric}"] * (1 if view.maximize else -1)
    peaks = np.full(2 * len(at), np.nan)
    np.fmax.at(peaks, 2 * member + is_recent, merit)
    gain = peaks[1::2] - peaks[::2]
    return (gain <= 0) | (gain < train.min_delta)


def best_cell(cells: list[Cell], *, maximize: bool) -> int | None:
    """The cell with the best mean score and, among equals, the lowest mean validation loss.

    One with a diverged training ranks behind all without any, and one that is behind after those that are not.
    """
    ranks = {index: (cell.diverged, cell.behind) for index, cell in enumerate(cells) if cell.finite}
    if not ranks:
        return None
    first_rank = min(ranks.values())
    means = {index: mean(cells[index].finite) for index, rank in ranks.items() if rank == first_rank}
    top = max(means.values()) if maximize else min(means.values())
    # The same number of right answers, shared out otherwise among the seeds, gives a mean that is rounded otherwise.
    level = [index for index, value in means.items() if math.isclose(value, top, rel_tol=1e-11)]
    return min(level, key=lambda index: sum(cells[index].losses) / len(cells[index].finite))


def winner(view: RunView) -> int | None:
    """The member that stands for a comparison: the best of the best cell, by last score and then validation loss."""
    count = 1 + max((member.group for member in view.members.values()), default=-1)
    cells = fill([Cell("", {}, {}) for _ in range(count)], view)
    if (best := best_cell(cells, maximize=view.maximize)) is None:
        return None
    cell = cells[best]
    costs = [-value for value in cell.finite] if view.maximize else cell.finite
    _, _, member = min(zip(costs, cell.losses, cell.members, strict=True))
    return member


def judge(cells: list[Cell], *, maximize: bool) -> Verdict | None:
    if (best := best_cell(cells, maximize=maximize)) is None:
        return None
    scored = [index for index, cell in enumerate(cells) if cell.finite]
    rivals = [index for index in scored if index != best and cells[index].diverged <= cells[best].diverged]
    return Verdict(best, _tied(cells, best, rivals), _edges(cells, cells[best]))


def _tied(cells: list[Cell], best: int, rivals: list[int]) -> list[int] | None:
    """Two-sided Welch tests against the best, with Holm's correction for their number."""
    if len(cells[best].finite) < 2:
        return None

    def p_value(index: int) -> float:
        if len(cells[index].finite) < 2:
            return 1.0
        p = welch(cells[best].finite, cells[index].finite).p
        return 2 * min(p, 1 - p)

    tests = sorted((p_value(index), index) for index in rivals)
    told = next((rank for rank, (p, _) in enumerate(tests) if p > LEVEL / (len(tests) - rank)), len(tests))
    return [index for _, index in reversed(tests[told:])]


def _edges(cells: list[Cell], best: Cell) -> list[str]:
    edges = []
    for name, value in best.choices.items():
        tried = [cell.choices[name] for cell in cells if cell.variant == best.variant and name in cell.choices]
        numeric = all(isinstance(one, int | float) and not isinstance(one, bool) for one in tried)
        if numeric and min(tried) < max(tried) and value in (min(tried), max(tried)):
            edges.append(name)
    return edges
