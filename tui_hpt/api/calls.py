"""`tune`, `run` and `load`."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from tui_hpt.api import background, functions
from tui_hpt.api.results import Run
from tui_hpt.api.searching import Search, title_of
from tui_hpt.api.settings import Settings, assignments_for, plain_table, reference_to
from tui_hpt.config import library, loading
from tui_hpt.errors import InputError
from tui_hpt.journal import runs

Direction = Literal["min", "max"]


def tune(
    objective: Callable[[dict[str, Any]], Any] | str | Sequence[str],
    params: Mapping[str, Any] | None = None,
    *,
    metric: str | list[str] | None = None,
    direction: Direction | list[Direction] | None = None,
    trials: int | None = None,
    time: str | float | None = None,
    workers: int | None = None,
    settings: Settings | None = None,
    name: str | None = None,
    wait: bool = True,
    progress: bool = True,
) -> Run:
    """Search for the values that give the best score, and return the run.

    Args:
        objective: A function of a dict of values, which returns a number or a dict of numbers, or yields one after
            each epoch so that weak trials can be stopped. Or a command, as `hpt-tui tune` takes it.
        params: A prior such as `"loguniform(1e-5, 1)"`, or a constant, for each hyperparameter.
        metric: Which of several scores counts. A list searches for a Pareto front.
        direction: Whether a lower or a higher score is better, unless the metric's name says so.
        trials: How many settings to try: 50, unless `time` is given.
        time: How long the search may take, such as `"2h"`.
        workers: How many trials run at once.
        settings: Any other setting of a preset by its dotted key, such as `{"train.timeout": "30m"}`.
        name: Names the run. If there is one of that name, it is continued, up to the budget that is given now.
        wait: If false, return once the run has started. It goes on in the background.
        progress: Show progress on standard error while waiting.

    Raises:
        InputError: The arguments are at fault.
        Problem: The run has failed, as when every trial has.
    """
    origin, space = "tui_hpt.tune", plain_table(params or {}, "params")
    search = Search(metric, direction, trials, time, workers, assignments_for(settings, name))  # type: ignore[arg-type]
    if callable(objective):
        code = {"objective": reference_to(objective, "code.objective", name)}
        preset, title = search.preset({"code": code, "params": space}, origin), functions.name_of(objective)
    else:
        table = search.table_for(_words(objective))
        table["params"] |= space
        search.require_params(table)
        preset = search.preset(table, origin)
        title = title_of(preset)
    started = background.starter(progress).start(preset, origin, title, name)
    return Run(background.follow(started, wait=wait, progress=progress))


def run(
    preset: str | os.PathLike[str] | Mapping[str, Any],
    settings: Settings | None = None,
    *,
    name: str | None = None,
    wait: bool = True,
    progress: bool = True,
) -> Run:
    """Run a preset, given by its name, its path or as a dict of its tables, and return the run.

    Wherever a preset names code as `"file.py:name"`, a dict or `settings` may hold the function or class itself.
    The other arguments and the errors are those of `tune`.
    """
    if isinstance(preset, Mapping):
        origin, title = "tui_hpt.run", "python"
        table = plain_table(preset, "preset", without_code=True)
        code = {key: value for key, value in loading.flatten(preset) if callable(value)}
        loaded = loading.build(table, origin, assignments_for(code | dict(settings or {}), name), Path.cwd())
    else:
        entry = library.find(os.fspath(preset))
        origin, title = str(entry.path), entry.name
        loaded = loading.load(entry.path, assignments_for(settings, name))
    started = background.starter(progress).start(loaded, origin, title, name)
    return Run(background.follow(started, wait=wait, progress=progress))


def load(reference: str | os.PathLike[str] = "latest") -> Run:
    """A live or ended run, by its id, its name, its folder or `"latest"`."""
    return Run(runs.find(os.fspath(reference)))


def _words(command: str | Sequence[str]) -> list[str]:
    try:
        words = shlex.split(command) if isinstance(command, str) else list(map(os.fspath, command))
    except (ValueError, TypeError) as error:
        raise InputError(f"The objective should be a function or a command: {error}") from None
    if not words:
        raise InputError("The objective should be a function or a command, and is empty")
    return words
