"""Standard output and standard error. A run's own printing takes over `sys.stdout`, so these use the originals."""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, Any, TextIO

from tui_hpt.text import plain

if TYPE_CHECKING:
    from tui_hpt.journal.runs import Run
    from tui_hpt.views.parts import Table


def stdout() -> TextIO:
    return sys.__stdout__ or sys.stdout


def stderr() -> TextIO:
    return sys.__stderr__ or sys.stderr


def say(message: str) -> None:
    """Progress and messages. Nobody may be listening any more, and that must not end a run."""
    with contextlib.suppress(OSError):
        print(plain(message, multiline=True), file=stderr(), flush=True)


def write(line: str = "") -> None:
    print(plain(line, multiline=True), file=stdout(), flush=True)


def flush() -> None:
    for stream in (stdout(), stderr(), sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()


def write_json(value: Any) -> None:
    import msgspec

    write(msgspec.json.format(msgspec.json.encode(value)).decode().translate(_JSON_CONTROLS))


_JSON_CONTROLS = {code: f"\\u{code:04x}" for code in range(127, 160)}


def write_table(table: Table, *, titled: bool = True) -> None:
    from tui_hpt.cli import printing

    printing.write_table(table, titled=titled)


def write_run(run: Run, *, as_json: bool) -> str:
    """Print a run as it stands, its winner first, and return its status."""
    from tui_hpt.cli.printing import write_line
    from tui_hpt.journal.ending import ending
    from tui_hpt.journal.lock import is_live, read_heartbeat
    from tui_hpt.views import fit, summary
    from tui_hpt.views.parts import Styled, method_view

    live = is_live(run)
    view = run.read().view
    status, heartbeat = summary.status(view, live=live), read_heartbeat(run) if live else None
    view.set_silent(heartbeat.silent if heartbeat else {})
    if as_json:
        write_json(summary.summarize(run, view, live=live))
        return status
    device = f" on {view.started.device}" if view.started else ""
    name = plain(view.created.name or view.created.title)
    about = f"  {view.preset.method.name}{device}  "
    write_line([run.id, "  ", Styled(name, "strong"), about, Styled(status, summary.TONES.get(status, "bad"))])
    write_line([Styled(summary.progress(view, heartbeat), "dim")])
    findings = [plain(line) for line in summary.findings(view)]
    # The command comes last, where it is at hand after a run.
    command = findings.pop() if findings and findings[-1].startswith("Command") else None
    for at, line in enumerate(findings):
        write_line([line] if at else ["\n", Styled(line, "winner")])
    for table in [*method_view(view).printed(view), *fit.printed(view)]:
        write_table(table)
    write_line([])
    for line in summary.notes(view):
        write_line([Styled(line, "dim")])
    if why := ending(view):
        write_line([why if status in summary.TONES else Styled(why, "bad")])
    if command:
        write_line([Styled(command, "strong")])
    return status
