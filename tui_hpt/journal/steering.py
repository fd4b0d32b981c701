"""The rules of steering. The console checks an act before it sends it, and the runner again before it acts."""

import math

from tui_hpt.config.amending import BUDGET, amend
from tui_hpt.config.clock import Clock
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, suggest
from tui_hpt.journal.events import Steer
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
    if act.action == "budget":
        amended = amend(preset, act.assignments, BUDGET)
        check_budget(view, amended)
        return amended
    member = _active(view, act.member)
    if act.action == "retune":
        for name, value in act.params.items():
            if name not in (names := adjustable(view, member)):
                why = ", since it is not in code.mutable" * (preset.kind != "mlp" and name in preset.space.table)
                raise InputError(f"'{name}' cannot be steered{why}. {suggest(name, names)}".strip())
            try:
                preset.space.typed(name, value)
            except ValueError as error:
                raise InputError(f"{name}: {error}") from None
    elif act.action == "replace":
        donor = _active(view, act.donor)
        if donor is member or math.isnan(donor.weights.score):
            raise InputError("The donor should be another member, with a score")
    elif act.action == "drop" and not any(one is not member and not one.dropped for one in view.members.values()):
        raise InputError("That is the last member. Stop the run instead")
    return None


def check_budget(view: RunView, preset: Preset) -> None:
    """Refuse a new budget that ends before what is done."""
    clock, reached = Clock(preset, view.started.rows if view.started else None), view.history["at"].max(initial=0)
    budget = preset.train.budget
    if budget and budget != view.preset.train.budget and clock.ticks(budget) < reached:
        raise InputError(f"train: the budget would end before {view.unit} {reached:,.0f}, which is done")


def _active(view: RunView, number: int | None) -> Member:
    if number is None or number not in view.members or view.members[number].dropped:
        raise InputError(f"There is no member {number} in training")
    return view.members[number]
