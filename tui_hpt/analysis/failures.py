"""What the members that failed have in common, where one hyperparameter tells them from all the others."""

import math
from typing import Any

from tui_hpt import text
from tui_hpt.journal.view import RunView

BY_CHANCE = 0.05
"""A pattern is told only if failures at random would make one as clear less often than this."""


def failed_members(view: RunView) -> set[int]:
    """Those in which the user's code raised an error."""
    return {member for members in view.errors.values() for member in members}


def common_cause(view: RunView) -> str | None:
    """Such as: All 6 failures, and no other member, have groups = 3."""
    if not (failed := failed_members(view)):
        return None
    tried = [member for member in view.members.values() if member.row >= 0 or member.id in failed]
    if any(member.replaced for member in tried):  # Their values are no longer those that failed.
        return None
    # Of all ways to deal the failures out, about two for each hyperparameter make a pattern.
    if 2 * len(view.preset.varied) >= BY_CHANCE * min(math.comb(len(tried), len(failed)), 10**9):
        return None
    for name in view.preset.varied:
        bad = [member.params.get(name) for member in tried if member.id in failed]
        good = [member.params.get(name) for member in tried if member.id not in failed]
        if condition := _telling_apart(name, bad, good):
            return f"All {len(failed):,} failures, and no other member, have {name} {condition}"
    return None


def _telling_apart(name: str, bad: list[Any], good: list[Any]) -> str | None:
    if None in bad:
        return None
    if bad.count(bad[0]) == len(bad) and bad[0] not in good:
        return f"= {text.setting(name, bad[0])}"
    if not all(isinstance(value, int | float) for value in (*bad, *good)):
        return None
    if min(bad) > max(good):
        return f"≥ {text.setting(name, min(bad))}"
    if max(bad) < min(good):
        return f"≤ {text.setting(name, max(bad))}"
    return None
