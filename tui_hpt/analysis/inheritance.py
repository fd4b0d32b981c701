"""What a branch inherits from its parent: only scores that mean what its own will mean."""

import math
from pathlib import Path

from msgspec.structs import replace

from tui_hpt.analysis import contenders
from tui_hpt.analysis.trials import Study, unrepeated
from tui_hpt.config.base import DEFAULT_STEPS
from tui_hpt.config.clock import Clock
from tui_hpt.config.hyperparameters import epoch_steps, known_names, with_defaults
from tui_hpt.config.loading import differences
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.config.methods.pbt import PbtConfig
from tui_hpt.config.methods.search import SearchConfig
from tui_hpt.config.preset import Preset
from tui_hpt.config.space import Space, identity
from tui_hpt.files import fingerprint
from tui_hpt.journal import log
from tui_hpt.journal.events import Imported, Origin, Params, Scores, Started, Trial
from tui_hpt.journal.origin import changed_since, differing
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView

_HARMLESS = {
    *("description", "seed", "device", "data.workers", "train.max_time", "train.eval_train", "checkpoint.every"),
    *(f"compute.{key}" for key in ("threads", "resident", "graphs", "workers", "gpus_per_worker", "devices")),
    *("compute.address", "compute.deterministic", "code.warm"),
    *(f"method.{key}" for key in ("population", "start", "seeds", "variants", "eta", "rung", "grow")),
    *(f"method.{key}" for key in ("exploit", "confidence", "window", "fraction", "explore", "noise_share")),
    *("method.trials", "method.member_steps", "method.sampler"),
    *(f"method.{key}" for key in ("factors", "resample", "spacing", "grace", "restart_after", "asynchronous")),
}
"""The keys that may differ in any branch. So may `[params]`, where each trial is judged by its own values."""
_BUDGET = {"train.steps", "train.epochs"}
_PATIENCE = {"train.patience", "train.min_delta"}
_RUNGS = {"method.population", "method.eta", "method.rung", "method.grow", "train.eval_every"}
_GENERATION = 1_000_000
"""Sets the numbers of inherited members apart from the branch's own."""


def inherit(parent: Run, view: RunView, study: Study, child: Preset) -> Origin:
    """The parent's trials and results that lie inside the child's priors, bounds included, its inherited ones too."""
    changed = _changed_keys(view, child) or _changed_files(view) or _changed_midway(parent)
    if changed:
        return Origin(parent.id, _refusal(changed))
    placer = _Placer(view, child)
    trials = unrepeated([*study.own, *view.inherited])
    inside = [placed for trial in trials if (placed := placer.trial(trial))]
    results = contenders.offered(view, parent.id, lambda params: bool(placer.place(params)), placer.limit())
    results = unrepeated([*results, *contenders.inherited(view)])
    diverged = [placer.unlabelled(trial.params) for trial in trials if trial.diverged] + study.diverged_outside
    return Origin(
        parent.id,
        f"It inherits {len(inside):,} of {len(trials):,} trials",
        inside,
        [placed for result in results if (placed := placer.contender(result))],
        list({identity(params): params for params in diverged if placer.is_beyond_bounds(params)}.values()),
        dict(view.started.fingerprints) if view.started else {},
    )


def note(view: RunView) -> str | None:
    """What a branch has inherited, in a sentence that holds for the data and code that it then found."""
    if not (origin := view.created.origin):
        return None
    changed = changed_since(origin, view.started)
    if origin.confirms:
        return origin.note + (f". But this has changed since: {', '.join(changed)}" if changed else "")
    return f"A branch of {origin.parent}. {_refusal(changed) if changed else origin.note}"


def spans_budget(preset: Preset, params: Params) -> bool:
    """A schedule that spans the budget, ours or a trainer's own, takes another course under another budget."""
    return preset.has_own_loop or str(params.get("schedule")).endswith("cosine")


def eval_every(preset: Preset, view: RunView) -> int | str:
    """How often a run of this preset, on the view's data, is scored. PBT's default depends on its budget."""
    clock = Clock(preset, view.started.rows if view.started else None)
    ticks = preset.method.interval(preset, clock.ticks, clock.ticks(preset.train.budget or DEFAULT_STEPS))
    if ticks == clock.ticks(preset.interval):
        return preset.interval
    return f"{ticks} epochs" if preset.counts_epochs else ticks


def _refusal(changed: list[str]) -> str:
    return f"It inherits no trials, since their scores would mean something else: {', '.join(changed)} changed"


def _changed_keys(view: RunView, child: Preset) -> list[str]:
    """The keys whose change gives a score another meaning. A key that nobody has thought about is one of them."""
    parent, first, harmless = view.preset, view.first_preset, set(_HARMLESS)
    if child.train.metrics[:1] == [view.metric] and child.maximizes(view.metric) == view.maximize:
        harmless |= {"train.metric", "train.direction"}
    keeps_interval = eval_every(first, view) == eval_every(child, view)
    takes_last_score = isinstance(parent.method, CompareConfig) and parent.method.take == "last"
    takes_last_score &= not parent.train.patience
    is_search = isinstance(child.method, SearchConfig)
    if is_search and not isinstance(parent.method, PbtConfig | CompareConfig):
        harmless.add("method.name")  # A search learns from trials of any length.
    if contenders.has_rungs(parent) or isinstance(parent.method, PbtConfig) or is_search:
        harmless |= _BUDGET | _PATIENCE  # Each trial carries its place on the clock.
    changed = [
        key
        for key in differences(parent, child)
        if key not in harmless and not key.startswith(("params.", "when.", "method.noise.", "train.eval_every"))
    ]
    if not (keeps_interval or takes_last_score or contenders.has_rungs(parent)):
        changed.append("train.eval_every")
    if any(spans_budget(parent, params) for params in view.configs):
        # Without any budget, halving's rungs set one.
        course = _BUDGET | _RUNGS if contenders.has_rungs(first) and not first.train.budget else _BUDGET
        changed += [key for key in differences(first, child) if key in course and key not in changed]
    return changed


