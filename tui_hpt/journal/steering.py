"""The rules of steering. The console checks an act before it sends it, and the runner again before it acts."""

import math

from tui_hpt.config.amending import BUDGET, amend
from tui_hpt.config.clock import Clock
from tui_hpt.config.methods.search import SearchConfig
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, suggest
from tui_hpt.journal.events import Params, Steer
from tui_hpt.journal.members import Member
from tui_hpt.journal.view import RunView


def adjustable(view: RunView, member: Member) -> list[str]:
    """The hyperparameters of a member that can be steered."""
    preset = view.preset
    return [
        name for name in member.params if name in preset.mutable and name in (preset.space.priors or preset.space.table)
    ]


def check(view: RunView, act: Steer) -> Preset | None:
    """Refuse an act that cannot be done. For a change of the budget, return the preset that it makes."""
    preset = view.preset
    if act.action not in preset.method.steering:
        raise InputError(f"A {preset.method.name} run takes no '{act.action}': it would falsify the result")
    if act.action in ("retune", "replace") and not preset.can_pause:
        raise InputError("These members run once from start to end, so they can only be dropped")
    if act.action == "budget":
        amended = amend(preset, act.assignments, BUDGET)
        check_budget(view, amended)
        return amended
    member = _active(view, act.member)
    if act.action == "retune":
        for name, value in act.params.items():
            if name not in (names := adjustable(view, member)):
                could_be_listed = preset.kind != "mlp" and name in preset.space.table
                why = ", since it is not in code.mutable" if could_be_listed else ""
                raise InputError(f"'{name}' cannot be steered{why}. {suggest(name, names)}".strip())
            try:
                preset.space.typed(name, value)
            except ValueError as error:
                raise InputError(f"{name}: {error}") from None
        _check_activity(preset, member, preset.space.all_typed(act.params))
    elif act.action == "replace":
        donor = _active(view, act.donor)
        if donor is member or math.isnan(donor.weights.score):
            raise InputError("The donor should be another member, with a score")
    elif act.action == "drop" and not preset.method.recruits and view.members.alive() == [member]:
        raise InputError("That is the last member. Stop the run instead")
    return None


def check_budget(view: RunView, preset: Preset) -> None:
    """Refuse a new budget that ends before what is done."""
    clock, reached = Clock(preset, view.started.rows if view.started else None), view.history["at"].max(initial=0)
    budget = preset.train.budget
    if budget and budget != view.preset.train.budget and clock.ticks(budget) < reached:
        raise InputError(f"train: the budget would end before {view.unit} {reached:,.0f}, which is done")
    if isinstance(config := preset.method, SearchConfig) and config != view.preset.method:
        for key, done in (("trials", len(view.members)), ("member_steps", view.member_steps)):
            limit = getattr(config, key)
            if limit and limit < done and limit != getattr(view.preset.method, key):
                raise InputError(f"method.{key}: {done:,} are done already. Give the new total")


def doubled_budget(view: RunView) -> tuple[str, str]:
    """The setting that ends the run, and twice its value."""
    train, config = view.preset.train, view.preset.method
    if train.max_time and view.ended and view.ended.reason == "max_time":
        return "train.max_time", f"{2 * train.max_time:g}"
    if isinstance(config, SearchConfig):
        if config.trials and (not config.member_steps or len(view.members) >= config.trials):
            return "method.trials", str(2 * config.trials)
        if config.member_steps:
            return "method.member_steps", str(2 * config.member_steps)
        return "train.max_time", f"{2 * (train.max_time or 0):g}"
    if train.epochs:
        return "train.epochs", f"{2 * train.epochs:g}"
    return "train.steps", str(2 * (train.steps or view.step))


def _check_activity(preset: Preset, member: Member, values: Params) -> None:
    every_name = dict.fromkeys(preset.space.names) | member.params
    before, after = preset.activity.active(every_name), preset.activity.active(every_name | values)
    if switched := before.keys() ^ after.keys():
        name = min(switched)
        raise InputError(f"That would switch {name} on or off, which is used when {preset.activity.texts[name]}")


def _active(view: RunView, number: int | None) -> Member:
    if number is None or number not in view.members or view.members[number].dropped:
        raise InputError(f"There is no member {number} in training")
    return view.members[number]
