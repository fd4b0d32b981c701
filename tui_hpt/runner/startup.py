"""Bring a run to the point where it trains, from its first step or from a checkpoint.

Nothing in the run changes until all is known to be in order.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass

from tui_hpt.config.base import Refusal
from tui_hpt.config.clock import Clock
from tui_hpt.config.preset import Preset
from tui_hpt.engine.population import Snapshot
from tui_hpt.errors import InputError
from tui_hpt.journal import events as ev
from tui_hpt.journal import log
from tui_hpt.runner.assembly import Assembly, assemble, fingerprints
from tui_hpt.runner.checkpoints import Checkpoints, Progress
from tui_hpt.runner.decisions import apply
from tui_hpt.runner.job import Job
from tui_hpt.runner.reading import Reading
from tui_hpt.runner.record import Record
from tui_hpt.text import size


@dataclass
class Start:
    parts: Assembly
    best: Snapshot | None
    seconds: float
    member_steps: int


def prepare(
    job: Job, record: Record, checkpoints: Checkpoints, reading: Reading, report: Callable[[str], None]
) -> Start:
    notes = list(job.losses)
    hashes = fingerprints(job.preset)
    notes += _changes(job, record, hashes, job.preset.files())
    found = checkpoints.newest(record.offset, notes.append)
    folder, saved, best = found or (None, None, None)
    parts = assemble(
        job.preset, job.run.folder, report, reading, saved, [trial.params for trial in record.view.inherited]
    )
    try:
        task, method = parts.task, parts.method
        if task and task.splits.fingerprint:
            hashes["the data"] = task.splits.fingerprint
            notes += _changes(job, record, hashes, ["the data"])
        if not record.resumed:
            _check_budget(job.preset, method.clock)
        added = [] if saved else method.begin()
        apply(added, parts)
        if folder and saved:
            notes += _differences(saved, parts, record.view.unit)
            parts.population.load(folder)
        else:
            _require_disk(job, parts)
        baseline = task and task.baseline()

        checkpoints.remove([one for one in checkpoints.folders() if folder and one.name > folder.name])
        if record.resumed or job.preset.stored() != record.view.stored_preset:
            offset = saved.offset if saved else record.first_line
            undone = [event for event in log.events(job.run.journal, offset) if isinstance(event, ev.Steer)]
            record.rewind(ev.Rewind(offset, job.preset.stored(), undone + record.view.to_repeat))
        started = ev.Started(
            job.claim.pulse.host,
            parts.machine["device"],
            parts.machine["threads"],
            method.setting.metric,
            method.setting.maximize,
            task.rows if task else None,
            hashes,
            dict(baseline) if baseline else None,
            [*parts.notes, *notes],
            len(task.splits.valid) if task else None,
        )
        record.append([started, *added])
    except BaseException:
        parts.close()
        raise
    return Start(parts, best, saved.seconds if saved else 0.0, saved.member_steps if saved else 0)


def _check_budget(preset: Preset, clock: Clock) -> None:
    try:
        preset.method.check_budget(preset, clock.ticks)
    except Refusal as refusal:
        raise InputError(f"{refusal.key}: {refusal}") from None


def _changes(job: Job, record: Record, now: dict[str, str], names: list[str]) -> list[str]:
    before = record.view.started.fingerprints if record.view.started and len(record.view.history) else {}
    if not (changed := [name for name in names if name in before and before[name] != now.get(name)]):
        return []
    text = f"Changed since the run started: {', '.join(changed)}"
    if not job.force:
        raise InputError(f"{text}. Restore that to resume exactly, or insist with --force")
    return [text]


def _differences(saved: Progress, parts: Assembly, unit: str) -> list[str]:
    method, notes = parts.method, []
    reached = max(member.at for member in method.state.members.values())
    if method.budget < reached:
        raise InputError(f"train: the budget ends before {unit} {reached:,}, which is done")
    if moved := [
        f"{name} was {value} and is {parts.machine[name]}"
        for name, value in saved.machine.items()
        # Another card of the same model rounds alike, and `processor` names the model.
        if name != "asked" and str(parts.machine[name]).partition(":")[0] != str(value).partition(":")[0]
    ]:
        notes.append(f"The resume is not exact, since rounding differs: {'; '.join(moved)}")
    cosine = any(str(member.params.get("schedule")).endswith("cosine") for member in method.alive())
    if cosine and method.budget > method.state.horizon:
        notes.append(f"The cosine schedule keeps its end at {unit} {method.state.horizon:,}, and stays at lr_min after")
    return notes


def _require_disk(job: Job, parts: Assembly) -> None:
    need, free = parts.population.disk_bytes(), shutil.disk_usage(job.run.folder).free
    if need > free:
        raise InputError(
            f"The run needs about {size(need)} of disk for its checkpoints, and {job.run.folder.parent} has "
            f"{size(free)} free. Make room, use fewer members, or set HPT_TUI_HOME to a larger disk"
        )