def _changed_files(view: RunView) -> list[str]:
    """Fingerprints of anything but a file are compared once the branch has started."""
    before = view.started.fingerprints if view.started else {}
    now = {name: fingerprint(Path(name)) for name in before if Path(name).is_absolute() or Path(name).is_file()}
    return differing(before, now)


def _changed_midway(parent: Run) -> list[str]:
    """What changed before a resume with --force, which leaves a run with scores of two meanings."""
    latest: dict[str, str] = {}
    scored_with: dict[str, str] = {}
    for event in log.events(parent.journal):
        if isinstance(event, Started):
            latest = event.fingerprints
            if changed := differing(scored_with, latest):
                return changed
        elif isinstance(event, Imported):
            latest = latest | event.fingerprints
        elif isinstance(event, Scores):
            scored_with |= latest
    return []


class _Placer:
    """Restates a parent's trials in the terms of its branch: in its spaces, and on its clock."""

    def __init__(self, view: RunView, child: Preset) -> None:
        self._parent, self._child = view.preset, child
        self._rows = view.started.rows if view.started else None
        self._spaces = child.method.spaces(child)
        self._known = known_names(child.kind)
        self._labels = None
        if isinstance(child.method, CompareConfig):
            self._labels = [variant.label for variant in child.method.variants] or [""]
        self._places: dict[str, tuple[int, Params] | None] = {}

    def limit(self) -> float:
        """The branch's budget, where the parent's clock can tell it."""
        budget = self._child.train.budget
        if budget and self._parent.counts_epochs == self._child.counts_epochs:
            return Clock(self._child, self._rows).ticks(budget)
        return math.inf

    def trial(self, trial: Trial) -> Trial | None:
        if not (place := self.place(self.unlabelled(trial.params))):
            return None
        index, params = place
        if self._labels:
            params = params | {"variant": self._labels[index]}
        return replace(self._on_its_clock(trial), params=params, member=trial.member + _GENERATION)

    def contender(self, trial: Trial) -> Trial | None:
        trial = self._on_its_clock(trial)
        schedule = [(start, place[1]) for start, params in trial.schedule if (place := self.place(params))]
        if len(schedule) < len(trial.schedule) or not (place := self.place(trial.params)):
            return None
        return replace(trial, params=place[1], schedule=schedule)

    def unlabelled(self, params: Params) -> Params:
        """A comparison's trial names its variant among its values."""
        return {name: value for name, value in params.items() if name != "variant" or not self._labels}

    def place(self, params: Params) -> tuple[int, Params] | None:
        """The first of the branch's spaces that holds this configuration, and how a member of it would spell it."""
        if (key := identity(params)) not in self._places:
            found = ((index, self._inside(params, space)) for index, space in enumerate(self._spaces))
            self._places[key] = next(((index, placed) for index, placed in found if placed is not None), None)
        return self._places[key]

    def is_beyond_bounds(self, params: Params) -> bool:
        """The branch cannot draw this configuration, but could with wider priors."""
        return not self.place(params) and any(self._with_values(params, space) is not None for space in self._spaces)

    def _inside(self, values: Params, space: Space) -> Params | None:
        if (params := self._with_values(values, space)) is None:
            return None
        try:
            return params | {name: space.typed(name, params[name]) for name in space.priors if name in params}
        except ValueError:
            return None

    def _with_values(self, values: Params, space: Space) -> Params | None:
        """The space's constants with these values for its priors, if that makes the same configuration."""
        had = self._spelled_out(space.flat(self._parent.nest(values)))
        # A name that the trial lacks has to be inactive here too, whatever value it is given.
        params = space.complete({name: had.get(name) for name in space.priors})
        return params if self._spelled_out(params) == had else None

    def _spelled_out(self, params: Params) -> Params:
        return {name: value for name, value in with_defaults(params).items() if name in self._known} | params

    def _on_its_clock(self, trial: Trial) -> Trial:
        """A run counts epochs only where it searches the batch size, so the two clocks may differ."""
        if self._parent.counts_epochs == self._child.counts_epochs or not self._rows:
            return trial
        steps = epoch_steps(trial.params, self._rows)

        def ticks(at: float) -> float:
            return at / steps if self._child.counts_epochs else at * steps

        return replace(
            trial,
            at=ticks(trial.at),
            budget=trial.budget and ticks(trial.budget),
            length=trial.length and ticks(trial.length),
            before=[trial.before[0], ticks(trial.before[1])] if trial.before else [],
            schedule=[(ticks(start), params) for start, params in trial.schedule],
        )
