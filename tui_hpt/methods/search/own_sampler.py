"""A sampler of the user's own, which `method.sampler` names as `file.py:Class`."""

from collections.abc import Sequence
from random import Random

from tui_hpt import usercode
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.errors import Problem
from tui_hpt.journal.events import Trial
from tui_hpt.journal.members import Members
from tui_hpt.methods.ranking import Ranking
from tui_hpt.methods.search.sampler import Sampler


class OwnSampler(Sampler):
    """What theirs leaves out, or has given before, is drawn from the priors."""

    def __init__(self, preset: Preset, start: Sequence[Params], inherited: Sequence[Trial], ranking: Ranking) -> None:
        super().__init__(preset, start, inherited, ranking)
        kind = usercode.load(str(getattr(preset.method, "sampler", "")), "method.sampler")
        with usercode.blamed():
            self._theirs = kind(preset)

    def propose(self, members: Members, numbers: range, first_rung: int | None) -> list[Params]:
        if not numbers:
            return []
        with usercode.blamed():
            given = self._theirs.ask(members, len(numbers))
        if not isinstance(given, list) or not all(isinstance(values, dict) for values in given):
            raise Problem(f"method.sampler: ask should return a list of dicts, not {given!r:.100}")
        rng = Random(f"{self.seed}:own:{numbers.start}")
        drawn = [self.space.draw(rng, self._checked(values)) for values in given[: len(numbers)]]
        return [params for params in drawn if self.reserve(params)]

    def _checked(self, values: Params) -> Params:
        checked = {}
        for name, value in self.space.flat(values).items():
            try:
                if name not in self.space.names:
                    raise ValueError("it is not under [params]")
                checked[name] = self.space.typed(name, value.tolist() if hasattr(value, "tolist") else value)
            except ValueError as error:
                raise Problem(f"method.sampler: it gave {name} = {value!r:.100}, but {error}") from None
        return checked
