"""The statistics of a grid: each cell's spread, and which cells cannot be told from the best."""

import math
from dataclasses import dataclass, field
from typing import Any

from tui_hpt.analysis.welch import mean, variance, welch

LEVEL = 0.05


@dataclass
class Cell:
    variant: str
    choices: dict[str, Any]
    params: dict[str, Any]
    values: list[float | None] = field(default_factory=list)
    """Each seed's last score; None before its first, or once it has diverged."""
    diverged: int = 0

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


def judge(cells: list[Cell], *, maximize: bool, test: bool = True) -> Verdict | None:
    """A cell in which a training diverged ranks behind every cell in which none did."""
    scored = [index for index, cell in enumerate(cells) if cell.finite]
    if not scored:
        return None
    sign = -1 if maximize else 1
    best = min(scored, key=lambda index: (cells[index].diverged, sign * mean(cells[index].finite)))
    rivals = [index for index in scored if index != best and cells[index].diverged <= cells[best].diverged]
    return Verdict(best, _tied(cells, best, rivals) if test else None, _edges(cells, cells[best]))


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
