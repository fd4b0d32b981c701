"""Random search: PBT's population with no replacement, and so its control."""

from tui_hpt.config.methods.base import PopulationConfig
from tui_hpt.journal.events import Add
from tui_hpt.journal.members import Members
from tui_hpt.methods.base import Method
from tui_hpt.methods.samplers import FounderSampler, RandomSampler
from tui_hpt.work import Work


class RandomSearch(Method):
    config: PopulationConfig

    def founders(self) -> list[Add]:
        sampler: FounderSampler = RandomSampler(self.preset.space, self.random("sample"), self.config.start, self.tried)
        drawn = sampler.ask(Members(), self.config.population)
        return [self.add(member, params) for member, params in enumerate(drawn)]

    def suggest(self, members: Members, free: int) -> list[Work]:
        # Patience is the population's, as in PBT. Members that finish in turn have each their own.
        if self.budget.patience and not self.budget.is_timed and self.preset.can_pause:
            return self.budget.in_rounds(members)
        return self.budget.each_alone(members)


METHOD = RandomSearch
