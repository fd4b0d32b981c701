"""The winner in words. It is a member at a step, whatever has become of that member since."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, Any

from tui_hpt import text
from tui_hpt.journal.ending import nobody_qualifies
from tui_hpt.views import figures
from tui_hpt.views.parts import Styled, method_view

if TYPE_CHECKING:
    from tui_hpt.analysis.lead import Lead
    from tui_hpt.journal.events import Best, Params
    from tui_hpt.journal.view import RunView


def best(view: RunView) -> Best | None:
    """A run in which every member diverged keeps its best weights, but has no winner."""
    return None if view.all_diverged else view.best


def name(winner: Best) -> str:
    return f"member {winner.member} at step {winner.step:,}"


def tag(winner: Best) -> Styled:
    """For a table, beside the member's number."""
    return Styled(f"best @{winner.step}", "good")


def searched(view: RunView, params: Params) -> Params:
    """Those of a member's values that set it apart."""
    names = list(view.preset.varied)
    if "width" in names or "depth" in names:
        names.append("hidden")
    return {name: params[name] for name in names if name in params}


def headline(view: RunView, winner: Best, params: Params) -> str:
    if not params:
        return f"Best: {name(winner)}"
    return f"Best: {name(winner)}, with {figures.settings(view, params)}"


def command(view: RunView, member: int) -> str | None:
    """Its latest, as a shell takes it."""
    return shlex.join(view.commands[member]) if member in view.commands else None


def nearest_miss(view: RunView) -> str | None:
    """Where nobody has met the requirements, who came nearest."""
    if not nobody_qualifies(view) or is_comparison(view):
        return None
    result = view.members.result(int(view.shortfalls.argmin()))
    scores, names = view.scores_at(result.row), dict.fromkeys(one.metric for one in view.members.requirements)
    reached = ", ".join(f"{name} {text.score(name, scores.get(name))}" for name in names)
    return f"Nearest to the requirements: member {result.member} at step {result.step:,}, with {reached}"


def is_comparison(view: RunView) -> bool:
    """Then a cell wins, and `best` is only the member whose weights are kept."""
    return view.preset.method.name == "compare"


def best_cell(view: RunView) -> int | None:
    from tui_hpt.analysis import comparison  # Analysis needs NumPy, which a list of runs does without.

    member = comparison.winner(view) if is_comparison(view) else None
    return None if member is None else view.members[member].group


def exported(view: RunView) -> str | None:
    """Which member of a comparison that has ended stands for it as a model."""
    if not (is_comparison(view) and view.best and view.ended and view.preset.can_pause):
        return None
    # Older runs kept the best member of any cell.
    cell = "the best cell" if view.members[view.best.member].group == best_cell(view) else "another cell"
    line = f"`export model` gives {name(view.best)}, of {cell}"
    if (test := (view.ended.test or {}).get(view.metric)) is None:
        return line
    return f"{line}: test {view.metric} {figures.score(view, test)}"


def lead(view: RunView) -> Lead | None:
    from tui_hpt.analysis import lead

    if not best(view) or is_comparison(view):
        return None
    return lead.lead(view, method_view(view).contest_start(view))


def lead_summary(view: RunView) -> dict[str, Any] | None:
    found = lead(view)
    return found._asdict() if found else None


def doubt(view: RunView) -> str | None:
    """One line, if other members may be as good."""
    if not (found := lead(view)) or not found.within:
        return None
    others = text.counted(found.within, "other member")
    if found.resolution is not None and view.started:
        line = f"{view.started.valid_rows:,} validation rows cannot tell it from {others}"
    else:
        line = f"{others} reached the same score"
    return f"{line}; ties broken by loss" if found.won_on_loss else line


def score_lines(view: RunView, winner: Best) -> dict[str, str]:
    """Sentences on its scores, under `valid` and, where those are known, `test` and `baseline`."""
    test = (view.ended.test if view.ended else None) or {}
    guess = (view.started.baseline or {}).get(view.metric) if view.started else None
    forms = {}
    for metric in winner.valid | test:
        forms[metric] = figures.score_format(view, metric, winner.valid.get(metric))
        forms[metric].tell_apart([winner.valid.get(metric), test.get(metric), guess if metric == view.metric else None])
    lines = {}
    for key, title, scores in (("valid", "Validation", winner.valid), ("test", "Test", test)):
        if scores:
            lines[key] = f"{title}: " + ", ".join(f"{metric} {forms[metric](scores[metric])}" for metric in scores)
    if guess is not None and view.metric in forms:
        lines["baseline"] = f"A constant guess gets validation {view.metric} {forms[view.metric](guess)}"
    return lines
