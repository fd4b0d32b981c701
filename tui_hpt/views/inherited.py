"""The result that a branch has inherited, where its own has not beaten that."""

from typing import Any

from tui_hpt import text
from tui_hpt.analysis import contenders
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.journal.view import RunView
from tui_hpt.views import figures


def inherited_best(view: RunView) -> dict[str, Any] | None:
    """The inherited result that beats a branch's own winner, for the summary. In a comparison, `score` is a mean."""
    if not (leader := contenders.leader(view)):
        return None
    return {
        "run": leader.run,
        "member": leader.member,
        view.unit: text.whole(leader.at),
        "score": leader.objective,
        "params": leader.params,
        "schedule": [{view.unit: text.whole(start), "params": params} for start, params in leader.schedule],
        "weights": leader.run if leader.won else None,
    }


def inherited_lead(view: RunView) -> str | None:
    """The same as a sentence."""
    if not (leader := contenders.leader(view)):
        return None
    score = f"{view.metric} {figures.score(view, leader.objective)}"
    if isinstance(view.preset.method, CompareConfig):
        lead = f"With the seeds of run {leader.run} counted, another cell is still the best: mean {score}"
    else:
        place = f"member {leader.member} of run {leader.run} at {view.unit} {text.whole(leader.at):,}"
        lead = f"An inherited trial is still the best: {place}, {score}"
    searched = {name: leader.params[name] for name in view.preset.varied if name in leader.params}
    if values := figures.settings(view, searched):
        lead += f", on a schedule that ends with {values}" if leader.schedule else f", with {values}"
    weights = f"Run {leader.run} holds its weights" if leader.won else "No run kept its weights"
    return f"{lead}. {weights}, and `export preset` gives its configuration"
