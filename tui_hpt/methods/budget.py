"""How long members train: the interval between evaluations, the limit, and early stopping."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from tui_hpt.config.base import UNTIL_IT_ENDS
from tui_hpt.config.clock import Clock
from tui_hpt.config.methods.halving import Bracket
from tui_hpt.config.preset import Preset
from tui_hpt.journal.members import Member, Members, Result
from tui_hpt.methods.ranking import Ranking
from tui_hpt.work import Work


@dataclass(slots=True)
class _Peak:
    """The merit that patience waits to see beaten."""

    merit: float = -math.inf
    at: int = 0
    before: float = -math.inf
    """The same up to the evaluation before, which all scores of one round are held against."""


class Budget:
    """Its lengths are ticks of the run's clock."""

    def __init__(self, preset: Preset, clock: Clock, ranking: Ranking, horizon: int | None = None) -> None:
        """`horizon` is the first budget, if the run has had one."""
        self.clock, self._ranking, self._min_delta = clock, ranking, preset.train.min_delta
        self.amend(preset)
        self.horizon = horizon or self.limit
        self.interval = preset.method.interval(preset, clock.ticks, self.horizon)
        self.seconds = 0.0
        """On the run's clock, when the last results came."""
        self.workers = preset.compute.first_workers
        """How many there are by now."""
        self._own_peaks: dict[int, _Peak] = {}
        self._shared_peak = _Peak()

    def amend(self, preset: Preset) -> None:
        self.limit = self.clock.limit(preset)
        self.patience = self.clock.ticks(preset.train.patience)
        self.is_timed = preset.train.max_time is not None

    def note(self, results: Iterable[Result]) -> None:
        for result in results:
            merit = self._ranking.merit(result)
            if result.member not in self._own_peaks:
                self._own_peaks[result.member] = _Peak()
            for peak in (self._own_peaks[result.member], self._shared_peak):
                if merit > peak.merit:
                    self._raise(peak, merit, result.at)

    def is_done(self, member: Member, *, together: bool = False) -> bool:
        """Whether it has reached the limit, or run out of its own patience or, `together`, the population's."""
        at = member.weights.at
        if at >= self.limit or not self.patience:
            return at >= self.limit
        peak = self._shared_peak if together else self._own_peaks.get(member.id, _Peak())
        return at - peak.at > self.patience

    def steps_left(self, members: Members) -> int:
        """Of all together. Where members end by themselves, the others are taken to go as far as those have."""
        end = self.limit
        if end >= UNTIL_IT_ENDS:
            end = max((member.at for member in members.values() if member.done), default=end)
        going_on = (member for member in members.alive() if not self.is_done(member))
        return sum(self.clock.steps(max(1, end - member.at), member.params) for member in going_on)

    def steps_through(self, rivals: list[Member], rungs: Bracket) -> int:
        """About the member-steps that these members will take, as each rung lets only some of them through."""
        total, count, start = 0.0, len(rivals), 0
        for end, kept in [*rungs, (self.limit, 0)]:
            end = min(end, self.limit)
            steps = [self.clock.steps(max(0, end - max(start, one.at)), one.params) for one in rivals]
            total += count * sum(steps) / len(steps)
            count, start = min(count, kept), end
        return round(total)

    def evaluations_since_best(self, at: int) -> int:
        """How many lie between the population's last gain of `min_delta` and this place on the clock."""
        return at // self.interval - self._shared_peak.at // self.interval

    def next_evaluation(self, member: Member, limit: int | None = None) -> int:
        """Evaluations stay on one grid, even after a limit that was off it."""
        return min((member.weights.at // self.interval + 1) * self.interval, limit or self.limit)

    def work(self, member: Member, limit: int | None = None) -> Work:
        """Train to the next evaluation."""
        return member.work(self.clock.steps(self.next_evaluation(member, limit), member.params))

    def able_to_go_on(self, members: Members) -> list[Member]:
        return [member for member in members.alive() if member.id not in members.busy and not self.is_done(member)]

    def each_alone(self, members: Members) -> list[Work]:
        """The next interval of every member that can go on, whatever the others do."""
        return list(map(self.work, self.able_to_go_on(members)))

    def in_rounds(self, members: Members) -> list[Work]:
        """The next interval of those furthest behind, so that all are scored before any goes on."""
        alive = members.alive()
        now = min((member.at for member in alive), default=0)
        behind = [member for member in alive if member.at == now]
        is_level = len(behind) == len(alive)
        if now >= self.limit or (is_level and any(self.is_done(member, together=True) for member in alive)):
            return []
        return [self.work(member) for member in behind if member.id not in members.busy]

    def _raise(self, peak: _Peak, merit: float, at: int) -> None:
        before = peak.before if at == peak.at else peak.merit
        # One more right answer in 10,000 must count as a gain of 1e-4, whatever the rounding.
        if merit - before >= self._min_delta * (1 - 1e-9):
            peak.merit, peak.at, peak.before = merit, at, before
