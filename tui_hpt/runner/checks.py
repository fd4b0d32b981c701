"""Mistakes in a preset or in the user's code that show only once the first members have trained."""

import math
import re
from pathlib import Path

from tui_hpt.engine.messages import Reads
from tui_hpt.errors import NO_METRIC, InputError, Problem, suggest
from tui_hpt.journal import events as ev
from tui_hpt.journal.view import RunView
from tui_hpt.work import Score

FAILURES_ALIKE = 5
"""If so many fail in one way before any member has a score, the others would too."""
ENOUGH_MEMBERS = 16
"""Once the code has met so many members, or all, a name that none has read is taken to be a mistake."""
_NO_LOSS = "The range test needs a loss: return the mean loss from the trainer's train()"


class EarlyChecks:
    def __init__(self, view: RunView, headcount: int) -> None:
        """`headcount` is the most members that the run will have."""
        self._view, self._headcount = view, headcount
        self._needed = list(dict.fromkeys([view.metric, *view.preset.train.named_scores]))
        self._errors: list[str] | None = None if len(view.members.failed_rows) < len(view.history) else []
        """Those of the first members, until one has a score."""
        self._met: set[int] | None = set()
        self._reads = Reads()
        self._gone = [name for name in view.preset.files() if len(view.history) and not Path(name).exists()]
        """Files that a resumed run has only its copy of, until it has shown that it can train without them."""

    def before_journalling(self, error: str | None) -> None:
        """Raise for an error that may only mean that the project has moved, which must fail no member for good."""
        if error and self._gone:
            raise InputError(
                f"{self._gone[0]} is gone, and the run's own copy of the code fails here. Nothing is lost: resume from "
                f"the folder that the project has moved to.\n{error}"
            )
        self._gone = []

    def missing_score(self, score: Score) -> str | None:
        """The error of a member that lacks the score that it is ranked by."""
        if not self._view.preset.method.ranks:
            return None if "loss" in score.train else _NO_LOSS
        for metric in self._needed:
            if metric not in score.valid and math.isfinite(score.valid.get("loss", 0)):
                key = "require" if metric not in [one.metric for one in self._view.objectives] else "metric"
                return f"train.{key}: {NO_METRIC} '{metric}'. {suggest(metric, score.valid)}".strip()
        return None

    def after_scores(self, scores: ev.Scores) -> None:
        """Raise if the first members have all failed alike."""
        if len(scores.errors) < len(scores.members):
            self._errors = None
        elif self._errors is not None:
            self._errors += scores.errors.values()
            self._check_failures(self._errors)

    def after_reads(self, members: list[int], reads: Reads) -> None:
        """Raise if enough members have shown that a name is never read."""
        if self._met is None:
            return
        self._met.update(members)
        self._reads.known |= reads.known
        self._reads.when_built |= reads.when_built
        self._reads.when_trained |= reads.when_trained
        never_met = sum(one.dropped is not None and one.id not in self._met for one in self._view.members.values())
        if len(self._met) >= min(ENOUGH_MEMBERS, self._headcount - never_met):
            met, self._met = self._met, None
            self._check_reads(met)

    def _check_failures(self, errors: list[str]) -> None:
        count = self._headcount
        kinds = {re.sub(r"[\d.]+(e[-+]?\d+)?", "", error.rpartition("\n")[2]) for error in errors}
        lacks_score = errors[0] == _NO_LOSS or re.match(rf"train\.\w+: {NO_METRIC}", errors[0])
        enough = 1 if lacks_score and self._view.preset.is_script else min(FAILURES_ALIKE, count)
        if len(errors) < enough or len(kinds) > 1:
            return
        if lacks_score:
            raise InputError(errors[0])
        if len(errors) < count:
            raise Problem(f"The first {len(errors)} members failed alike, so the run was ended:\n{errors[0]}")

    def _check_reads(self, met: set[int]) -> None:
        preset, reads = self._view.preset, self._reads
        names = preset.varied
        if preset.kind == "model":  # A trainer may read a constant much later, such as in its test.
            names = [name for space in preset.method.spaces(preset) for name in space.names]
        active = {name for member in self._view.members.values() if member.id in met for name in member.params}
        names = [name for name in names if name in active or name not in preset.activity.texts]
        if unread := [name for name in names if name not in reads.known]:
            raise InputError(f"params.{min(unread)}: code.{preset.kind} never reads it, so it could make no difference")
        if preset.method.retunes and (deaf := reads.when_built & preset.mutable - reads.when_trained):
            raise InputError(
                f"code.mutable: train() never reads '{min(deaf)}' from its params, so new values would be reported "
                "and never used. Apply it on each call"
            )
