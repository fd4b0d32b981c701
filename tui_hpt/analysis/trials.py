"""Trials, which importance is computed from and a branch inherits. Each method has its own way to count them."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tui_hpt.analysis.divergence import Values, exploded
from tui_hpt.analysis.failures import common_cause, failed_members
from tui_hpt.analysis.lineage import ancestry, schedule
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.config.priors import Prior, choices
from tui_hpt.config.space import Space, identity
from tui_hpt.journal.events import Params, Trial
from tui_hpt.journal.members import Member
from tui_hpt.journal.origin import changed_since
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
    own: list[Trial] = field(default_factory=list)
    """The trials that the run made itself."""
    ordinary: float = 1.0
    """An objective up to this size has not exploded."""
    diverged_outside: list[Params] = field(default_factory=list)
    """Values outside the priors at which a training is known to have diverged."""
    winning: list[Params] = field(default_factory=list)
    """The values that trained the run's winner, which a proposed prior must keep."""
    space: Space | None = None
    """The run's space, which knows each hyperparameter's own limits."""
    why_failed: str | None = None
    """What the failures have in common. They are not among the trials, since they have no score."""

    def restrict(self, name: str, prior: Prior) -> None:
        """Use another prior, and leave out the trials that lie outside it."""
        inside = [name not in one.params or prior.contains(one.params[name]) for one in self.trials]
        kept = np.flatnonzero(inside).tolist()
        self.diverged_outside += [
            one.params for one, stays in zip(self.trials, inside, strict=True) if one.diverged and not stays
        ]
        self.left_out[OUTSIDE] = self.left_out.get(OUTSIDE, 0) + len(self.trials) - len(kept)
        self.anchors = [kept.index(anchor) for anchor in self.anchors if anchor in kept]
        self.trials, self.priors[name] = [self.trials[at] for at in kept], prior


def _study(view: RunView, own: list[Trial], inherited: list[Trial], definition: str, left_out: Counter[str]) -> Study:
    notes = [definition]
    if inherited:
        notes.append(f"Inherited trials: {len(inherited):,}")
    space, origin = view.preset.space, view.created.origin
    study = Study([*own, *inherited], dict(space.priors), view.metric, view.maximize, notes, dict(left_out))
    study.own, study.space, study.ordinary = own, space, _ordinary(view)
    study.why_failed = common_cause(view)
    if origin and not changed_since(origin, view.started):
        study.diverged_outside = list(origin.diverged)
    return study


def _ordinary(view: RunView) -> float:
    guess = view.started.baseline.get(view.metric) if view.started and view.started.baseline else None
    return abs(guess) if guess and not view.maximize else 1.0


def scores_of(view: RunView) -> Values:
    """The metric at each row; NaN where the member had diverged."""
    history = view.history
    scores = history[f"valid_{view.metric}"].copy()
    for name in {"train_loss", "valid_loss"} & {*history.names("")}:
        if np.isfinite(history[name]).any():
            scores[np.isnan(history[name])] = np.nan
    return scores


def best_rows(view: RunView, rows: NDArray[np.intp]) -> dict[int, int]:
    """Each member's best among these rows, ranked as for the winner. The best member comes first."""
    costs = -scores_of(view) if view.maximize else scores_of(view)
    rows = rows[np.isfinite(costs[rows])]
    owners = view.history["member"].astype(np.intp)
    for values in (view.shortfalls, costs):  # Only rows that are their member's best need sorting.
        least = np.full(len(view.members), np.inf)
        np.fmin.at(least, owners[rows], values[rows])
        rows = rows[values[rows] == least[owners[rows]]]
    rows = rows[np.lexsort((view.history[view.tie_breaker][rows], costs[rows], view.shortfalls[rows]))]
    firsts = rows[np.sort(np.unique(view.history["member"][rows], return_index=True)[1])]
    return dict(zip(view.history["member"][firsts].astype(int).tolist(), firsts.tolist(), strict=True))


def trials_at(view: RunView, rows: Iterable[int]) -> list[Trial]:
    """What each of these rows of the history says. One without a score has diverged."""
    history, scores = view.history, scores_of(view)
    losses, configs, numbers = history[view.tie_breaker], history["config"], history["member"]
    trials = []
    for row in rows:
        trial = Trial(view.configs[int(configs[row])], 0.0, member=int(numbers[row]))
        if math.isnan(scores[row]):
            trial.diverged = True
        else:
            trial.objective = float(scores[row])
            trial.loss = None if math.isnan(losses[row]) else float(losses[row])
        trials.append(trial)
    return trials


def unrepeated(trials: Iterable[Trial]) -> list[Trial]:
    """The trials, less those of a comparison that repeat an earlier one's values under the same seeds."""
    seen, kept = set(), []
    for trial in trials:
        if trial.repeat:
            if (training := (identity(trial.params), trial.repeat, trial.length)) in seen:
                continue
            seen.add(training)
        kept.append(trial)
    return kept


def is_whole(view: RunView) -> bool:
    """Every member has had all the training that the preset gives it."""
    return _stopped_early(view) or (view.ended is not None and view.ended.reason == "budget")


