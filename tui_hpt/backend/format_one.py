"""Checkpoints of format 1, which were folders with the whole population at one place in the journal."""

from pathlib import Path
from typing import Any, NamedTuple

from tui_hpt.backend.checkpoints import Manifest
from tui_hpt.backend.states import Unfinished
from tui_hpt.engine.messages import Saved
from tui_hpt.files import link
from tui_hpt.journal import log
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.journal.weights import is_whole, plain_data
from tui_hpt.work import StateId


class OldCheckpoint(NamedTuple):
    folder: Path
    offset: int
    horizon: int
    machine: dict[str, Any]


def newest(run: Run) -> OldCheckpoint | None:
    """The newest that is whole."""
    for folder in sorted((path for path in run.checkpoints.glob("[0-9]*") if path.is_dir()), reverse=True):
        if all(map(is_whole, {*folder.glob("*.pt"), folder / "run.pt", folder / "population.pt"})):
            saved = plain_data(folder / "run.pt")
            if saved["offset"] <= run.journal.stat().st_size:
                return OldCheckpoint(folder, saved["offset"], saved["method"]["horizon"], saved["machine"])
    return None


def manifest_of(run: Run, old: OldCheckpoint) -> Manifest:
    """Give its files names among the states, and say what they hold. They need no rewriting."""
    view = RunView(log.read_created(run.journal)[0])
    for event in log.events(run.journal, end=old.offset):
        log.fold(view, event)

    def saved(name: str, *keys: str | int, step: int | None = None) -> Saved:
        target = run.checkpoints / "states" / f"{old.folder.name}-{name}"
        if not target.exists():
            target.parent.mkdir(exist_ok=True)
            link(old.folder / name, target)
        return Saved(str(target.relative_to(run.folder)), keys, step)

    states: dict[StateId, Saved] = {}
    unfinished = []
    if (old.folder / "best-state.pt").exists() and (best := view.members.result(view.best_row).state):
        states[best] = saved("best-state.pt", "state")
    population = plain_data(old.folder / "population.pt")
    for stored in population["members"]:
        member, step = view.members.get(stored["id"]), stored["step"]
        if not member or stored["error"] or not step:
            continue
        is_inside = member.id in population["states"]
        name = "population.pt" if is_inside else f"member-{member.id}.pt"
        keys: tuple[str | int, ...] = ("states", member.id) if is_inside else ()
        if not (old.folder / name).exists():
            continue
        if step > stored["scored"]:
            unfinished.append(
                Unfinished(member.id, member.weights.state, stored["params"], saved(name, *keys, step=step))
            )
        elif (state := member.weights.state) and not (member.is_fresh_copy and state in states):
            states[state] = saved(name, *keys)
    return Manifest(list(states.items()), unfinished)
