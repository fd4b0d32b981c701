"""What the two modes of PBT share: each says who trains, and who is compared with whom."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.work import Work


class Entry(NamedTuple):
    member: Member
    result: Result
    """What it is judged by."""


class Match(NamedTuple):
    """The loser is to become a copy of the donor."""

    loser: Entry
    donor: Entry
    reason: str
    evidence: dict[str, Any] | None = None


@dataclass
class Contest:
    """A comparison of members at one place on the run's clock."""

    name: tuple[object, ...]
    """Sets its random draws apart from those of any other."""
    at: int
    entries: list[Entry]
    judged: set[int]
    """The members that can be replaced now. The others are only rivals."""
    finished: list[Entry] = field(default_factory=list)
    """Those among them that have no training left, and so are free to go on as copies."""


class Mode(Protocol):
    def suggest(self, members: Members) -> list[Work]:
        """Return the work that should start now."""

    def contests(self, members: Members, results: list[Result]) -> list[Contest]:
        """Hear new results, and return the comparisons that are due."""

    def window(self, members: Members, entry: Entry) -> list[float]:
        """The recent scores that Welch's test takes, oldest first."""

    def ticks_left(self, members: Members) -> int | None:
        """What is left of the budget, if the members share one."""


def is_broken(member: Member) -> bool:
    """Its weights have diverged or failed."""
    return member.weights.row >= 0 and math.isnan(member.weights.score)


def falls_further_short(donor: Entry, loser: Entry) -> bool:
    """Whether the weights that a copy would get are further from `train.require` than those it would give up."""
    return donor.member.weights.shortfall > loser.member.weights.shortfall
