"""Why a run has ended, in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tui_hpt.journal.view import RunView

_ENDINGS = {
    "budget": "The budget is spent",
    "patience": "Stopped early: the score had ceased to improve",
    "swept": "The sweeps ended where the loss diverged",
    "max_time": "The time limit was reached",
}


def ending(view: RunView) -> str | None:
    if not (ended := view.ended):
        return None
    if view.all_diverged:
        kept = f". The best weights from before that, at step {view.best.step:,}, are kept" if view.best else ""
        if view.errors:
            return f"Every member failed, so there is no winner{kept}:\n{next(iter(view.errors))}"
        return f"Every member diverged, so there is no winner. Try a lower learning rate{kept}"
    if ended.status == "stopped":
        return f"Stopped at a checkpoint ({ended.reason})"
    reason = _ENDINGS.get(ended.reason, ended.reason)
    return f"{reason}. {unmet}" if ended.status == "finished" and (unmet := nobody_qualifies(view)) else reason


def nobody_qualifies(view: RunView) -> str | None:
    if view.best or not view.members.requirements or not len(view.history):
        return None
    return f"No member met {' and '.join(map(str, view.members.requirements))}, so there is no winner"
