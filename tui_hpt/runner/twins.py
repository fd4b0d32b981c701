"""Scripts that give the very same first scores with different values, which hints that those never reach them."""

import math

from tui_hpt.journal.view import RunView
from tui_hpt.work import Score

FEWEST_DIGITS = 4
"""Scores with fewer are equal by chance."""
TWINS_NEEDED = 2
"""Pairs that differ in a value, since one pair may both have learned nothing."""
_NOTE = "seems to change nothing"


class Twins:
    def __init__(self, view: RunView) -> None:
        self._view = view
        self._first: dict[tuple[float, ...], int] = {}
        """By their first scores, the members that gave them first."""
        self._twins = dict.fromkeys(view.preset.varied, 0)
        self._is_open = view.preset.is_script and not any(_NOTE in note for note in view.notes)

    def notes(self, scores: list[Score]) -> list[str]:
        """Hear scores that are in the journal. Returns a note, once."""
        if not self._is_open:
            return []
        members = self._view.members
        for score in scores:
            member, values = members[score.member], (*score.valid.values(), *score.train.values())
            if members.earlier_rows[member.row] >= 0 or not _are_precise(values):
                continue
            if (twin := members[self._first.setdefault(values, member.id)]) is member:
                continue
            for name in self._twins:
                self._twins[name] += twin.params.get(name) != member.params.get(name)
            idle = [name for name, pairs in self._twins.items() if pairs >= TWINS_NEEDED and not self._matters(name)]
            if idle:
                self._is_open = False
                return [
                    f"Varying {' and '.join(idle)} {_NOTE}: members that differ in that, such as {twin.id} and "
                    f"{member.id}, gave the very same first scores. Unless it acts later, the script does not use it"
                ]
        return []

    def _matters(self, name: str) -> bool:
        """Whether two members that differ in this alone have differed in their first scores."""
        members = self._view.members
        rest = [repr({**members[one].params, name: None}) for one in self._first.values()]
        return len(set(rest)) < len(rest)


def _are_precise(values: tuple[float, ...]) -> bool:
    digits = sum(len(f"{abs(value):.8g}".replace(".", "").strip("0")) for value in values)
    return all(map(math.isfinite, values)) and digits >= FEWEST_DIGITS
