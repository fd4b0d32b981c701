"""A search driven as the runner drives it, on a clock of its own and with no processes or files."""

import heapq
import math
import time

import numpy as np

from tui_hpt.config.clock import Clock
from tui_hpt.config.goals import parse_requirement
from tui_hpt.journal import events as ev
from tui_hpt.journal.members import Members
from tui_hpt.methods.budget import Budget
from tui_hpt.methods.ranking import Ranking
from tui_hpt.methods.search import Search


class Simulation:
    """`score(params, step)` gives a number, or a dict of scores that may say `done`.

    An evaluation takes `duration(params)` seconds, and a worker trains up to `stack` members at once. With a `length`,
    members end as scripts do: after so many steps, which is heard only once they have been given more to do.
    """

    def __init__(self, preset, score, *, stack=1, inherited=(), duration=lambda params: 1, length=math.inf):
        self.preset, self.score, self.stack, self.inherited = preset, score, stack, inherited
        self.duration, self.length = duration, length
        self.members, self.events, self.blocks = Members(), [], []
        self.members.score_column, *self.members.other_columns = (f"valid_{name}" for name in preset.train.metrics)
        self.members.requirements = [parse_requirement(text) for text in preset.train.require]
        self.seconds, self.most_alive = 0.0, 0
        self.recruiting_seconds = []
        """What each choice of new members really took."""
        self._queue, self._running = [], []

    def run(self, *, restart_every=None, results=math.inf):
        """A restart loses the method and the work under way, as a kill does. It breaks off after so many `results`."""
        self._start()
        while self._running and self.seconds < (self.preset.train.max_time or math.inf):
            if len(self.members.history) >= results:
                break
            self.seconds, _, block = heapq.heappop(self._running)
            if block[0].step >= self.length:
                self._end(self.members[block[0].member])
                continue
            self._enter(block)
            if restart_every and len(self.blocks) % restart_every == 0:
                self._start()
            else:
                self._go_on([self.members[one.member].last for one in block])
        return self

    @property
    def best(self):
        """The result with the highest score."""
        return self.members.result(int(np.nanargmax(self.members.history["score"])))

    def _start(self):
        preset = self.preset
        ranking = Ranking(preset.maximizes(preset.train.metrics[0]), preset.further_objectives)
        self.method = Search(preset, Budget(preset, Clock(preset, None), ranking), ranking, self.inherited)
        self._queue, self._running = [], []
        self.members.busy.clear()
        self._append(self.method.founders())
        self._go_on(self.members.results(range(len(self.members.history))))

    def _go_on(self, results):
        self.method.budget.note(results)
        self.method.budget.seconds = self.seconds
        while decisions := self.method.on_results(self.members, results):
            self._append(decisions)
            results = []
        while (free := self._hand_out_work()) and (recruited := self._recruit(free)):
            self._append(recruited)
        self.most_alive = max(self.most_alive, len(self.members.alive()))

    def _recruit(self, free):
        began = time.perf_counter()
        recruited = self.method.recruit(self.members, free)
        if recruited and isinstance(recruited[0], ev.Add):
            self.recruiting_seconds.append(time.perf_counter() - began)
        return recruited

    def _hand_out_work(self):
        """Returns how many workers are free."""
        work = self.method.suggest(self.members, 0)
        self.members.busy.update(one.member for one in work)
        self._queue = sorted(self._queue + work, key=lambda one: one.member)
        while self._queue and len(self._running) < self.preset.compute.first_workers:
            block = [one for one in self._queue if one.step == self._queue[0].step][: self.members.stack]
            self._queue = [one for one in self._queue if one not in block]
            took = self.duration(block[0].params) if block[0].step < self.length else 0
            heapq.heappush(self._running, (self.seconds + took, block[0].member, block))
        return self.preset.compute.first_workers - len(self._running)

    def _end(self, member):
        self.members.busy.discard(member.id)
        self._append([ev.Drop(member.last.step, member.id, "ended")])
        self.method.on_ending(self.members, member)
        self._go_on([])

    def _enter(self, block):
        found = [self.score(one.params, one.until) for one in block]
        found = [scores if isinstance(scores, dict) else {"score": scores} for scores in found]
        numbers = [one.member for one in block]
        valid = {
            name: [scores[name] if math.isfinite(scores.get(name, math.nan)) else None for scores in found]
            for name in sorted(set().union(*found) - {"done"})
        }
        if self.stack > self.members.stack:
            self._append([ev.Stacks(self.stack)])
        ended = [number for number, scores in zip(numbers, found, strict=True) if scores.get("done")]
        self._append([ev.Scores(numbers, [one.until for one in block], {}, valid, self.seconds, 0, ended=ended)])
        self.members.busy.difference_update(numbers)
        self.blocks.append(numbers)

    def _append(self, events):
        self.events += events
        for event in events:
            self.members.apply(event)
