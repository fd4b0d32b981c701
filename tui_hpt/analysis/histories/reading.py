"""A history's rows become trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.analysis.histories import Said, roles, values
from tui_hpt.analysis.trials import Study
from tui_hpt.config.goals import usual_direction
from tui_hpt.config.priors import Prior
from tui_hpt.errors import InputError, suggest
from tui_hpt.journal.events import Trial
from tui_hpt.tables import cells
from tui_hpt.tables.column import Column
from tui_hpt.tables.options import UNSET, Options
from tui_hpt.tables.table import TableFile, open_table
from tui_hpt.text import counted

_FINISHED = {
    "complete",
    "completed",
    "finished",
    "terminated",
    "ok",
    "success",
    "successful",
    "succeeded",
    "done",
    "ended",
}
_UNFINISHED = {"fail", "failed", "error", "crashed", "killed", "pruned", "running", "waiting", "cut", "diverged"}
_TRIAL = re.compile(r"(?i)((trial|run)[_ ]?)?(id|name|number)|trial|run|member")
_SURELY_TRIAL = re.compile(r"(?i)(trial|run)([_ ]?(id|number))?|member")
_STEP = re.compile(r"(?i)(.*[/.])?(_?step|epoch|global_step|training_iteration|iter|iteration|round)")


def read(path: Path, said: Said, maximize: bool | None, priors: Mapping[str, Prior], options: Options = UNSET) -> Study:
    with open_table(path, options, [said.metric] if said.metric else []) as table:
        notes = list(table.notes)
        with_priors = [name for name in table.names if name in priors or roles.stem(name) in priors]
        said = replace(said, params=[*said.params, *with_priors])
        scores, unreadable = _scores(table, roles.objective(table, said))
        if maximize is None:
            maximize = _direction(scores.name)
            aim = "maximised" if maximize else "minimised"
            notes.append(f"Assumed from its name that {scores.name} is to be {aim}")
        names = roles.hyperparameters(table, scores, said)
        if others := [name for name in table.names if name not in names and name != scores.name]:
            more = ", …" if len(others) > 20 else ""
            notes.append(f"Not taken for hyperparameters, unless --param says so: {', '.join(others[:20])}{more}")
        columns: dict[str, list[Any]] = {}
        for source, name in names.items():
            columns |= values.elements(name, values.read(table, source), priors)
        left_out, usable = _finished(table, scores.values, unreadable)
        trials = _trials(table, np.flatnonzero(usable), columns)
    if len(trials) < usable.sum():
        each = "and each counts with its first values and its best score"
        notes.append(f"{usable.sum():,} rows are of {counted(len(trials), 'trial')}, {each}")
    best = np.max if maximize else np.min
    study = Study(
        [Trial({}, float(best(scores.values[rows]))) for rows in trials], {}, scores.name, maximize, notes, left_out
    )
    _add_values(study, {name: [column[rows[0]] for rows in trials] for name, column in columns.items()}, priors)
    return study


def _scores(table: TableFile, name: str) -> tuple[Column, NDArray[np.bool_]]:
    """The objective, and the rows in which it is neither a number nor a gap."""
    column = table.column(name)
    texts, _, places = table.spellings(name)
    if column.kind == "number":
        return column, np.zeros(table.rows, bool)
    point = table.loaded.decimal or "."
    found = [cells.number(text, point) for text in texts]
    units = Counter(one[1] for one in found if one)
    unit = max(units, key=units.__getitem__, default="")
    numbers = np.array([one[0] if one and one[1] == unit else np.nan for one in found])[places]
    numbers[~np.isfinite(numbers)] = np.nan
    unreadable = np.isnan(numbers) & ~np.array([cells.is_no_number(text) for text in texts])[places]
    odd = [texts[at] for at in np.unique(places[unreadable])]
    # A few cells may hold what a failed trial said. Many numbers in another form are not to be dropped.
    if sum(map(cells.looks_like_a_number, odd)) > 1:
        column.require_sound()
    if 2 * unreadable.sum() >= np.isfinite(numbers).sum():
        raise InputError(f"--metric: the column '{name}' does not hold numbers")
    return Column(name, "number", numbers), unreadable


def _direction(metric: str) -> bool:
    if metric.startswith(roles.SCIKIT_LEARN):
        return True
    higher = usual_direction(metric)
    if higher is None or re.search(r"neg|minus|^-|1 ?-", metric.lower()):
        raise InputError(f"Is a higher or a lower '{metric}' better? Say so with --maximize or --minimize")
    return higher


def _finished(
    table: TableFile, scores: NDArray[np.float64], unreadable: NDArray[np.bool_]
) -> tuple[dict[str, int], NDArray[np.bool_]]:
    """How many rows are left out, by reason, and those that stay."""
    usable, left_out = np.ones(table.rows, bool), dict[str, int]()

    def leave_out(reason: str, rows: NDArray[np.bool_]) -> None:
        left_out[reason] = left_out.get(reason, 0) + int((usable & rows).sum())
        usable[rows] = False

    for name in (name for name in table.names if name.lower() in ("state", "status")):
        column = table.column(name, "label")
        words = [label.lower().rpartition(".")[2] for label in column.labels]
        knows_finished = not _FINISHED.isdisjoint(words)
        for at, word in enumerate(words):
            if word in _UNFINISHED or (knows_finished and word not in _FINISHED):
                leave_out(word, column.values == at)
    if unreadable.any():
        leave_out("with a score that is no number", unreadable)
    leave_out("without a score", np.isnan(scores))
    return left_out, usable


def _trials(table: TableFile, rows: NDArray[np.intp], columns: Mapping[str, list[Any]]) -> list[list[int]]:
    """The rows of each trial.

    Where steps are counted, a trial's id alone says which those are. Otherwise they also have the same values.
    """
    counts_steps = any(_STEP.fullmatch(name) and name not in columns for name in table.names)
    keys: list[Any] = [table.spellings(name).places for name in table.names if _SURELY_TRIAL.fullmatch(name)]
    if not (keys and counts_steps):
        keys = [table.spellings(name).places for name in table.names if _TRIAL.fullmatch(name)]
        if not keys and not counts_steps:
            return [[row] for row in rows.tolist()]
        keys += columns.values()
    trials = defaultdict(list)
    for row in rows.tolist():
        trials[tuple(key[row] for key in keys)].append(row)
    return list(trials.values())


def _add_values(study: Study, columns: dict[str, list[Any]], priors: Mapping[str, Prior]) -> None:
    """Give the study's trials their values, and each hyperparameter the user's prior or one that fits."""
    if unknown := priors.keys() - {part for label in columns for part in (label, roles.stem(label))}:
        raise InputError(f"--prior: the table has no hyperparameter '{min(unknown)}'. {suggest(min(unknown), columns)}")
    given = {name: prior.element for name in columns if (prior := priors.get(name) or priors.get(roles.stem(name)))}
    for name, column in columns.items():
        if name in given:
            counts_none = None in given[name].options
        elif switch := None in column and values.switch_of(name, columns):
            counts_none = False
            study.notes.append(f"{name} is blank for some values of {switch}, and counts as unused there")
        elif None in column and values.are_gaps(column):
            counts_none = False
            study.notes.append(f"{name} is unknown for {counted(column.count(None), 'trial')}")
        else:
            counts_none = True
        for trial, value in zip(study.trials, column, strict=True):
            if value is not None or counts_none:
                trial.params[name] = values.as_option(value, given[name]) if name in given else value
    for name, prior in given.items():
        study.restrict(name, prior)
    for name in (name for name in columns if name not in given):
        if assumed := values.assume_prior([trial.params[name] for trial in study.trials if name in trial.params]):
            study.priors[name] = assumed
            described = str(assumed)
            study.notes.append(f"Assumed {name} = {described if len(described) < 200 else described[:200] + '…'}")
    # The order of the columns must not change the forests.
    study.priors = dict(sorted(study.priors.items(), key=lambda pair: pair[0].casefold()))
