"""The `logs` command."""

import time
from pathlib import Path

from tui_hpt.cli import output
from tui_hpt.errors import InputError
from tui_hpt.journal.lock import is_live
from tui_hpt.journal.member_logs import LogReader, logged_members
from tui_hpt.journal.runs import Run

FOLLOW_SECONDS = 0.2


def print_logs(run: Run, member: int | None, *, follow: bool) -> None:
    """One member's log as it is, or the run's own and every member's, with each line saying whose it is."""
    run.refuse_links()
    if member is not None and not run.member_log(member).exists():
        members = run.read().view.members
        if members and member not in members:
            raise InputError(f"Run {run.id} has no member {member}. Its members are 0 to {max(members)}")
    readers: dict[Path, LogReader] = {}
    has_printed = False
    while True:
        goes_on = follow and is_live(run)
        if member is None:
            logs = {run.log: "run| "} | {run.member_log(one): f"#{one}| " for one in logged_members(run)}
        else:
            logs = {run.member_log(member): ""}
        for path, label in logs.items():
            if new := readers.setdefault(path, LogReader(path)).read(whole_lines=goes_on):
                output.write("\n".join(label + line for line in new.removesuffix("\n").split("\n")))
                has_printed = True
        if not goes_on:
            break
        time.sleep(FOLLOW_SECONDS)
    if not has_printed:
        output.say("Nothing has been printed")
