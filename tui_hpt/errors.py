"""The errors that reach users as a message and never as a traceback."""

import difflib
from collections.abc import Iterable


class Problem(Exception):
    """A failure whose message is all that the user needs."""

    exit_status = 1


class InputError(Problem):
    """The user asked for something that cannot be done."""

    exit_status = 2


def suggest(word: str, names: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or all of them when none is near."""
    by_case = {name.lower(): name for name in names}
    if near := difflib.get_close_matches(word.lower()[:100], by_case, n=1):
        return f"Did you mean '{by_case[near[0]]}'?"
    valid = list(by_case.values())
    return f"Choose from: {', '.join(valid[:30])}{', …' * (len(valid) > 30)}." if valid else ""
