"""Random search: PBT's population with no replacement, and so its control."""

from tui_hpt.config.methods.base import Search
from tui_hpt.journal.events import Add, Decision
from tui_hpt.journal.members import Members, Result
from tui_hpt.methods.base import Method
from tui_hpt.methods.decisions import drop_broken
from tui_hpt.methods.samplers import RandomSampler, Sampler
from tui_hpt.work import Work


class RandomSearch(Method):
    def founders(self) -> list[Add]:
        config = self.preset.method
        assert isinstance(config, Search)
        sampler: Sampler = RandomSampler(self.preset.space, self.random("sample"), config.start, self.tried)
        return [self.add(member, params) for member, params in enumerate(sampler.ask(Members(), config.population))]

    def suggest(self, members: Members, free: int) -> list[Work]:
        # Patience is the population's, as in PBT. Under a time limit members finish in turn, so each has its own.
        if self.budget.patience and not self.budget.is_timed:
            return self.budget.in_rounds(members)
        return self.budget.each_alone(members)

    def on_results(self, members: Members, results: list[Result]) -> list[Decision]:
        return drop_broken(members, results)


METHOD = RandomSearch
