"""`hpt-tui tune`: from a command to a run, asking for what is missing where someone can answer."""

import signal
import sys
from dataclasses import replace

import typer

from tui_hpt.api.searching import Search, title_of
from tui_hpt.cli import follow, output
from tui_hpt.config.goals import usual_direction
from tui_hpt.errors import InputError, MetricNeeded

ORIGIN = "hpt-tui tune"


def tune(command: list[str], search: Search, name: str | None, *, detach: bool, as_json: bool) -> int:
    """Returns the exit status."""
    table = search.table_for(command)
    search.require_params(table)
    directed = search
    if isinstance(search.metric, str) and not search.direction and not search.sets("train.direction"):
        directed = replace(search, direction="max" if _direction(search.metric) else "min")
    preset = directed.preset(table, ORIGIN)
    try:
        job = follow.starter(detach=detach).start(preset, ORIGIN, title_of(preset), name)
        return follow.follow(job, detach=detach, as_json=as_json)
    except MetricNeeded as needed:
        if not _can_ask():
            raise
        output.say("\n".join(["The script reports:", *(f"{at:>3}  {one}" for at, one in enumerate(needed.names, 1))]))
        answer = _ask("Which score is to be tuned?", "1")
        is_number = answer.isdecimal() and 0 < int(answer) <= len(needed.names)
        chosen = needed.names[int(answer) - 1] if is_number else answer
    return tune(command, replace(search, metric=chosen), name, detach=detach, as_json=as_json)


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
