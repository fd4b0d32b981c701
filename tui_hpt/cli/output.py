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
    from rich.cells import cell_len

    from tui_hpt.views.parts import text_of

    table.fit_digits(table.rows)
    lines = [[plain(column.name) for column in table.columns]]
    lines += [[plain(text_of(column.cell(row))) for column in table.columns] for row in table.rows]
    widths = [max(map(cell_len, cells)) for cells in zip(*lines, strict=True)]
    shown = [f"\n{plain(table.title)}"] * titled
    for line in lines if table.rows else ():
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = zip(line, gaps, table.columns, strict=True)
        shown.append("  ".join(cell + gap if column.left else gap + cell for cell, gap, column in cells).rstrip())
    write("\n".join(shown if table.rows else [*shown, table.empty]))


def write_run(run: Run, *, as_json: bool) -> str:
    """Print a run as it stands, and return its status."""
    from tui_hpt.journal.claim import is_live, read_pulse
    from tui_hpt.views import fit, summary
    from tui_hpt.views.parts import method_view

    live = is_live(run)
    view = run.read().view
    status, pulse = summary.status(view, live=live), read_pulse(run) if live else None
    view.set_silent(pulse.silent if pulse else {})
    if as_json:
        write_json(summary.summarize(run, view, live=live))
        return status
    device = f" on {view.started.device}" if view.started else ""
    write(plain(f"{run.id}  {view.created.name or view.created.title}  {view.preset.method.name}{device}  {status}"))
    write(summary.progress(view, pulse))
    for line in filter(None, [*summary.notes(view), summary.ending(view)]):
        write(line)
    for table in [*method_view(view).printed(view), *fit.printed(view)]:
        write_table(table)
    if findings := summary.findings(view):
        write("\n" + "\n".join(map(plain, findings)))
    return status
