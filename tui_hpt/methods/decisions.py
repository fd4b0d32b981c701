"""The decisions that several methods, and a user who steers, come to."""

import math
from typing import Any

from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.space import Space
from tui_hpt.journal import events as ev
from tui_hpt.journal.members import Member, Members, Result


def drop(member: Member, reason: str, margin: float | None = None) -> ev.Drop:
    return ev.Drop(member.weights.step, member.id, reason, margin)


def why_broken(members: Members, member: Member) -> str:
    return "failed" if members.has_failed(member) else "diverged"


def drop_broken(members: Members, results: list[Result]) -> list[ev.Decision]:
    """Drop the members that have diverged or failed in these results."""
    suspects = dict.fromkeys(result.member for result in results if math.isnan(result.score))
    broken = [member for member in map(members.__getitem__, suspects) if math.isnan(member.weights.score)]
    return [drop(member, why_broken(members, member)) for member in broken if not member.dropped]


def replacement(
    space: Space, member: Member, donor: Member, params: Params, reason: str, evidence: dict[str, Any] | None = None
) -> ev.Replace:
    """`member` gets the donor's state, and `params`."""
    same = member.params.keys() & params.keys() & space.constants.keys()
    new, old = ({name: values[name] for name in values if name not in same} for values in (params, member.params))
    scores: dict[str, Any] = {"member_score": member.weights.score, "donor_score": donor.weights.score}
    return ev.Replace(member.weights.step, member.id, donor.id, reason, new, old, **scores | (evidence or {}))
