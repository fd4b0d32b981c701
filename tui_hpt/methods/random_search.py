"""Random search: PBT's population with no replacement, and so its control."""

from tui_hpt.config.methods.base import Search
from tui_hpt.journal.events import Decision
from tui_hpt.methods.base import Method


class RandomSearch(Method):
    def begin(self) -> list[Decision]:
        config = self.preset.method
        assert isinstance(config, Search)
        drawn = self.preset.space.sample(self.random("sample"), config.population, config.start, self.setting.tried)
        return [self.add(params) for params in drawn]


METHOD = RandomSearch
