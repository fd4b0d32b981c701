"""Who descended from whom in a PBT run, and the schedule along a line of ancestors."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tui_hpt.journal.events import Params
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
    return np.array(list(view.members.line(row))[::-1], np.intp)


def schedule(view: RunView, row: int) -> list[Stretch]:
    """The values that trained the weights of a row, from the first step on."""
    history = view.history
    stretches: list[Stretch] = []
    start = 0
    for ancestor in ancestry(view, row):
        member, end = int(history["member"][ancestor]), int(history["at"][ancestor])
        params = view.params_at(ancestor)
        if stretches and (stretches[-1].member, stretches[-1].params) == (member, params):
            stretches[-1].end = end
        else:
            stretches.append(Stretch(member, start, end, params))
        start = end
    return stretches


@dataclass
class Branch:
    """The rows that lead to one set of weights, from where they part from a line that is listed earlier."""

    rows: list[int]
    fork: int
    """The last row that it shares with that line; -1 if it shares none."""
    children: list["Branch"] = field(default_factory=list)


def family_tree(view: RunView, ends: Iterable[int]) -> list[Branch]:
    """The founders of the lines that lead to these rows. An earlier end keeps the trunk, and later ones fork off."""
    owners: dict[int, Branch] = {}
    founders: list[Branch] = []
    for row in ends:
        branch = Branch([], -1)
        while row >= 0 and row not in owners:
            owners[row] = branch
            branch.rows.append(row)
            row = view.earlier_rows[row]
        if branch.rows:
            branch.rows.reverse()
            branch.fork = row
            (owners[row].children if row >= 0 else founders).append(branch)
    return founders
