"""Who descended from whom in a PBT run, and the schedule along a line of ancestors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tui_hpt.journal.events import Params, Replace
from tui_hpt.journal.view import RunView


@dataclass
class Stretch:
    """Steps that a line of weights spent in one member with one set of values."""

    member: int
    start: int
    end: int
    params: Params


def ancestry(view: RunView, row: int) -> NDArray[np.intp]:
    """The history's rows that lead up to a row, following each copy back to its donor."""
    history = view.history
    members, at = history["member"], history["at"]
    copies: dict[int, list[tuple[int, int]]] = {}
    for event, rows_before in zip(view.happenings, view.happened_after, strict=True):
        if isinstance(event, Replace):
            copies.setdefault(event.member, []).append((rows_before, event.donor))
    parts = []
    member, end = int(members[row]), row + 1
    while end:
        # A copy made at `end` itself came after the row, or in the same round as the one just followed.
        start, donor = next((copy for copy in reversed(copies.get(member, [])) if copy[0] < end), (0, member))
        parts.append(start + np.flatnonzero(members[start:end] == member))
        member, end = donor, start
    rows = np.concatenate(parts)
    return rows[np.argsort(at[rows], kind="stable")]


def schedule(view: RunView, row: int) -> list[Stretch]:
    """The values that trained the weights of a row, from the first step on."""
    history = view.history
    stretches: list[Stretch] = []
    start = 0
    for ancestor in ancestry(view, row):
        member, end = int(history["member"][ancestor]), int(history["at"][ancestor])
        params = view.configs[int(history["config"][ancestor])]
        if stretches and (stretches[-1].member, stretches[-1].params) == (member, params):
            stretches[-1].end = end
        else:
            stretches.append(Stretch(member, start, end, params))
        start = end
    return stretches
