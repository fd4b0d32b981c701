"""Carry out a user's acts of steering, each once the members that it concerns are between two evaluations."""

from msgspec.structs import replace

from tui_hpt.backend.base import Backend
from tui_hpt.errors import InputError
from tui_hpt.journal import commands, steering
from tui_hpt.journal import events as ev
from tui_hpt.methods import decisions
from tui_hpt.methods.base import Method
from tui_hpt.runner.job import Job
from tui_hpt.runner.record import Record


class Steering:
    def __init__(self, job: Job, record: Record, backend: Backend, method: Method) -> None:
        self._job, self._record, self._backend, self._method = job, record, backend, method
        self.is_wanted = False
        """Acts are waiting on disk."""
        self.held_back: set[int] = set()
        """The members that the next act waits for, which get no new work meanwhile."""

    def carry_out(self) -> bool:
        """Do the waiting acts in their order, as far as they can be done now. Returns whether any was."""
        view, done = self._record.view, False
        self.held_back = set()
        for file, act in commands.steering(self._job.run):
            try:
                amended = steering.check(view, act)
            except InputError as refusal:
                self._record.append([ev.Note(f"Steering was refused: {refusal}")])
            else:
                if not self._has_stopped(act):
                    return done
                if amended:
                    self._job.preset = amended
                    self._method.amend(amended)
                    self._record.append([ev.Amend(amended.stored())])
                stamped = replace(act, round=len(view.members.batches), step=view.step)
                self._record.append([stamped, *self._decisions(act)])
                self._record.sync()
            file.unlink()
            done = True
        self.is_wanted = False
        return done

    def _has_stopped(self, act: ev.Steer) -> bool:
        """Take back the work of the act's members. Returns whether none of them is training."""
        busy = self._record.view.members.busy
        concerned = {one for one in (act.member, act.donor) if one is not None and "protect" not in act.action}
        busy -= {member for member in concerned & busy if self._backend.stop(member, kill=act.action == "drop")}
        self.held_back = concerned if concerned & busy else set()
        return not self.held_back

    def _decisions(self, act: ev.Steer) -> list[ev.Decision]:
        if act.member is None:
            return []
        members, space = self._record.view.members, self._job.preset.space
        member = members[act.member]
        if act.action == "retune":
            return [ev.Retune(member.weights.step, [member.id], space.all_typed(act.params), "steered")]
        if act.donor is not None:
            return [decisions.replacement(space, member, members[act.donor], members[act.donor].params, "steered")]
        return [decisions.drop(member, "dropped")] if act.action == "drop" else []
