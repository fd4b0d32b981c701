"""One configuration, with early stopping and, if the preset lists any, changes of its values along the way."""

from functools import cached_property

from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.methods.single import TrainConfig
from tui_hpt.journal.events import Add, Decision, Retune
from tui_hpt.journal.members import Members, Result
from tui_hpt.methods.base import Method
from tui_hpt.methods.decisions import drop_broken
from tui_hpt.work import Work


class Single(Method):
    config: TrainConfig

    @cached_property
    def changes(self) -> list[tuple[int, Params]]:
        ticks, space = self.budget.clock.ticks, self.preset.space
        return [(ticks(change.at), space.all_typed(change.params)) for change in self.config.changes]

    def founders(self) -> list[Add]:
        return [self.add(0, self.preset.space.complete({}))]

    def suggest(self, members: Members, free: int) -> list[Work]:
        member = members[0]
        if member.dropped or members.busy or self.budget.is_done(member):
            return []
        return [self.budget.work(member, min([self.budget.limit, *(at for at, _ in self.changes if at > member.at)]))]

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        member = members[0]
        if member.diverged or member.done or member.row < 0:
            return drop_broken(members, results)
        is_retuned = member.config != members.history["config"][member.row]
        if is_retuned or self.budget.is_done(member):
            return []
        return [Retune(member.last.step, [0], values, "preset") for at, values in self.changes if at == member.at]


METHOD = Single
