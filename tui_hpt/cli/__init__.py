"""Arguments in, text or JSON out. Commands import what they need when called, so that each starts quickly."""

import io
import os
import sys

from tui_hpt.errors import Problem


def main() -> None:
    from tui_hpt.cli import output
    from tui_hpt.cli.commands import app, with_command
    from tui_hpt.machine import spin_briefly

    spin_briefly()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # JSON and TOML are UTF-8 in any locale.
    try:
        app(with_command(sys.argv[1:]), prog_name="hpt-tui")
    except Problem as problem:
        output.say(f"Error: {problem}")
        status = problem.exit_status
    except OSError as error:
        output.say(f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error.strerror}")
        status = 1
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else 0
    if "torch" not in sys.modules:
        sys.exit(status)
    output.flush()
    os._exit(status)  # All is on disk, and taking torch apart would add a third of a second.
