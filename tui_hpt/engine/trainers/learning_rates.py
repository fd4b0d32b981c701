"""Make a trainer's optimizers use a mutable learning rate, where a scheduler or a loaded state would undo it.

A scheduler works out each step's rate from a base that it took when it was built, and a loaded optimizer brings its
donor's. So at the first step of each call of `train`, once the user's own lines have had their turn, the base is moved.
Any other setting of an optimizer is the user's to set, and is only checked.
"""

import contextlib
import gc
import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau, SequentialLR
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tui_hpt.errors import InputError

Values = Mapping[str, float]
_BASES = ("max_lr", "initial_lr", "min_lr")
"""What torch's schedulers note in a group. The first that it has is its base."""


class RateKeeper:
    def __init__(self) -> None:
        self._schedulers: dict[Optimizer, list[LRScheduler]] = {}

    @contextlib.contextmanager
    def applying(self, old: Values, new: Values) -> Iterator[None]:
        """Around a call of `train` with the `new` mutable values, on a state that was trained with the `old` ones."""
        stepped: list[Optimizer] = []

        def before_step(optimizer: Optimizer, *_: Any) -> None:
            if optimizer not in stepped:
                stepped.append(optimizer)
                for name in filter(_is_rate, new):
                    others = {value for other, value in new.items() if other != name}
                    self._apply(optimizer, name, old.get(name, new[name]), new[name], others)

        with register_optimizer_step_pre_hook(before_step):
            yield
        groups = [group for optimizer in stepped for group in optimizer.param_groups]
        rates = [group.get("lr") for group in groups]
        if not any("initial_lr" in group for group in groups) and not any(value in rates for value in new.values()):
            for name in filter(_is_rate, old):
                if old[name] in rates:
                    raise _refusal(name)
        for name in sorted(old.keys() & new.keys()):
            if not _is_rate(name) and old[name] not in new.values():
                _check_setting(groups, name, old[name], new[name])

    def _apply(self, optimizer: Optimizer, name: str, old: float, new: float, others: set[float]) -> None:
        if self._set_to(optimizer, old, new):
            self._schedulers.pop(optimizer, None)  # It may be the work of a scheduler that was built since.
            if given := self._set_to(optimizer, old, new):
                self._put_back(optimizer, given[0], name, old, others)
                return
        groups = dict(enumerate(optimizer.param_groups))
        bases = {index: self._base(optimizer, index) for index in groups}
        note = f"follows {name}"
        whole = [bases[index] for index, group in groups.items() if note not in group]
        if not old or old not in whole or new in whole or old in others:
            return
        was_set = {index for index in groups if self._was_set(optimizer, index)}
        for index, group in groups.items():
            if index in was_set:  # By arithmetic of the user's own.
                self._scale(optimizer, index, name, new, old)
                continue
            # Noted where it travels with the state, since a value that has reached its prior's end no longer tells.
            if note not in group and bases[index] != old:
                group[note] = _follows(bases[index], name, old, others)
            if group.get(note, True):
                rate = group["lr"]
                if rate != new or self._last_rates(optimizer, index):
                    active = (one for one in self._outermost(optimizer) if one._last_lr[index] == rate)
                    group["lr"] = _rescaled(next(active, None), index, rate, new, old)
                self._scale(optimizer, index, name, new, old)

    def _set_to(self, optimizer: Optimizer, old: float, new: float) -> list[int]:
        """The scheduled groups whose rate the user's code has set to the mutable value."""
        given = (index for index, group in enumerate(optimizer.param_groups) if group.get("lr") == new)
        # With a base of 1, a scheduler's own function gives the whole rate.
        return [one for one in given if self._was_set(optimizer, one) and (old == 1 or self._base(optimizer, one) != 1)]

    def _put_back(self, optimizer: Optimizer, lead: int, name: str, old: float, others: set[float]) -> None:
        """Take each rate that the user's code has set as that group's base, and go on with the schedule from there."""
        new, scheduler = float(optimizer.param_groups[lead]["lr"]), self._outermost(optimizer)[0]
        has_stepped = any(getattr(one, "_step_count", 0) > 1 for one in self._schedulers_of(optimizer))
        user_moved_bases = has_stepped and self._base(optimizer, lead) == new != old
        for index, group in enumerate(optimizer.param_groups):
            given, base = float(group["lr"]), self._base(optimizer, index)
            if not (given and base and self._was_set(optimizer, index)) or given in others - {new}:
                continue
            if len(set(self._last_rates(optimizer, index))) > 1:
                raise InputError(
                    f"code.mutable: train() sets a group's 'lr' from params['{name}'], which takes it off the course "
                    "of its several schedulers. Join them in one SequentialLR or ChainedScheduler"
                )
            last = scheduler._last_lr[index]
            if user_moved_bases and base == given:
                self._scale(optimizer, index, name, old, new)  # Back to the base that the last rate came from.
                base = given * old / new
            group["lr"] = _rescaled(scheduler, index, last, given, base)
            self._scale(optimizer, index, name, given, base)
            scheduler._last_lr[index] = group["lr"] * 1  # A copy, if it is a tensor.

    def _base(self, optimizer: Optimizer, index: int) -> float | None:
        group = optimizer.param_groups[index]
        if "initial_lr" in group and "max_lr" not in group and (schedulers := self._schedulers_of(optimizer)):
            return float(schedulers[0].base_lrs[index])
        return next((float(group[key]) for key in (*_BASES, "lr") if group.get(key) is not None), None)

    def _was_set(self, optimizer: Optimizer, index: int) -> bool:
        """Whether the user's code has changed the group's rate since its scheduler did."""
        last_rates = self._last_rates(optimizer, index)
        return bool(last_rates) and float(optimizer.param_groups[index]["lr"]) not in last_rates

    def _last_rates(self, optimizer: Optimizer, index: int) -> list[float]:
        if "initial_lr" not in optimizer.param_groups[index]:
            return []
        return [float(one._last_lr[index]) for one in self._outermost(optimizer)]

    def _scale(self, optimizer: Optimizer, index: int, name: str, new: float, base: float) -> None:
        group = optimizer.param_groups[index]
        if "initial_lr" not in group:
            return
        if not (schedulers := self._schedulers_of(optimizer)):
            raise _refusal(name)
        for scheduler in self._outermost(optimizer):  # It may not step before the next call.
            scheduler._last_lr = last = list(scheduler._last_lr)
            last[index] = _rescaled(scheduler, index, last[index], new, base)
        for key in group.keys() & _BASES:
            group[key] = new * (group[key] / base)
        for scheduler in schedulers:
            for rates in (scheduler.base_lrs, *filter(None, [getattr(scheduler, "max_lrs", None)])):
                rates[index] = new * (rates[index] / base)

    def _schedulers_of(self, optimizer: Optimizer) -> list[LRScheduler]:
        return [one for one in self._all_of(optimizer) if hasattr(one, "base_lrs")]

    def _outermost(self, optimizer: Optimizer) -> list[LRScheduler]:
        """Those that the user steps. The last rate of a part of a sequence or a chain is not the group's."""
        every = self._all_of(optimizer)
        parts = [part for one in every for part in getattr(one, "_schedulers", ())]
        return [one for one in every if one not in parts and hasattr(one, "_last_lr")]

    def _all_of(self, optimizer: Optimizer) -> list[LRScheduler]:
        """An optimizer does not know them, and the trainer may keep them anywhere."""
        if optimizer not in self._schedulers:
            every = (one for one in gc.get_objects() if issubclass(type(one), LRScheduler))
            own = (one for one in every if getattr(one, "optimizer", None) is optimizer)
            self._schedulers[optimizer] = [one for one in own if not isinstance(one, ReduceLROnPlateau)]
        return self._schedulers[optimizer]


