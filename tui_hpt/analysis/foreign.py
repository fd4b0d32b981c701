"""Other tools' histories as they export them: Optuna's, Ray Tune's, and plain tables such as W&B's."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tui_hpt.analysis.trials import Study
from tui_hpt.config.goals import HIGHER_IS_BETTER, LOWER_IS_BETTER, is_named_like
from tui_hpt.config.priors import Prior, choices
from tui_hpt.errors import InputError, suggest
from tui_hpt.journal.events import Trial
from tui_hpt.tables.table import Column, Table, open_table

_PREFIXES = ("params_", "config/", "param_", "params.", "config.", "config_")
_BOOKKEEPING = re.compile(
    r"_.*|(user|system)_attrs_.*|datetime_.*|.*_(time|at)|time.*|column \d+|unnamed.*|(.*[_ ])?(id|uuid)|trial.*"
    r"|rank_.*|number|index|name|run|member|state|status|notes|user|tags|group|job type|created|updated|end time"
    r"|runtime|duration|sweep|hostname|node_ip|pid|date|done|logdir|description|commit|github|gpu.*"
    r"|experiment.*|checkpoint.*|training_iteration|iterations_since_restore|(.*/)?(epoch|step|global_step)"
)
_NEUTRAL = r"objective|values?(_.*)?|score|metric|result"
_FINISHED = {"complete", "completed", "finished", "terminated", "ok", "success", "succeeded", "done"}
_FEW = 8


def read(path: Path, metric: str | None, maximize: bool | None, priors: Mapping[str, Prior]) -> Study:
    with open_table(path) as table:
        notes: list[str] = []
        names = _hyperparameters(table, metric and table.find(metric, "--metric"), priors)
        metric = table.find(metric, "--metric") if metric else _sole_metric(table, names)
        if maximize is None:
            maximize = _direction(metric)
            notes.append(f"Assumed from its name that {metric} is to be {'maximised' if maximize else 'minimised'}")
        objective = table.column(metric)
        objective.require_sound()
        if objective.kind != "number":
            raise InputError(f"--metric: the column '{metric}' does not hold numbers")
        left_out, usable = _finished(table, objective.values)
        columns = {name: _cells(table.column(source)) for source, name in names.items()}
        if others := [name for name in table.names if name not in names and name != metric]:
            notes.append(f"Not taken for hyperparameters: {', '.join(others[:20])}{', …' * (len(others) > 20)}")
    columns = dict(pair for name, values in columns.items() for pair in _elements(name, values, priors))
    for name in priors.keys() - {part for label in columns for part in (label, _stem(label))}:
        raise InputError(f"--prior: the table has no hyperparameter '{name}'. {suggest(name, columns)}")

    given = {label: prior.element for label in columns if (prior := priors.get(label) or priors.get(_stem(label)))}
    for label, prior in given.items():
        columns[label] = [_as_option(value, prior) for value in columns[label]]
    trials = [
        Trial({label: values[row] for label, values in columns.items() if values[row] is not None}, score)
        for row, score in enumerate(objective.values.tolist())
        if usable[row]
    ]
    study = Study(trials, {}, metric, maximize, notes, left_out)
    for label, prior in given.items():
        study.restrict(label, prior)
    for label in [label for label in columns if label not in given]:
        if assumed := _assume([trial.params[label] for trial in study.trials if label in trial.params]):
            study.priors[label] = assumed
            notes.append(f"Assumed {label} = {assumed}")
    study.priors = dict(sorted(study.priors.items()))  # The order of the columns must not change the forests.
    return study


def _stem(label: str) -> str:
    return label.partition("[")[0]


def _is_metric(table: Table, name: str) -> bool:
    words = f"{LOWER_IS_BETTER}|{HIGHER_IS_BETTER}|{_NEUTRAL}"
    return is_named_like(words, name) and table.column(name).kind == "number"


def _hyperparameters(table: Table, metric: str | None, priors: Mapping[str, Prior]) -> dict[str, str]:
    """Each hyperparameter's column, and its name without the tool's prefix."""
    for prefix in _PREFIXES:
        if marked := [name for name in table.names if name.lower().startswith(prefix) and name != metric]:
            return {name: name[len(prefix) :] for name in marked}

    def is_setting(name: str) -> bool:
        # A column that is called `precision` and holds 16 and 32 is a setting; one of fractions is a score.
        if _BOOKKEEPING.fullmatch(name.lower()) or (column := table.column(name)).kind == "date":
            return False
        if column.kind == "label":
            return len(column.labels) < max(_FEW, table.rows * 0.9)
        return not _is_metric(table, name) or (name.lower() == "precision" and float(np.nanmin(column.values)) > 1)

    return {name: name for name in table.names if name != metric and (_stem(name) in priors or is_setting(name))}


def _sole_metric(table: Table, hyperparameters: Mapping[str, str]) -> str:
    rest = [name for name in table.names if name not in hyperparameters and not _BOOKKEEPING.fullmatch(name.lower())]
    if len(numeric := [name for name in rest if table.column(name).kind == "number"]) == 1:
        return numeric[0]
    raise InputError(f"Which column is the objective? Name it with --metric. {suggest('', numeric or table.names)}")


def _direction(metric: str) -> bool:
    lower, higher = is_named_like(LOWER_IS_BETTER, metric), is_named_like(HIGHER_IS_BETTER, metric)
    if lower == higher or re.search(r"neg|minus|^-|1 ?-", metric.lower()):
        raise InputError(f"Is a higher or a lower '{metric}' better? Say so with --maximize or --minimize")
    return higher


def _finished(table: Table, objective: np.ndarray) -> tuple[dict[str, int], np.ndarray]:
    finished, left_out = np.ones(table.rows, bool), {}
    for name in (name for name in table.names if name.lower() in ("state", "status")):
        column = table.column(name, as_labels=True)
        words = [label.lower().rpartition(".")[2] for label in column.labels]
        for at, word in enumerate(words if _FINISHED & {*words} or {"fail", "failed", "running"} & {*words} else ()):
            if word not in _FINISHED:
                left_out[word] = int((finished & (column.values == at)).sum())
                finished &= column.values != at
    left_out["without a score"] = int((finished & np.isnan(objective)).sum())
    return left_out, finished & ~np.isnan(objective)


def _cells(column: Column) -> list[Any]:
    values = [None if math.isnan(value) else value for value in column.values.tolist()]
    if column.kind == "label":  # A tool's own export may mix numbers with a word such as "auto".
        return [None if value is None else column.labels[int(value)] for value in values]
    return [int(value) if value is not None and value.is_integer() and abs(value) < 1e15 else value for value in values]


def _elements(name: str, values: list[Any], priors: Mapping[str, Prior]) -> list[tuple[str, list[Any]]]:
    """Cells that are all lists of numbers of one length become a column for each element."""
    try:
        lists = np.array([json.loads(value) for value in values], float)
    except (ValueError, TypeError, RecursionError):
        return [(name, values)]
    if lists.ndim < 2 or (name in priors and priors[name].options and not priors[name].shape):
        return [(name, values)]
    return [
        (f"{name}[{','.join(map(str, at))}]", lists[(slice(None), *at)].tolist()) for at in np.ndindex(lists.shape[1:])
    ]


def _as_option(value: Any, prior: Prior) -> Any:
    """A cell as the option that it spells, such as `True` or `[64, 64]`."""
    if not isinstance(value, str):
        return value
    return next(
        (one for one in prior.options if str(one).lower().replace(" ", "") == value.lower().replace(" ", "")), value
    )


def _assume(values: list[Any]) -> Prior | None:
    distinct = sorted(set(values))
    if len(distinct) < 2:
        return None
    if isinstance(distinct[0], str) or (len(distinct) <= _FEW and len(values) >= 2 * len(distinct)):
        return choices(distinct)
    low, high, middle = distinct[0], distinct[-1], float(np.median(distinct))
    # The scale on which the middle value lies nearer the middle.
    log = (
        low > 0
        and high >= 10 * low
        and abs(math.log(middle / low, high / low) - 0.5) < abs((middle - low) / (high - low) - 0.5)
    )
    return Prior("loguniform" if log else "uniform", low, high, discrete=all(isinstance(one, int) for one in distinct))
