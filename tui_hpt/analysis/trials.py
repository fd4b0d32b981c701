"""Trials, which importance is computed from and a branch inherits. Each method has its own way to count them."""

from dataclasses import dataclass, field

import numpy as np

from tui_hpt.analysis.lineage import ancestry
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.config.priors import Prior, choices
from tui_hpt.journal.events import Trial
from tui_hpt.journal.view import RunView

MOST = 10_000
"""PBT's intervals are thinned evenly to this many."""
ANCHORS = 16
OUTSIDE = "outside the priors"


@dataclass
class Study:
    trials: list[Trial]
    priors: dict[str, Prior]
    objective: str
    maximize: bool
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    """How many trials, by reason."""
    anchors: list[int] = field(default_factory=list)
    """The trials at which values are held; by default the best one."""
    budget: str = "budget"
    """What to call the trials' budget, where they have one."""

    def restrict(self, name: str, prior: Prior) -> None:
        """Use another prior, and leave out the trials that lie outside it."""
        kept = [at for at, one in enumerate(self.trials) if name not in one.params or prior.contains(one.params[name])]
        self.left_out[OUTSIDE] = self.left_out.get(OUTSIDE, 0) + len(self.trials) - len(kept)
        self.anchors = [kept.index(anchor) for anchor in self.anchors if anchor in kept]
        self.trials, self.priors[name] = [self.trials[at] for at in kept], prior


def _study(view: RunView, trials: list[Trial], definition: str, **left_out: int) -> Study:
    inherited = view.inherited
    notes = [definition] + [f"{len(inherited):,} of them are inherited"] * bool(inherited)
    return Study([*trials, *inherited], dict(view.preset.space.priors), view.metric, view.maximize, notes, left_out)


def _scores(view: RunView) -> np.ndarray:
    """The metric at each row; NaN where the member had diverged."""
    history = view.history
    scores = history[f"valid_{view.metric}"].copy()
    for name in {"train_loss", "valid_loss"} & {*history.names("")}:
        if np.isfinite(history[name]).any():
            scores[np.isnan(history[name])] = np.nan
    return scores


def members(view: RunView, *, last: bool = False) -> Study:
    """A trial for each member, with its best score or its `last`."""
    sound = [one for one in view.members.values() if not one.dropped and not one.diverged]
    at, scores = view.history["at"], _scores(view)
    furthest = max((at[one.row] for one in sound if one.row >= 0), default=0)
    whole = view.ended is not None and view.ended.reason in ("budget", "patience")
    done = [one for one in sound if one.row >= 0 and (whole or at[one.row] == furthest)]
    best = np.full(max(view.members, default=0) + 1, np.nan)
    (np.fmax if view.maximize else np.fmin).at(best, view.history["member"].astype(int), scores)
    trials = [Trial(view.params(one), float(scores[one.row] if last else best[one.id]), member=one.id) for one in done]
    definition = f"A trial is a member, with its {'last' if last else 'best'} {view.metric}"
    return _study(view, trials, definition, failed=len(view.members) - len(sound), unfinished=len(sound) - len(done))


def cells(view: RunView) -> Study:
    """A comparison's members, whose variant counts as a hyperparameter."""
    study, config = members(view, last=True), view.preset.method
    assert isinstance(config, CompareConfig)
    grid = config.cells(view.preset)
    own = len(study.trials) - len(view.inherited)
    for trial in study.trials[:own]:
        trial.params = trial.params | {"variant": grid[view.members[trial.member].group][0]}
    tried: dict[str, list[object]] = {}
    for variant, chosen, _ in grid:
        for name, value in ({"variant": variant} | chosen).items():
            tried.setdefault(name, [])
            tried[name] += [value] * (value not in tried[name])
    study.priors = {name: choices(values) for name, values in tried.items()}
    return study


def rungs(view: RunView) -> Study:
    """A trial for each member at each rung, with the budget as a column."""
    history, scores = view.history, _scores(view)
    places = {
        (int(member), int(at)): row
        for row, (member, at) in enumerate(zip(history["member"], history["at"], strict=True))
    }
    rows = [places.get((member, rung.at)) for rung in view.rungs for member in rung.members]
    trials = [
        Trial(
            view.configs[int(history["config"][row])],
            float(scores[row]),
            float(history["at"][row]),
            member=int(history["member"][row]),
        )
        for row in rows
        if row is not None and np.isfinite(scores[row])
    ]
    waiting = view.members.keys() - {member for rung in view.rungs for member in rung.members}
    definition = "A trial is a member at the end of a rung, and its budget counts as a hyperparameter"
    study = _study(view, trials, definition, failed=len(rows) - len(trials), unfinished=len(waiting))
    study.budget = f"budget ({view.unit}s)"
    return study


def intervals(view: RunView) -> Study:
    """A trial for each member in each interval of PBT: its gain, given the score that its weights had before."""
    history, scores = view.history, _scores(view)
    earlier = np.array(view.earlier_rows, int)
    gains = np.where(earlier >= 0, scores - scores[earlier], np.nan)
    rows = np.flatnonzero(np.isfinite(gains))
    failed = int(np.isnan(scores).sum())
    line = np.intersect1d(ancestry(view, view.best_row), rows) if view.best else rows[:0]
    line = line[np.unique(np.linspace(0, len(line) - 1, min(len(line), ANCHORS)).astype(int))]
    rows = np.union1d(rows[:: -(-len(rows) // MOST) or 1], line)
    trials = [
        Trial(
            view.configs[int(history["config"][row])],
            float(gains[row]),
            before=[float(scores[earlier[row]]), float(history["at"][row])],
            member=int(history["member"][row]),
        )
        for row in rows
    ]
    definition = (
        f"A trial is one member in one interval: its change in {view.metric}, given its score before and the "
        f"{view.unit}. Values are swept along the winner's line of ancestors"
    )
    study = _study(view, trials, definition, failed=failed)
    study.objective, study.anchors = f"change in {view.metric}", np.searchsorted(rows, line).tolist()
    return study
