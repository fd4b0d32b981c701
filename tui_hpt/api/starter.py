"""The ways to set a run going."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from tui_hpt.config import loading, readiness
from tui_hpt.config.amending import BUDGET, PLACEMENT, changes, differences_in_work
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError
from tui_hpt.hosting.host import Host
from tui_hpt.journal import lock, runs, weights
from tui_hpt.journal.runs import Run
from tui_hpt.outputs.listing import listed
from tui_hpt.runner.job import Job


@dataclass
class Starter:
    """Each way returns the job that it has submitted or, where there is nothing left to do, the run."""

    host: Callable[[], Host]
    """Called only once there is a job for it."""
    say: Callable[[str], None]
    detach: bool
    for_python: bool = False
    """Repeating a name with a larger budget then extends that run, where a command would be refused."""

    def start(self, preset: Preset, origin: str, title: str, name: str | None) -> Job | Run:
        """Start a run, or go on with the one that has this name. Errors in the preset name its `origin`."""
        with runs.reserving(name) if name else contextlib.nullcontext():
            if not (earlier := runs.named(name) if name else None):
                return self.host().start(readiness.ready(preset, origin), title, name, detach=self.detach)
        return self._resume_named(earlier, preset)

    def resume(self, run: Run, assignments: list[str], *, force: bool = False) -> Job | Run:
        """Go on from the last checkpoint. `force` takes the code and the data as they are now."""
        if assignments or not _is_complete(run):
            return self.host().resume(run, assignments, detach=self.detach, force=force)
        # It needs NumPy, which a new run imports on another thread.
        from tui_hpt.journal.steering import doubled_budget

        key, value = doubled_budget(run.read().view)
        example = f"run.resume({ {key: value}!r})" if self.for_python else f"--set {key}={value}"
        self.say(f"Run {run.id} has finished. To extend it, raise its budget, as in {example}")
        return run

    def branch(self, parent: Run, assignments: list[str]) -> Job:
        """Start a run from another's preset. It inherits the trials that lie inside its priors."""
        from tui_hpt.derivation.branch import origin

        view = parent.read().view
        preset = loading.build(view.preset.stored(), "the run's preset", assignments)
        lineage = origin(parent, view, preset)
        return self.host().start(preset, view.created.title, origin=lineage, detach=self.detach)

    def confirm(self, parent: Run, top: int, seeds: int) -> Job:
        """Train the best few of a run again, under fresh seeds."""
        from tui_hpt.derivation.confirmation import confirmation

        view = parent.read().view
        preset, origin = confirmation(parent, view, top, seeds)
        title = f"{view.created.title}-confirm"
        return self.host().start(preset, title, origin=origin, twin=parent, detach=self.detach)

    def _resume_named(self, run: Run, preset: Preset) -> Job | Run:
        """Go on where `preset` places the run. A requeued job may have other hosts, and its last life may be killed."""
        view = run.read().view
        # The first preset counts too: a requeued job repeats its command after the run was extended.
        earlier_presets = view.preset, view.first_preset
        differing = min((differences_in_work(earlier, preset) for earlier in earlier_presets), key=len)
        if differing and self.for_python and set(differing) <= set(BUDGET):
            return self.resume(run, changes(view.preset, preset, (*BUDGET, *PLACEMENT)))
        if differing:
            raise InputError(
                f"The run called '{view.created.name}' has another preset, which differs in {', '.join(differing)}. "
                "Choose another name, or change its budget with resume"
            )
        if host := lock.doubtful_host(run):
            self.say(f"Run {run.id} was last seen on {host}. Waiting up to {lock.STALE:.0f} s to see if it still runs")
            lock.wait_for_next_beat(run)
        return self.resume(run, [] if _is_complete(run) else changes(view.preset, preset, PLACEMENT))


def _is_complete(run: Run) -> bool:
    return listed(run)["status"] == "finished" and weights.are_saved(run, run.read().view)
