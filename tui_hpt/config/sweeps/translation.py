"""A whole sweep file as the table of a preset. Nothing is run."""

import math
from pathlib import Path
from typing import Any

from tui_hpt.config.base import MAX_MEMBERS, UNTIL_IT_ENDS, Refusal
from tui_hpt.config.space import Space
from tui_hpt.config.sweeps.command import code_of
from tui_hpt.config.sweeps.keys import Keys
from tui_hpt.config.sweeps.parameters import params_of
from tui_hpt.config.sweeps.reading import read_yaml
from tui_hpt.errors import InputError

_HONOURED = (
    "program",
    "command",
    "method",
    "metric",
    "parameters",
    "early_terminate",
    "run_cap",
    "name",
    "description",
)
_FOR_THE_SERVICE = ("entity", "project", "controller", "apiVersion", "kind")
"""They say where W&B files and steers a sweep, which changes nothing of what is run."""
_LAUNCH = "belongs to W&B Launch, which needs W&B's servers. Name the script under program"
_REFUSED = {
    "job": _LAUNCH,
    "image_uri": _LAUNCH,
    "scheduler": "cannot be honoured: no scheduler of your own is run. Use the method grid, random or bayes",
    "metrics": "goes with a scheduler, which is not run. Give one metric, or a list as train.metric with --set",
}
_MOST_RUNGS = 100


def table_of(text: str, path: Path) -> dict[str, Any]:
    """Raises a `Refusal` that names the sweep file's own key."""
    document = read_yaml(text, str(path))
    if not isinstance(document, dict) or not document.keys() & {"method", "parameters"}:
        raise InputError(f"{path}: is no W&B sweep file, which has a method and parameters. Other presets are TOML")
    sweep = Keys(document)
    if refused := [key for key in _REFUSED if key in sweep]:
        raise Refusal(refused[0], _REFUSED[refused[0]])
    sweep.allow([*_HONOURED, *_FOR_THE_SERVICE])
    method = sweep.choice("method", ["grid", "random", "bayes"])
    params = params_of(sweep.inner("parameters"), is_grid=method == "grid")
    return {
        "description": " ".join(str(document.get("description") or document.get("name") or "").split()),
        "code": code_of(sweep, path.absolute().parent),
        "params": params,
        "train": _train(sweep.inner("metric")) if "metric" in sweep else {},
        "method": _method(sweep, method, Space(params, "command", "parameters")),
    }


def _train(metric: Keys) -> dict[str, Any]:
    metric.allow(["name", "goal", "target", "impute", "impute_while_running"])
    if metric.table.get("impute") not in (None, "worst"):
        raise metric.refusal("impute", "can only be worst, which is how a member that fails counts")
    if metric.table.get("impute_while_running") not in (None, False, "false"):
        raise metric.refusal("impute_while_running", "cannot be chosen: running members count with their best so far")
    goal = metric.choice("goal", ["minimize", "maximize"], "minimize")
    return {"metric": metric.text("name"), "direction": "min" if goal == "minimize" else "max"}


def _method(sweep: Keys, method: str, space: Space) -> dict[str, Any]:
    cap = sweep.whole("run_cap", above=0) if "run_cap" in sweep else math.inf
    if not space.priors:  # W&B repeats the one configuration.
        return {"name": "random", "population": 1 if method == "grid" or cap == math.inf else cap}
    trials = min(cap, math.prod(prior.size for prior in space.priors.values()))
    if trials > MAX_MEMBERS and (method == "grid" or "run_cap" in sweep):
        raise Refusal("run_cap", f"should be set to {MAX_MEMBERS:,} or less, the most members that a run can have")
    table: dict[str, Any] = {
        "name": "search",
        "trials": min(trials, MAX_MEMBERS),
        "sampler": "auto" if method == "bayes" else "random",
        "rungs": [],
    }
    if "metric" in sweep and "target" in (metric := sweep.inner("metric")):
        table["target"] = metric.number("target")
    if "early_terminate" in sweep:
        table |= _hyperband(sweep.inner("early_terminate"))
    return table


def _hyperband(keys: Keys) -> dict[str, Any]:
    """W&B's bands: down from `max_iter` if that is given, and otherwise up from `min_iter`."""
    keys.allow(["type", "min_iter", "max_iter", "s", "eta", "strict"])
    keys.choice("type", ["hyperband"])
    if keys.table.get("strict") not in (None, False):
        raise keys.refusal("strict", "can only be false: at a band, a member counts with its best score so far")
    eta = keys.number("eta", 3, above=1)
    if "max_iter" in keys and ("s" in keys or "min_iter" not in keys):
        band, bands = keys.number("max_iter", above=0), []
        for _ in range(min(keys.whole("s", above=0), _MOST_RUNGS)):
            bands.append(band := band / eta)
    else:
        band, bands = keys.whole("min_iter", above=0), []
        for _ in range(_MOST_RUNGS):
            bands.append(band)
            band = min(band * eta, UNTIL_IT_ENDS)
    if not (rungs := sorted({int(band) for band in bands if 1 <= band < UNTIL_IT_ENDS})):
        raise Refusal(keys.where, "gives no band at which to stop members. max_iter should be at least eta")
    return {"rungs": rungs, "eta": eta}
