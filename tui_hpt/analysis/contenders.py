"""The results that a run hands to its branches, and whether one of them beats a branch's own winner."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from tui_hpt.analysis import comparison, trials
from tui_hpt.analysis.lineage import schedule
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.config.methods.halving import HalvingConfig
from tui_hpt.config.methods.hyperband import HyperbandConfig
from tui_hpt.config.preset import Preset
from tui_hpt.config.space import identity
from tui_hpt.journal.events import Params, Trial
from tui_hpt.journal.origin import changed_since
from tui_hpt.journal.view import RunView

_SCHEDULES = 4
"""How many of a run's schedules it hands on. Each may be hundreds of stretches long."""


def has_rungs(preset: Preset) -> bool:
    return isinstance(preset.method, HalvingConfig | HyperbandConfig)


def offered(view: RunView, run: str, is_allowed: Callable[[Params], bool], limit: float) -> list[Trial]:
    """The run's own results that were reached by `limit` on its clock, and with allowed values all the way."""
    if isinstance(view.preset.method, CompareConfig):
        winner, seeds = comparison.winner(view), _seeds(view)
        at = view.latest("at")
        return [
            replace(one, run=run, won=one.member == winner, at=float(at[one.member]))
            for one in seeds
            if is_allowed(one.params)
        ]
    history = view.history
    at, lengths = history["at"], view.latest("at")
    usable = _allowed_all_the_way(view, is_allowed) & (at <= limit) & (view.shortfalls == 0)
    at_rungs = []
    if has_rungs(view.preset):
        at_rungs = [row for row in trials.rung_rows(view) if usable[row]]
        usable &= at >= _last_rungs(view)[history["member"].astype(int)]
    best = trials.best_rows(view, np.flatnonzero(usable))
    if view.best and usable[view.best_row]:
        best[view.best.member] = view.best_row
    rows = list(dict.fromkeys([*best.values(), *at_rungs]))
    found, schedules = [], 0
    for row, trial in zip(rows, trials.trials_at(view, rows), strict=True):
        trial.run, trial.won, trial.at = run, row == view.best_row, float(at[row])
        trial.length = float(lengths[trial.member]) if best.get(trial.member) == row else trial.at
        stretches = schedule(view, row)
        if any(stretch.params != trial.params for stretch in stretches):
            schedules += 1
            if schedules > _SCHEDULES and not trial.won:
                continue
            trial.schedule = [(stretch.start, stretch.params) for stretch in stretches]
        found.append(trial)
    return found


def _seeds(view: RunView) -> list[Trial]:
    """A comparison's own trials."""
    assert isinstance(view.preset.method, CompareConfig)
    return trials.member_trials(view, last=view.preset.method.take == "last")[0]


def _allowed_all_the_way(view: RunView, is_allowed: Callable[[Params], bool]) -> np.ndarray:
    verdicts = [is_allowed(params) for params in view.configs]
    allowed: list[bool] = []
    for config, earlier in zip(view.history["config"].astype(int).tolist(), view.earlier_rows, strict=True):
        allowed.append(verdicts[config] and (earlier < 0 or allowed[earlier]))
    return np.array(allowed, bool)


def _last_rungs(view: RunView) -> np.ndarray:
    """For each member, from where on its scores stand for it: the last rung if it won that, or else its last score."""
    starts = view.latest("at")
    for rung in {rung.group: rung for rung in view.rungs}.values():
        if rung.kept == 1:
            starts[rung.members[0]] = rung.at
    return starts


def inherited(view: RunView) -> list[Trial]:
    origin = view.created.origin
    return origin.contenders if origin and not changed_since(origin, view.started) else []


def leader(view: RunView) -> Trial | None:
    """The inherited result that beats the run's own winner on equal terms. In a comparison it has its cell's mean."""
    if not (rivals := inherited(view)) or view.preset.further_objectives:
        return None
    limit = _budget(view)
    if not (rivals := [one for one in rivals if one.at <= limit]):
        return None
    if isinstance(view.preset.method, CompareConfig):
        return _leading_cell(view, rivals)
    own = None
    if view.best and not view.all_diverged:
        [own] = trials.trials_at(view, [view.best_row])
        own.length = float(view.history["at"][view.best_row])
        if trials.is_whole(view):
            limit = own.length

    def standing(trial: Trial) -> tuple[float, float]:
        """The later rung first, as in halving itself: an early loser's score never beats a finalist's."""
        reached = min(trial.length or 0, limit) if has_rungs(view.preset) else 0
        return reached, trial.objective if view.maximize else -trial.objective

    best = max(rivals, key=lambda one: (standing(one), -_loss(one), one.won))
    if not own or standing(best) > standing(own):
        return best
    if standing(best) == standing(own) and _loss(best) < _loss(own) < math.inf:
        return best
    return None


def _loss(trial: Trial) -> float:
    return math.inf if trial.loss is None else trial.loss


def _budget(view: RunView) -> float:
    """The most training that the run gives a member, on its clock, as far as that is known yet."""
    if view.preset.train.budget and view.started:
        return view.clock.ticks(view.preset.train.budget)
    return trials.furthest(view) if view.ended and view.ended.reason == "budget" else math.inf


def _leading_cell(view: RunView, rivals: list[Trial]) -> Trial | None:
    """A branch trains each inherited cell again. All seeds of a cell count, or the luckier run would win."""
    seeds = _seeds(view)
    winner = comparison.winner(view)
    own_best = None if winner is None else identity(view.members[winner].params)
    if trials.is_whole(view):
        cells = _by_cell(trials.unrepeated([*seeds, *trials.as_long(view, rivals)]))
    else:
        longest = max(one.length or math.inf for one in rivals)
        ahead = [one for one in rivals if (one.length or math.inf) == longest and longest >= trials.furthest(view)]
        cells = _by_cell([one for one in seeds if identity(one.params) == own_best]) | _by_cell(ahead)
    # The run's own winner comes first, and so keeps a tie.
    groups = [cells[key] for key in sorted(cells, key=lambda key: key != own_best)]
    pooled = [_cell(group) for group in groups]
    if (index := comparison.best_cell(pooled, maximize=view.maximize)) is None:
        return None
    group, mean = groups[index], pooled[index].mean
    theirs = [one for one in group if one.run]
    if mean is None or not theirs or identity(group[0].params) == own_best:
        return None
    return replace(max(theirs, key=lambda one: one.won), objective=mean, loss=None)


def _by_cell(seeds: list[Trial]) -> dict[str, list[Trial]]:
    cells: dict[str, list[Trial]] = {}
    for trial in seeds:
        cells.setdefault(identity(trial.params), []).append(trial)
    return cells


def _cell(seeds: list[Trial]) -> comparison.Cell:
    sound = [one for one in seeds if not one.diverged]
    cell = comparison.Cell("", {}, {}, [one.objective for one in sound], len(seeds) - len(sound))
    cell.losses = [_loss(one) for one in sound]
    return cell