def _stopped_early(view: RunView) -> bool:
    """The run ended where it would have ended under any larger budget."""
    return view.ended is not None and view.ended.reason in ("patience", "diverged")


def furthest(view: RunView) -> float:
    return float(view.history["at"].max(initial=0))


def as_long(view: RunView, trials: list[Trial]) -> list[Trial]:
    """Those that trained as long as this run's members have."""
    whole, length = is_whole(view), furthest(view)
    if not length:
        return [one for one in trials if one.length == trials[0].length]

    def fits(trial: Trial) -> bool:
        if trial.length is None:
            return whole
        return trial.length >= length if _stopped_early(view) else trial.length == length

    return list(filter(fits, trials))


def _diverged(view: RunView) -> set[int]:
    """The members whose last score is not finite or has exploded, however good an earlier one was."""
    scores = _unexploded(view)
    exploded_rows = np.isnan(scores) & np.isfinite(scores_of(view))
    scored = (one for one in view.members.values() if one.row >= 0)
    return {one.id for one in scored if one.diverged or exploded_rows[one.row]} - failed_members(view)


def _steered(view: RunView) -> NDArray[np.bool_]:
    """The rows of members whose values or weights had been changed by hand, so that no one set of values made them."""
    _, firsts, owners = np.unique(view.history["member"], return_index=True, return_inverse=True)
    return view.history["config"] != view.history["config"][firsts][owners]


def members(view: RunView, *, last: bool = False) -> Study:
    """A trial for each member, with its best score or its `last`."""
    own, left_out = member_trials(view, last=last)
    return _member_study(view, own, left_out, "last" if last else "best")


def member_trials(view: RunView, *, last: bool) -> tuple[list[Trial], Counter[str]]:
    """The run's own trials, and how many members made none, by reason."""
    at, length, whole = view.history["at"], furthest(view), is_whole(view)
    failed, diverged, steered, scores = failed_members(view), _diverged(view), _steered(view), scores_of(view)
    best = {} if last else best_rows(view, np.arange(len(scores)))

    def excuse(member: Member) -> str | None:
        if member.id in failed:
            return "failed"
        if member.row < 0:
            return "unfinished"
        if steered[member.row]:
            return "steered"
        if member.id in diverged:
            return None
        if member.done:
            return None
        if member.dropped:
            return "dropped"
        if not whole and at[member.row] < length:
            return "unfinished"
        return "without a score" if math.isnan(scores[member.row]) else None

    left_out: Counter[str] = Counter()
    counted = []
    for member in view.members.values():
        if reason := excuse(member):
            left_out[reason] += 1
        else:
            counted.append(member)
    trials = trials_at(view, [one.row if last or one.id in diverged else best[one.id] for one in counted])
    for trial in trials:
        trial.diverged = trial.member in diverged
        trial.length = None if _stopped_early(view) else length
        if isinstance(config := view.preset.method, CompareConfig):
            trial.repeat = f"{view.preset.seed}:{trial.member % config.seeds}"
    return trials, left_out


def _member_study(view: RunView, own: list[Trial], left_out: Counter[str], which: str) -> Study:
    fitting = as_long(view, view.inherited)
    inherited = unrepeated([*own, *fitting])[len(own) :]
    if count := len(view.inherited) - len(fitting):
        left_out["inherited but of another length"] = count
    if count := len(fitting) - len(inherited):
        left_out["inherited but trained again"] = count
    return _study(view, own, inherited, f"A trial is a member, with its {which} {view.metric}", left_out)


def cells(view: RunView) -> Study:
    """A comparison's members, whose variant counts as a hyperparameter."""
    config = view.preset.method
    assert isinstance(config, CompareConfig)
    grid = config.cells(view.preset)
    own, left_out = member_trials(view, last=config.take == "last")
    for trial in own:
        trial.params = trial.params | {"variant": grid[view.members[trial.member].group][0]}
    study = _member_study(view, own, left_out, config.take)
    # One variant may fix a value that the others choose, and so add to its choices.
    tried: dict[str, list[object]] = {name: [] for _, chosen, _ in grid for name in ("variant", *chosen)}
    for variant, _, params in grid:
        for name, value in (params | {"variant": variant}).items():
            if name in tried and value not in tried[name]:
                tried[name].append(value)
    study.priors = {name: choices(values) for name, values in tried.items()}
    return study


def rung_rows(view: RunView) -> list[int]:
    """The rows at which members were scored at the end of a rung."""
    history = view.history
    rows = np.flatnonzero(np.isin(history["at"], [rung.at for rung in view.rungs]) & np.isfinite(scores_of(view)))
    places = dict(zip(zip(history["member"][rows], history["at"][rows], strict=True), rows.tolist(), strict=True))
    wanted = [(member, rung.at) for rung in view.rungs for member in rung.members]
    return [places[place] for place in wanted if place in places]


