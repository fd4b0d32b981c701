"""A run in brief: the JSON summary and its sentences."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from tui_hpt import text
from tui_hpt.config.base import UNTIL_IT_ENDS
from tui_hpt.config.methods.search import SearchConfig
from tui_hpt.config.secrets import Redaction
from tui_hpt.journal.ending import ending
from tui_hpt.journal.lock import Heartbeat
from tui_hpt.journal.runs import Run
from tui_hpt.views import figures, fit, winner
from tui_hpt.views.parts import method_view

if TYPE_CHECKING:
    from tui_hpt.journal.view import RunView

Summary = dict[str, Any]

SPARK_POINTS = 32
TONES = {"running": "good", "paused": "strong", "finished": "plain", "stopped": "strong"}


def status(view: RunView, *, live: bool) -> str:
    """Ask whether a run is live before reading it, or one that ends in between would read as interrupted."""
    if live:
        return "paused" if view.paused else "running"
    return view.ended.status if view.ended else "interrupted"


def summarize(run: Run, view: RunView, *, live: bool) -> Summary:
    """It ends up in logs and scripts, so it holds none of the preset's credentials."""
    from tui_hpt.views.inherited import (
        inherited_best,
    )  # It needs NumPy, which listing runs can do without.

    redaction, best = Redaction(view.created.preset), None
    if view.best and not view.all_diverged:
        best = {"member": view.best.member, "step": view.best.step, "params": redaction.values(view.best_params)}
        best |= {"valid": view.best.valid, "test": view.ended.test if view.ended else None}
        if command := winner.command(view, view.best.member):
            best["command"] = redaction.text(command)
    return {
        "id": run.id,
        "name": view.created.name,
        "preset": view.created.title,
        "parent": view.created.origin.parent if view.created.origin else None,
        "status": status(view, live=live),
        "message": (message := ending(view)) and redaction.text(message),
        "method": view.preset.method.name,
        "metric": view.metric,
        "step": view.step,
        "member_steps": view.member_steps,
        "seconds": view.seconds,
        "created": view.created.time,
        "device": view.started.device if view.started else None,
        "folder": str(run.folder),
        "score": best_score(view),
        "best": best,
        "best_so_far": _best_so_far(view),
        "lead": winner.lead_summary(view),
        "fit": fit.as_json(view),
        "baseline": view.started.baseline if view.started else None,
        "inherited_best": redaction.values(inherited_best(view)),
        "result": redaction.values(method_view(view).result(view)),
        "silent": sorted(view.silent) if live else [],
        "notes": [redaction.text(note) for note in notes(view)],
    }


def best_score(view: RunView) -> float | None:
    return None if view.all_diverged else method_view(view).best_score(view)


def _best_so_far(view: RunView) -> list[float]:
    """The best score up to each of some evenly spread evaluations, for a sparkline."""
    import numpy as np

    from tui_hpt.views.trials_charts import running_best

    best = running_best(view)
    best = best[np.isfinite(best)]
    return best[np.linspace(0, len(best) - 1, min(len(best), SPARK_POINTS)).astype(int)].tolist()


def notes(view: RunView) -> list[str]:
    found = []
    if view.created.origin:
        from tui_hpt.analysis import inheritance

        found.append(str(inheritance.note(view)))
    found += view.started.notes if view.started else []
    found += view.notes
    if not view.all_diverged:
        for error, members in list(view.errors.items())[:3]:
            others = f" and {len(members) - 1:,} more" if len(members) > 1 else ""
            found.append(f"Member {members[0]}{others} failed:\n{error}")
    if view.errors:
        from tui_hpt.analysis.failures import common_cause

        if cause := common_cause(view):
            found.append(cause)
    if lost := view.unsaved_best:
        found.append(f"#{lost.member} scored better at step {lost.step:,}, but was not saved. A resume makes it again")
    if view.damaged_lines:
        found.append(f"Left out as damaged: {text.counted(view.damaged_lines, 'line')} of the journal")
    return found


def findings(view: RunView) -> list[str]:
    """The result in sentences: the method's verdict, or else the winner."""
    from tui_hpt.views.inherited import inherited_lead

    inherited = inherited_lead(view)
    own = [] if view.all_diverged else _own_findings(view)
    return [inherited, *own] if inherited else own


def _own_findings(view: RunView) -> list[str]:
    if nearest := winner.nearest_miss(view):
        return [nearest]
    if (verdict := method_view(view).verdict(view)) or not view.best:
        return [*verdict, *filter(None, [winner.exported(view), _command(view) if view.ended else None])]
    lines = [winner.headline(view, view.best, winner.searched(view, view.best_params))]
    scores = winner.score_lines(view, view.best)
    if view.preset.further_objectives:
        from tui_hpt.views import front

        lines = [front.sentence(view), lines[0].replace("Best", f"Best {view.metric}", 1)]
        scores["export"] = f"For the weights of any point: hpt-tui export RUN model --member {view.best.member}"
    if doubt := winner.doubt(view):
        lines.append(doubt)
    if command := _command(view):
        scores["command"] = command
    return [*lines, *scores.values()]


def _command(view: RunView) -> str | None:
    if not view.best or not (command := winner.command(view, view.best.member)):
        return None
    title = "Command, which got those values through wandb.config" if view.preset.code.wandb else "Command"
    return f"{title}: {command}"


def share_done(view: RunView, heartbeat: Heartbeat | None) -> float | None:
    """Of a live run's steps or of its time limit, whichever is further on."""
    if not heartbeat or heartbeat.doing or not heartbeat.planned:
        return None
    by_time = heartbeat.seconds / (view.preset.train.max_time or math.inf)
    return min(1.0, max(heartbeat.member_steps / heartbeat.planned, by_time))


def progress(view: RunView, heartbeat: Heartbeat | None, width: float = math.inf) -> str:
    """The step, the speed, the best score so far and the time left. The speed is left out if all is too wide."""
    if heartbeat and heartbeat.doing:
        return f"{heartbeat.doing}…"
    parts = [f"step {max(view.step, heartbeat.step if heartbeat else 0):,}"]
    if heartbeat and view.started and view.unit == "step" and (limit := view.clock.limit(view.preset)) < UNTIL_IT_ENDS:
        parts[0] += f" of {limit:,}"
    if isinstance(config := view.preset.method, SearchConfig):
        tried = len(view.members)
        parts = [
            f"trial {tried:,} of {config.trials:,}" if config.trials and heartbeat else text.counted(tried, "trial")
        ]
    speed = heartbeat.speed if heartbeat else view.member_steps / (view.seconds or math.inf)
    pace = f"{speed:,.{0 if speed >= 100 else 1}f} member-steps/s"
    if speed:
        parts.append(pace)
    if heartbeat and heartbeat.silent:
        member, seconds = max(heartbeat.silent.items(), key=lambda pair: pair[1])
        others = f" and {len(heartbeat.silent) - 1} more" if len(heartbeat.silent) > 1 else ""
        parts.insert(1, f"#{member}{others} silent for {text.duration(seconds)}")
    if heartbeat and heartbeat.workers:
        parts.append(text.counted(len(heartbeat.workers), "worker"))
    if (score := best_score(view)) is not None:
        parts.append(f"best {figures.score(view, score)}")
    if not heartbeat:
        parts.append(f"took {text.duration(view.seconds)}")
    elif heartbeat.left is not None:
        at_most = "≤" if view.preset.train.patience else ""
        parts.append(f"{at_most}{text.duration(heartbeat.left)} left")
    if speed and len(" · ".join(parts)) > width:
        parts.remove(pace)
    return " · ".join(parts)
