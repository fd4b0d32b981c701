"""Start a run from the shell, or go on with one by `resume` or by repeating `--name`. Each returns the exit status."""

import contextlib

from tui_hpt.cli import follow, output
from tui_hpt.config import readiness
from tui_hpt.config.amending import differences_in_work, placement_changes
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError
from tui_hpt.journal import lock, runs, weights
from tui_hpt.journal.runs import Run
from tui_hpt.outputs.listing import listed


def start_or_continue(preset: Preset, origin: str, title: str, name: str | None, *, detach: bool, as_json: bool) -> int:
    """Start a run, unless one of this name is there already. Errors in the preset name its `origin`."""
    with runs.reserving(name) if name else contextlib.nullcontext():
        if not (earlier := runs.named(name) if name else None):
            job = follow.host(detach=detach).start(readiness.ready(preset, origin), title, name, detach=detach)
    if earlier:
        return resume_named(earlier, preset, detach=detach, as_json=as_json)
    return follow.follow(job, detach=detach, as_json=as_json)


def resume(run: Run, assignments: list[str], *, detach: bool, as_json: bool, force: bool = False) -> int:
    if assignments or not _is_complete(run):
        job = follow.host(detach=detach).resume(run, assignments, detach=detach, force=force)
        return follow.follow(job, detach=detach, as_json=as_json)
    from tui_hpt.journal.steering import doubled_budget  # It needs NumPy, which a new run imports on another thread.

    key, value = doubled_budget(run.read().view)
    output.say(f"Run {run.id} has finished. To extend it, raise its budget, as in --set {key}={value}")
    if detach and not as_json:
        output.write(run.id)
    else:
        output.write_run(run, as_json=as_json)
    return 0


def resume_named(run: Run, preset: Preset, *, detach: bool, as_json: bool) -> int:
    """Go on where `preset` places the run. A requeued job may have other hosts, and its last life may be killed."""
    view = run.read().view
    # The first preset counts too: a requeued job repeats its command after the run was extended.
    differing = min(differences_in_work(view.preset, preset), differences_in_work(view.first_preset, preset), key=len)
    if differing:
        raise InputError(
            f"The run called '{view.created.name}' has another preset, which differs in {', '.join(differing)}. "
            "Choose another name, or change its budget with resume"
        )
    if host := lock.doubtful_host(run):
        output.say(f"Run {run.id} was last seen on {host}. Waiting up to {lock.STALE:.0f} s to see if it still runs")
        lock.wait_for_next_beat(run)
    assignments = [] if _is_complete(run) else placement_changes(view.preset, preset)
    return resume(run, assignments, detach=detach, as_json=as_json)


def _is_complete(run: Run) -> bool:
    return listed(run)["status"] == "finished" and weights.are_saved(run, run.read().view)
