"""Bring a run to the point where it trains, from its first step or from where it was.

Nothing in the journal changes until all is known to be in order.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tui_hpt import codecopy
from tui_hpt.backend import format_one
from tui_hpt.backend.checkpoints import Checkpoints
from tui_hpt.backend.crew import Crew
from tui_hpt.backend.pool import Pool
from tui_hpt.backend.states import States
from tui_hpt.config.base import Refusal
from tui_hpt.config.clock import Clock
from tui_hpt.config.preset import Preset
from tui_hpt.config.secrets import from_environment
from tui_hpt.engine.messages import Ready
from tui_hpt.errors import InputError
from tui_hpt.journal import events as ev
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.methods.base import Method, method_class
from tui_hpt.methods.budget import Budget
from tui_hpt.methods.ranking import Ranking
from tui_hpt.runner import format_one_tables
from tui_hpt.runner.job import Job
from tui_hpt.runner.project import code_on_trial, open_project, require_force
from tui_hpt.runner.record import Record
from tui_hpt.text import counted

DATA = "the data"
"""Names the fingerprint of data that comes from no file that the preset names."""


@dataclass
class Start:
    method: Method
    pool: Pool
    crew: Crew
    began: float
    """When the workers were ready, on the monotonic clock."""


@contextlib.contextmanager
def started(job: Job, record: Record, report: Callable[[str], None]) -> Iterator[Start]:
    """The workers end with the block. `report` hears what is going on, and may raise to give up."""
    with contextlib.ExitStack() as ending:
        with code_on_trial(job.run, force=job.force):
            start = _start(job, record, report, ending)
        yield start


def _start(job: Job, record: Record, report: Callable[[str], None], ending: contextlib.ExitStack) -> Start:
    run, view = job.run, record.view
    if len(view.history):  # A variable that is not set must leave the run as it was.
        from_environment(job.preset.stored() | {"description": ""})
    project = open_project(run, view, job.preset, force=job.force)
    job.preset = preset = project.preset
    old = format_one.newest(run)
    before = (view.started.machine if view.started else {}) or (old.machine if old else {})
    folder = None if project.has_moved else view.created.folder
    has_old_table = format_one_tables.applies(view)
    for_workers = format_one_tables.as_read(preset, run) if has_old_table else preset
    crew = ending.enter_context(contextlib.closing(Crew(run, for_workers, folder, report)))
    record.refresh_summary()
    time_limit = preset.train.max_time
    # A limit that has run out only asks for the run's conclusion, which needs the data however long that takes.
    workers = crew.start(before, time_limit if time_limit and time_limit > view.seconds else None)
    began, ready = time.monotonic(), workers[0]
    if has_old_table:
        format_one_tables.require_same_reading(view, ready.notes, force=job.force)
    notes = [*crew.notes, *ready.notes, *_whereabouts(preset, workers), *project.notes]
    if found := ready.data_fingerprint:
        if len(view.history) and project.fingerprints.get(DATA, found) != found:
            notes.append(require_force([DATA], force=job.force))
        project.fingerprints[DATA] = found
    if preset.method.files():
        codecopy.install(run.code)
    method, founders = _method(preset, view, ready, old.horizon if old else None)
    states, checkpoints, damage = _checkpoints(run, view, old)
    compute = preset.compute
    machine: dict[str, Any] = ready.machine | {
        "asked": preset.device,
        "workers": compute.first_workers,
        "precision": compute.precision,
    }
    if preset.stored() != view.stored_preset:
        record.append([ev.Amend(preset.stored())])
    event = ev.Started(
        job.lock.heartbeat.host,
        machine["device"],
        machine["threads"],
        ready.metric,
        method.ranking.maximize,
        ready.rows,
        project.fingerprints | crew.take_imported(),
        dict(ready.baseline) if ready.baseline else None,
        [*notes, *damage, *_differences(before, machine, view, method.budget)],
        ready.valid_rows,
        method.budget.horizon,
        machine,
    )
    record.append([event, *_missing(founders, view)])
    return Start(method, Pool(run, view, crew, states, checkpoints, record.sync), crew, began)


def _method(preset: Preset, view: RunView, ready: Ready, old_horizon: int | None) -> tuple[Method, list[ev.Add]]:
    clock, ranking = Clock(preset, ready.rows), Ranking(preset.maximizes(ready.metric), preset.further_objectives)
    horizon = None
    if view.started:  # Format 1 kept the horizon in its checkpoints.
        horizon = view.started.horizon or old_horizon or Budget(view.first_preset, clock, ranking).limit
    inherited = view.created.origin.trials if view.created.origin else []
    try:
        if not view.started:
            preset.method.check_budget(preset, clock.ticks)
        method = method_class(preset)(preset, Budget(preset, clock, ranking, horizon), ranking, inherited)
        return method, method.founders()
    except Refusal as refusal:
        raise InputError(f"{refusal.key}: {refusal}") from None


def _missing(founders: list[ev.Add], view: RunView) -> list[ev.Event]:
    """The members that the journal lacks: all at first, and later those whose line is damaged."""
    members = view.members
    added: list[ev.Event] = [one for one in founders if one.member not in members or not members[one.member].added]
    made_up = (one for one in members.values() if not one.added and one.id >= len(founders) and not one.dropped)
    return added + [ev.Drop(one.last.step, one.id, "damaged") for one in made_up]


def _checkpoints(
    run: Run, view: RunView, old: format_one.OldCheckpoint | None
) -> tuple[States, Checkpoints, list[str]]:
    states, checkpoints = States(view.members), Checkpoints(run)
    if old and not any(run.checkpoints.glob("*.json")):
        checkpoints.write(format_one.manifest_of(run, old))
    notes = checkpoints.read(states, set(view.members.batches))
    checkpoints.sweep()
    return states, checkpoints, notes


def _whereabouts(preset: Preset, workers: list[Ready]) -> list[str]:
    hosts = dict.fromkeys(worker.host for worker in workers)
    return [f"{counted(len(workers), 'worker')} on {', '.join(hosts)}"] if preset.compute.spread else []


def _differences(before: Mapping[str, Any], machine: Mapping[str, Any], view: RunView, budget: Budget) -> list[str]:
    notes = []
    if moved := [
        f"{name} was {value} and is {machine[name]}"
        for name, value in before.items()
        # Another card of the same model rounds alike, and `processor` names the model.
        if name != "asked" and str(machine[name]).partition(":")[0] != str(value).partition(":")[0]
    ]:
        notes.append(f"The resume is not exact, since rounding differs: {'; '.join(moved)}")
    cosine = any(str(member.params.get("schedule")).endswith("cosine") for member in view.members.alive())
    if cosine and budget.limit > budget.horizon:
        notes.append(f"The cosine schedule keeps its end at {view.unit} {budget.horizon:,}, and stays at lr_min after")
    return notes