def rungs(view: RunView) -> Study:
    """A trial for each member at each rung, with the budget as a column."""
    at, failed, steered = view.history["at"], failed_members(view), _steered(view)
    diverged = {view.members[number].row for number in _diverged(view)}
    every_row = list(dict.fromkeys([*rung_rows(view), *sorted(diverged)]))
    rows = [row for row in every_row if not steered[row]]
    trials = trials_at(view, rows)
    ends = sorted({rung.at for rung in view.rungs})
    for trial, row in zip(trials, rows, strict=True):
        trial.diverged = row in diverged
        # A member that diverged between two rungs counts at the one that it was heading for.
        trial.budget = float(next((end for end in ends if end >= at[row]), ends[-1] if ends else at[row]))
    left_out = Counter(failed=len(failed), steered=len(every_row) - len(rows))
    for number in view.members.keys() - failed - set(view.history["member"][every_row].astype(int).tolist()):
        left_out["dropped" if view.members[number].dropped else "unfinished"] += 1
    definition = "A trial is a member at the end of a rung, and its budget counts as a hyperparameter"
    study = _study(view, trials, view.inherited, definition, left_out)
    study.budget = f"budget ({view.unit}s)"
    return study


def search(view: RunView) -> Study:
    """A trial for each member at its 1st, 3rd, 9th… evaluation and at its last, with the budget as a column."""
    at, failed = view.history["at"], failed_members(view)
    first = float(at.min(initial=math.inf))
    rungs = [first * 3**power for power in range(26)]
    last_rows = [member.row for member in view.members.values() if member.row >= 0]
    rows = np.union1d(np.flatnonzero(np.isin(at, rungs)), np.array(last_rows, np.intp))
    rows = rows[~np.isin(view.history["member"][rows], list(failed))]
    diverged = {view.members[number].row for number in _diverged(view)}
    trials = trials_at(view, rows.tolist())
    for trial, row in zip(trials, rows.tolist(), strict=True):
        trial.diverged, trial.budget, trial.length = row in diverged, float(at[row]), float(at[row])
    inherited = [replace(one, budget=one.budget or one.length or furthest(view)) for one in view.inherited]
    left_out = Counter(failed=len(failed), unfinished=len(view.members) - len(last_rows))
    definition = "A trial is a member at one of its evaluations, and its budget counts as a hyperparameter"
    study = _study(view, trials, inherited, definition, left_out)
    study.budget = f"budget ({view.unit}s)"
    return study


def intervals(view: RunView) -> Study:
    """A trial for each member in each interval of PBT: its gain, given the score that its weights had before."""
    history, earlier = view.history, np.array(view.earlier_rows, int)
    scores = _unexploded(view)
    sound = np.isfinite(scores)
    failed = ~sound & np.isin(history["member"], list(failed_members(view)))
    # What follows a divergence says nothing about the values that it was trained with.
    rows = np.flatnonzero(np.where(earlier >= 0, sound[earlier], ~sound) & ~failed)
    line = np.intersect1d(ancestry(view, view.best_row), rows[sound[rows]]) if view.best else rows[:0]
    line = line[np.unique(np.linspace(0, len(line) - 1, min(len(line), ANCHORS)).astype(int))]
    rows = np.union1d(rows[:: -(-len(rows) // MOST) or 1], line)
    # A first interval has no score before it. If it diverged it borrows a second one's, which tells the forest nothing.
    seconds = np.flatnonzero((earlier >= 0) & (earlier[earlier] < 0) & sound[earlier])
    lenders = itertools.cycle(seconds.tolist())
    if not len(seconds):
        rows = rows[:0]
    trials = []
    for row in rows.tolist():
        place = row if earlier[row] >= 0 else next(lenders)
        before = float(scores[earlier[place]])
        trial = Trial(view.configs[int(history["config"][row])], 0.0, before=[before, float(history["at"][place])])
        trial.member, trial.diverged = int(history["member"][row]), not sound[row]
        if sound[row]:
            trial.objective = float(scores[row]) - before
        trials.append(trial)
    definition = (
        f"A trial is one member in one interval: its change in {view.metric}, given its score before and the "
        f"{view.unit}. Values are swept along the winner's line of ancestors"
    )
    study = _study(view, trials, view.inherited, definition, Counter(failed=int(failed.sum())))
    study.objective, study.anchors = f"change in {view.metric}", np.searchsorted(rows, line).tolist()
    study.ordinary = math.inf  # A change may be of any size beside the others. The scores have been looked at.
    if view.best:
        study.winning = [stretch.params for stretch in schedule(view, view.best_row)]
    return study


def _unexploded(view: RunView) -> Values:
    """The metric at each row; NaN where it had diverged or exploded. Early scores may well dwarf the late ones."""
    scores = scores_of(view)
    costs = -scores if view.maximize else scores.copy()
    firsts = np.flatnonzero(np.array(view.earlier_rows) < 0)
    costs[firsts[exploded(costs[firsts], _ordinary(view))]] = np.nan
    ordinary = np.fmax.reduce(np.abs(costs[firsts]), initial=_ordinary(view))
    scores[np.isnan(costs) | exploded(costs, float(ordinary))] = np.nan
    return scores