def _rescaled(scheduler: LRScheduler | None, index: int, rate: Any, new: float, old: float) -> Any:
    """What a scheduler's `rate` becomes when its base changes as `old` to `new`. A cosine's floor stays as it is."""
    while isinstance(scheduler, SequentialLR):
        scheduler = scheduler._schedulers[bisect_right(scheduler._milestones, scheduler.last_epoch)]
    if scheduler and (floor := getattr(scheduler, "eta_min", 0)) and (base := scheduler.base_lrs[index]) != floor:
        return floor + (new * (base / old) - floor) * ((rate - floor) / (base - floor))
    return new * (rate / old)


def _follows(base: float | None, name: str, old: float, others: set[float]) -> bool:
    """Whether a group's base is a part of the mutable rate, such as a tenth, rather than a rate of its own.

    The user wrote either the proportion or the rate, so it is the one that has few digits.
    """
    if not base or base in others:
        return False
    is_part = _is_round(base / old) or _is_round(old / base)
    if is_part == _is_round(base) or any(math.isclose(base / old, other) for other in others):
        raise _refusal(name)
    return is_part


def _is_round(value: float) -> bool:
    return math.isclose(value, float(f"{value:.4g}"), rel_tol=1e-12)


def _check_setting(groups: list[dict[str, Any]], name: str, old: float, new: float) -> None:
    held = [
        (key, value)
        for group in groups
        for key, setting in group.items()
        if key not in ("params", *_BASES)
        for value in (setting if isinstance(setting, tuple | list) else [setting])
        if isinstance(value, float)
    ]
    if not old or any(value == new for _, value in held):
        return
    word = name.lower().split(".")[-1].replace("-", "_")
    for key, value in held:
        # A round value, such as 0.9, may be there by chance, so the name must agree too.
        if value == old and (key == _SETTINGS.get(word, word) or not _is_round(old)):
            raise InputError(
                f"code.mutable: your optimizer keeps an earlier value of '{name}', so new ones would be reported and "
                f"never used. On each call of train(), set each group's '{key}' from params['{name}']"
            )


_SETTINGS = {"wd": "weight_decay", "beta1": "betas", "beta2": "betas", "epsilon": "eps"}


def _is_rate(name: str) -> bool:
    words = name.lower().replace(".", "_").replace("-", "_").split("_")
    return bool({"lr", "rate", "learningrate", "eta", "stepsize"} & {*words}) and not _NOT_RATES & {*words}


_NOT_RATES = {"dropout", "drop", "decay", "min", "final", "end", "gamma", "factor", "warmup"}


def _refusal(name: str) -> InputError:
    return InputError(
        f"code.mutable: your optimizer or scheduler keeps an earlier value of '{name}', so new ones would be reported "
        f"and never used. On each call of train(), set every group's 'lr' from params['{name}']. With a scheduler that "
        "is not torch's, also give it to that as its base rate, and set each group's 'initial_lr'"
    )
