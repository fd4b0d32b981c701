"""One configuration, with early stopping and, if the preset lists any, changes of its values along the way."""

from tui_hpt.config.methods.single import TrainConfig
from tui_hpt.journal.events import Decision
from tui_hpt.methods.base import Method, Plan


class Single(Method):
    def begin(self) -> list[Decision]:
        return [self.add(self.preset.space.complete({}))]

    def plan(self) -> Plan | None:
        config, member = self.preset.method, self.state.members[0]
        assert isinstance(config, TrainConfig)
        if not member.alive or self.done(member):
            return None
        changes = sorted(((self.clock.ticks(one.at), one.params) for one in config.changes), key=lambda pair: pair[0])
        decisions: list[Decision] = [
            self.retune([member], self.preset.space.all_typed(values), "preset")
            for at, values in changes
            if self.state.settled < at <= member.at
        ]
        self.state.settled = member.at
        return self.advance([member], min([self.budget, *(at for at, _ in changes if at > member.at)]), decisions)


METHOD = Single
