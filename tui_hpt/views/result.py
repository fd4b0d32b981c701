"""A run's result for the top of a screen: the winner first, each fact on a line of its own."""

import textwrap

from tui_hpt.analysis.failures import common_cause
from tui_hpt.journal.view import RunView
from tui_hpt.views import figures, front, summary, winner
from tui_hpt.views.inherited import inherited_lead
from tui_hpt.views.parts import Cell, Styled, method_view


def banner(view: RunView, width: int) -> list[Cell]:
    """Its scores, its values and how sure that is. The values are cut to the `width`, so that the rest is seen."""
    best = winner.best(view)
    if not best or winner.is_comparison(view) or method_view(view).verdict(view):
        first, *rest = summary.findings(view) or [""]
        return [Styled(first, "winner"), *rest] if first else []
    test = ((view.ended.test if view.ended else None) or {}).get(view.metric)
    form = figures.score_format(view, view.metric, best.valid.get(view.metric))
    form.tell_apart([best.valid.get(view.metric), test])
    facts = [f"Best{'' if view.ended else ' so far'}: {winner.name(best)}"]
    facts.append(f"{view.metric} {form(best.valid.get(view.metric))}")
    if test is not None:
        facts.append(f"test {form(test)}")
    lines: list[Cell] = [Styled(" · ".join(facts), "winner")]
    if view.preset.further_objectives:
        lines.insert(0, Styled(front.sentence(view), "winner"))
    if inherited := inherited_lead(view):
        lines.insert(0, Styled(inherited, "shade2"))
    if values := figures.settings(view, winner.searched(view, view.best_params)):
        lines.append(textwrap.shorten(values, max(20, width), placeholder=" …"))
    remarks = [winner.doubt(view)] if view.ended else []
    if failed := sum(map(len, view.errors.values())):
        cause = common_cause(view)
        remarks.insert(0, f"{cause}: / status=failed" if cause else f"{failed:,} failed: filter with / status=failed")
    if remarks := list(filter(None, remarks)):
        lines.append(Styled(". ".join(map(str, remarks)), "shade2"))
    return lines
