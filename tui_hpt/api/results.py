"""A run as Python sees it."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tui_hpt.api import background
from tui_hpt.api.settings import Settings, assignments_for
from tui_hpt.errors import InputError, Problem, suggest
from tui_hpt.journal import commands, runs
from tui_hpt.journal.ending import ending
from tui_hpt.journal.lock import is_live
from tui_hpt.outputs.listing import listed
from tui_hpt.views import winner

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Best:
    """The winner, which is a member at a step."""

    member: int
    step: int
    params: dict[str, Any]
    """As your code got them."""
    score: float
    """Of the metric that the run is ranked by."""
    valid: dict[str, float | None]
    test: dict[str, float | None] | None
    command: str | None
    """That trains it again, if the run tuned a command."""


class Run:
    """A live or ended run. It holds nothing itself, so each call tells how the run stands then."""

    def __init__(self, stored: runs.Run) -> None:
        self._stored = stored

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.status}>"

    @property
    def id(self) -> str:
        return self._stored.id

    @property
    def folder(self) -> Path:
        return self._stored.folder

    @property
    def status(self) -> str:
        """One of running, paused, finished, stopped, interrupted and failed."""
        return str(listed(self._stored)["status"])

    @property
    def best(self) -> Best:
        """The winner so far. Raises `Problem` if there is none."""
        view = self._stored.read().view
        if not (best := winner.best(view)):
            raise Problem(f"Run {self.id} has no winner. {ending(view) or 'No member has been scored yet'}")
        params, score = view.preset.for_code(view.best_params), float(view.history["score"][view.best_row])
        test = view.ended.test if view.ended else None
        return Best(best.member, best.step, params, score, best.valid, test, winner.command(view, best.member))

    def summary(self) -> dict[str, Any]:
        """What `hpt-tui show --json` prints."""
        from tui_hpt.views.summary import summarize

        live = is_live(self._stored)
        return summarize(self._stored, self._stored.read().view, live=live)

    def trials(self) -> DataFrame:
        """A row for each member, with the columns of `hpt-tui export RUN trials`."""
        from tui_hpt.outputs import records

        return _frame(*records.trials(self._stored.read().view))

    def history(self) -> DataFrame:
        """A row for each member at each evaluation, with the columns of `hpt-tui export RUN history`."""
        from tui_hpt.outputs import records

        return _frame(*records.history(self._stored.read().view))

    def importance(self) -> dict[str, Any]:
        """Which hyperparameters mattered, as `hpt-tui importance --json` prints it."""
        from tui_hpt.analysis.importance import Importance
        from tui_hpt.views import importance

        return importance.as_json(Importance(importance.study_of(self._stored.read().view)))

    def export(self, product: str, path: str | os.PathLike[str]) -> None:
        """Write one of the products of `hpt-tui export`, such as `"model"` or `"report"`."""
        from tui_hpt.outputs import exports

        if product not in exports.PRODUCTS:
            raise InputError(f"There is no product '{product}'. {suggest(product, exports.PRODUCTS)}")
        exports.export(self._stored, product, Path(path))

    def wait(self) -> Self:
        """Return once the run has ended, in whatever way."""
        while is_live(self._stored):
            time.sleep(0.1)
        return self

    def stop(self, *, force: bool = False) -> Self:
        """Stop at a checkpoint, and return once it has. `force` kills the workers."""
        if is_live(self._stored):
            commands.send(self._stored, "force-stop" if force else "stop")
        return self.wait()

    def resume(
        self, settings: Settings | None = None, *, force: bool = False, wait: bool = True, progress: bool = True
    ) -> Self:
        """Go on from the last checkpoint, or extend it as in `{"method.trials": 100}`.

        `force` takes the code and the data files as they are now.
        """
        started = background.starter(progress).resume(self._stored, assignments_for(settings), force=force)
        background.follow(started, wait=wait, progress=progress)
        return self

    def branch(self, settings: Settings, *, wait: bool = True, progress: bool = True) -> Run:
        """A new run with other priors, such as `{"params.lr": "loguniform(1e-3, 0.1)"}`, that inherits these trials."""
        job = background.starter(progress).branch(self._stored, assignments_for(settings))
        return Run(background.follow(job, wait=wait, progress=progress))

    def confirm(self, top: int = 3, seeds: int = 5, *, wait: bool = True, progress: bool = True) -> Run:
        """A new run that trains the best few again under fresh seeds."""
        job = background.starter(progress).confirm(self._stored, top, seeds)
        return Run(background.follow(job, wait=wait, progress=progress))


def _frame(names: list[str], rows: Any) -> DataFrame:
    from pandas import DataFrame

    return DataFrame(list(rows), columns=names)
