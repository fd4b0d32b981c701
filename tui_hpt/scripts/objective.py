"""Members that are calls of `code.objective`: a function that returns its scores, or yields them step by step."""

import contextlib
import inspect
import random
import sys
from collections.abc import Generator, Iterator, Mapping
from typing import Any

from tui_hpt import usercode
from tui_hpt.config.preset import Preset
from tui_hpt.engine import messages as m
from tui_hpt.scripts.members import ScriptMembers
from tui_hpt.work import Score, StateId, Work

_RULE = "the objective should give a number, or a dict of numbers"


class ObjectiveMembers(ScriptMembers):
    def __init__(self, preset: Preset, metric: str) -> None:
        self._preset, self._metric = preset, metric
        self._function = usercode.load(str(preset.code.objective), "code.objective")
        self._read: set[str] = set()
        self._state: StateId | None = None
        self._steps: Iterator[Any] | None = None
        self._work: Work

    def held(self) -> set[StateId]:
        return {self._state} if self._state else set()

    def begin(self, command: m.Train, work: Work, keep: set[StateId]) -> None:
        self.release({work.start_from} if work.start_from else set())
        self._work, self._state = work, (work.member, command.batch)

    def go_on(self) -> m.Trained:
        work = self._work
        try:
            with usercode.blamed():
                score = self._next_score()
        except usercode.UserError as error:
            self.release(set())
            return m.Trained(0, [], {work.member: error.failure})
        if not score or score.ended:
            self.release(set())
        if not score:
            return m.Trained(0, [], finished=[work.member])
        known = usercode.known(self._preset.varied, self._read, self._preset.places)
        return m.Trained(score.step - work.step, [score], reads=m.Reads(known))

    def release(self, keep: set[StateId]) -> None:
        if self._state not in keep:
            steps, self._steps, self._state = self._steps, None, None
            if isinstance(steps, Generator):
                with contextlib.suppress(usercode.UserError), usercode.blamed():
                    steps.close()

    def _next_score(self) -> Score | None:
        """None if a generator has no more."""
        work = self._work
        if not self._steps:
            _seed(work.seed)
            given = self._function(usercode.Watched(self._preset.for_code(work.params), self._read))
            if not inspect.isgenerator(given):
                return Score(work.member, 1, valid=self._scores(given), ended=True)
            self._steps = given
        taken = [given for _, given in zip(range(work.step, work.until), self._steps, strict=False)]
        if not taken and not work.step:
            raise TypeError(f"{_RULE}, and has yielded nothing")
        step = work.step + len(taken)
        return Score(work.member, step, valid=self._scores(taken[-1]), ended=step < work.until) if taken else None

    def _scores(self, given: Any) -> dict[str, float]:
        named = given if isinstance(given, Mapping) else {self._metric: given}
        if isinstance(given, Mapping) and len(given) == 1 and not self._preset.train.metrics:
            named = {self._metric: next(iter(given.values()))}
        return {str(name): usercode.number(value, f"{_RULE}. '{name}' should be one") for name, value in named.items()}


def _seed(seed: int) -> None:
    """The global streams, so that a member does not depend on those before it."""
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
