"""`hpt-tui tune`: from a command to a run, asking for what is missing where someone can answer."""

import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import typer

from tui_hpt.cli import follow, output, resuming
from tui_hpt.config import loading, marked
from tui_hpt.config.goals import usual_direction
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, MetricNeeded

ORIGIN = "hpt-tui tune"


@dataclass(frozen=True)
class Request:
    command: list[str]
    metric: str | None
    maximize: bool | None
    trials: int | None
    time: str | None
    workers: int | None
    assignments: list[str]

    def is_set(self, *keys: str) -> bool:
        return any(assignment.partition("=")[0].strip() in keys for assignment in self.assignments)


def tune(request: Request, name: str | None, *, detach: bool, as_json: bool) -> int:
    """Returns the exit status."""
    preset = preset_for(request)
    title = Path(preset.code.script or preset.code.words[0]).stem
    try:
        return resuming.start_or_continue(preset, ORIGIN, title, name, detach=detach, as_json=as_json)
    except MetricNeeded as needed:
        if not _can_ask():
            raise
        output.say("\n".join(["The script reports:", *(f"{at:>3}  {one}" for at, one in enumerate(needed.names, 1))]))
        answer = _ask("Which score is to be tuned?", "1")
        is_number = answer.isdecimal() and 0 < int(answer) <= len(needed.names)
        chosen = needed.names[int(answer) - 1] if is_number else answer
    return tune(replace(request, metric=chosen), name, detach=detach, as_json=as_json)


def preset_for(request: Request) -> Preset:
    table = marked.table_for(request.command, has_config=request.is_set("code.config"))
    if not table["params"] and not any(one.startswith("params.") for one in request.assignments):
        raise InputError("Mark what to search with a ~ and a prior, as in: python train.py --lr~'loguniform(1e-5, 1)'")
    maximize = request.maximize
    if request.metric and maximize is None and not request.is_set("train.direction"):
        maximize = _direction(request.metric)
    has_end = request.time or request.is_set("method.member_steps", "train.max_time", "method.name")
    given = {
        "train.metric": request.metric,
        "train.direction": None if maximize is None else "max" if maximize else "min",
        "train.max_time": request.time,
        "method.trials": request.trials or (None if has_end else marked.DEFAULT_TRIALS),
        "compute.workers": request.workers,
    }
    for key, value in given.items():
        loading.assign(table, key.split("."), value)
    if request.trials and request.is_set("method.name"):
        table["method"]["population"] = request.trials  # Choosing a method removes whichever of the two it lacks.
    return loading.build(table, ORIGIN, request.assignments, Path.cwd())


def _direction(metric: str) -> bool:
    if (usual := usual_direction(metric)) is not None:
        return usual
    question = f"Is a higher or a lower '{metric}' better?"
    while _can_ask():
        if (answer := _ask(f"{question} (higher, lower)").lower()[:1]) in ("h", "l"):
            return answer == "h"
    raise InputError(f"{question} Say so with --maximize or --minimize")


def _can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and output.stderr().isatty())


def _ask(question: str, default: str = "") -> str:
    """A run takes over `sys.stderr` and ctrl+c, so this goes by the original, and gives ctrl+c back."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    print(f"{question} [{default}] " if default else f"{question} ", end="", file=output.stderr(), flush=True)
    try:
        if not (answer := sys.stdin.readline()):
            raise typer.Exit(follow.STOPPED)
    finally:
        signal.signal(signal.SIGINT, handler)
    return answer.strip() or default
