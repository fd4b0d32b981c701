"""Make a trainer's optimizers use a mutable learning rate, where a scheduler or a loaded state would undo it.

A scheduler works out each step's rate from a base that it took when it was built, and a loaded optimizer brings its
donor's. So at the first step of each call of `train`, once the user's own lines have had their turn, the base is moved.
"""

import contextlib
import gc
from collections.abc import Iterator, Mapping
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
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

    def _apply(self, optimizer: Optimizer, name: str, old: float, new: float, others: set[float]) -> None:
        groups = dict(enumerate(optimizer.param_groups))
        bases = {index: self._base(optimizer, index) for index in groups}
        was_set = {index for index in groups if self._was_set(optimizer, index)}
        # With a base of 1, a scheduler's own function gives the whole rate.
        behind = [index for index in was_set if groups[index]["lr"] == new and bases[index] not in (new, 1)]
        if not behind and new not in bases.values() and old not in others:
            behind = [index for index in groups if bases[index] == old]
            # Nothing tells whether another group's rate is a constant or a part of this one.
            if behind and any(bases[index] not in (old, *others) for index in groups.keys() - was_set):
                raise _refusal(name)
        if not behind or not (base := bases[behind[0]]):
            return
        for index in was_set.union(behind):  # A group with a rate of its own, such as a tenth, keeps its proportion.
            self._scale(optimizer, index, name, new, base)
            if index not in was_set and groups[index]["lr"] != new:
                groups[index]["lr"] = new * (groups[index]["lr"] / base)

    def _base(self, optimizer: Optimizer, index: int) -> float | None:
        group = optimizer.param_groups[index]
        if "initial_lr" in group and "max_lr" not in group and (schedulers := self._schedulers_of(optimizer)):
            return float(schedulers[0].base_lrs[index])
        return next((float(group[key]) for key in (*_BASES, "lr") if group.get(key) is not None), None)

    def _was_set(self, optimizer: Optimizer, index: int) -> bool:
        """Whether the user's code has changed the group's rate since its scheduler did."""
        group = optimizer.param_groups[index]
        schedulers = self._schedulers_of(optimizer) if "initial_lr" in group else []
        last_rates = [one._last_lr[index] for one in schedulers if hasattr(one, "_last_lr")]
        return bool(last_rates) and group["lr"] not in last_rates

    def _scale(self, optimizer: Optimizer, index: int, name: str, new: float, base: float) -> None:
        group = optimizer.param_groups[index]
        if "initial_lr" not in group:
            return
        if not (schedulers := self._schedulers_of(optimizer)):
            raise _refusal(name)
        for key in group.keys() & _BASES:
            group[key] = new * (group[key] / base)
        for scheduler in schedulers:
            for rates in (scheduler.base_lrs, *filter(None, [getattr(scheduler, "max_lrs", None)])):
                rates[index] = new * (rates[index] / base)

    def _schedulers_of(self, optimizer: Optimizer) -> list[LRScheduler]:
        """An optimizer does not know them, and the trainer may keep them anywhere."""
        if optimizer not in self._schedulers:
            every = (one for one in gc.get_objects() if issubclass(type(one), LRScheduler))
            with_bases = (one for one in every if hasattr(one, "base_lrs") and not isinstance(one, ReduceLROnPlateau))
            self._schedulers[optimizer] = [one for one in with_bases if one.optimizer is optimizer]
        return self._schedulers[optimizer]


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
