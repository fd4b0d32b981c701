"""What the runner measures beside the scores: its own speed, effective learning rates, and the time for an epoch."""

import math
from collections import deque
from collections.abc import Hashable

from tui_hpt.journal import events as ev
from tui_hpt.journal.claim import Pulse
from tui_hpt.journal.view import RunView
from tui_hpt.runner.assembly import Assembly


class Pace:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, int]] = deque(maxlen=100)

    def update(self, pulse: Pulse, max_time: float | None) -> None:
        """Work out the speed and the time left from the pulse's clock and counts."""
        self._recent.append((pulse.seconds, pulse.member_steps))
        since, steps_then = self._recent[0]
        if pulse.seconds > since and pulse.member_steps > steps_then:
            pulse.speed = (pulse.member_steps - steps_then) / (pulse.seconds - since)
            by_budget = (pulse.planned - pulse.member_steps) / pulse.speed
            pulse.left = max(0, min(by_budget, (max_time or math.inf) - pulse.seconds))


class Probes:
    def __init__(self, parts: Assembly) -> None:
        self._population, self._clock = parts.population, parts.method.clock
        # One timing serves all cells that differ only in values which cost no time, such as the rate.
        self._seconds: dict[Hashable, float] = {}

    def take(self, view: RunView) -> list[ev.Event]:
        """For the members just scored."""
        population = self._population
        rates = population.rates()
        timed: dict[int, float] = {}
        for member in map(population.members.__getitem__, rates):
            if (group := view.members[member.id].group) not in view.timings:
                if (kind := population.kind(member.id)) not in self._seconds:
                    self._seconds[kind] = population.step_seconds(member)
                timed[group] = self._seconds[kind] * self._clock.steps(self._clock.epoch, member.params)
        steps = [population.members[member].step for member in rates]
        found: list[ev.Event] = [ev.Rates(list(rates), steps, [list(layers) for layers in rates.values()])]
        return found * bool(rates) + [ev.Timing(list(timed), list(timed.values()))] * bool(timed)
