"""The scores that a comparison's variants had elsewhere, against their means under fresh seeds."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from tui_hpt import text
from tui_hpt.analysis.comparison import Cell, Verdict
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.journal.view import RunView
from tui_hpt.views.parts import Column, number_column


class Claim(NamedTuple):
    claimed: float
    flattered: float | None
    """By how much that is better than the cell's mean. Below zero, it was unlucky."""
    standard_error: float | None
    """Of the mean."""


def of(view: RunView, cells: list[Cell]) -> dict[int, Claim]:
    """By cell."""
    assert isinstance(view.preset.method, CompareConfig)
    scores = {variant.label: variant.claimed for variant in view.preset.method.variants}
    found = {}
    for index, cell in enumerate(cells):
        if (claimed := scores.get(cell.variant)) is not None:
            gap = None if cell.mean is None else (claimed - cell.mean if view.maximize else cell.mean - claimed)
            found[index] = Claim(claimed, gap, None if cell.std is None else cell.std / math.sqrt(len(cell.finite)))
    return found


def columns(view: RunView, claims: dict[int, Claim], cell_of: Callable[[Any], int]) -> list[Column]:
    def claim(row: Any) -> Claim | None:
        return claims.get(cell_of(row))

    signed = text.Format(lambda gap, extra: _signed(view.metric, gap, extra))
    return [
        number_column("claimed", text.score_format(view.metric), lambda row: (one := claim(row)) and one.claimed),
        number_column("flattered", signed, lambda row: (one := claim(row)) and one.flattered),
    ]


def sentences(view: RunView, cells: list[Cell], verdict: Verdict) -> list[str]:
    """On the cell that comes first, which is the one that had won."""
    if not (claim := of(view, cells).get(0)) or claim.flattered is None or cells[0].behind:
        return []
    name, form = cells[0].variant, text.score_format(view.metric, [claim.claimed, cells[0].mean])
    error = f" ± {form(claim.standard_error)}" if claim.standard_error is not None else ""
    luck = "flattered by" if claim.flattered > 0 else "understated by"
    gap = f"was {luck} {form(abs(claim.flattered))}{error}" if claim.flattered else "holds"
    if verdict.best == 0 and (verdict.tied or verdict.unsteady):
        fate = "still leads, but within the scatter of seeds"
    elif verdict.best == 0:
        fate = "is still the best" if len(cells) > 1 else f"gets {form(cells[0].mean)} on average"
    else:
        fate = "is clearly beaten" if 0 in verdict.worse else "is behind, but within the scatter of seeds"
    return [f"The earlier winner, {name}, {fate}. Its {form(claim.claimed)} {gap}"]


def _signed(metric: str, gap: float | None, extra: int) -> str:
    return text.MISSING if gap is None else ("-" if gap < 0 else "+") + text.score(metric, abs(gap), extra)
