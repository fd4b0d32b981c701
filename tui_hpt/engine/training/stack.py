"""The weights, gradients and optimizer state of a block, each in one flat buffer, and the step that moves them."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from tui_hpt.config.hyperparameters import OPTIMIZERS, SLOTS, Params, rule_name, with_defaults
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.training import schedules
from tui_hpt.engine.training.optimizers import RULES, fused_is_sound
from tui_hpt.engine.training.task import Task

_AHEAD = 256
"""Steps whose coefficients are worked out, and sent to the device, together."""


class Stack:
    """A buffer is laid out (part, member, element), so that each part is one contiguous (member, element)."""

    def __init__(
        self,
        members: list[Trainee],
        sizes: Sequence[int],
        task: Task,
        *,
        gradients: bool = True,
        first_as_stored: Callable[[Tensor], Tensor] = lambda part: part,
    ) -> None:
        """`first_as_stored` views the first part in the order that states have, where the block keeps it in another."""
        self._members, self._sizes, self._task = members, list(sizes), task
        self.name = rule_name(with_defaults(members[0].params))
        self.rule = RULES[self.name]
        count, total = len(members), sum(sizes)
        # Weights first, then the optimizer's slots.
        self._buffer = torch.zeros(1 + SLOTS[self.name], count * total, device=task.device)
        self.weights = self.parts(self._buffer[0])
        self._stored = [[first_as_stored(first), *rest] for first, *rest in map(self.parts, self._buffer)]
        self.losses = torch.zeros(count, device=task.device)
        """Each member's minibatch losses, summed since its last evaluation."""
        self._now: Tensor | None = None
        self._direction: Tensor | None = None
        self.gradients: list[Tensor] = []
        if gradients:
            self.store_gradients()
        self.retune()

    def parts(self, flat: Tensor) -> list[Tensor]:
        count = len(self._members)
        return [part.view(count, -1) for part in flat.split([count * size for size in self._sizes])]

    def store_gradients(self) -> None:
        flat = self.flat_gradient = torch.zeros_like(self._buffer[0])
        self.gradients = self.parts(flat)
        slices = list(zip(self.weights, self.gradients, *map(self.parts, self._buffer[1:]), strict=True))
        if len(self._members) == 1:  # One member's parts lie side by side, so a single pass covers them.
            slices = [(self._buffer[:1], flat[None], *self._buffer[1:, None])]
        spares = flat.new_empty(self.rule.spares, max(one[0].numel() for one in slices))
        self._slices = [(*one, *(spare[: one[0].numel()].view_as(one[0]) for spare in spares)) for one in slices]

    def retune(self) -> None:
        self._first = 0
        self._table: Sequence[Tensor] = ()

    def feed(self, step: int, remaining: int) -> None:
        """Put the coefficients for a step, counted from 0, in place. `remaining` steps are planned."""
        if not 0 <= step - self._first < len(self._table):
            self._first, self._table = step, self._coefficients(step, min(remaining, _AHEAD)).unbind()
        row = self._table[step - self._first]
        if self._now is None:
            self._now = torch.empty_like(row)
            self.decay, *self.coefficients = self._now.unbind()
        self._now.copy_(row)

    def step(self) -> None:
        for weights, gradient, *slots in self._slices:
            if self.decays and self.name == "adamw":
                weights.mul_(self.decay)
            elif self.decays:
                gradient.addcmul_(weights, self.decay)
            if not self._fuses:
                self.rule.update(weights, gradient, *slots, *self.coefficients)
        if self._fuses:
            self._step_fused()

    def _step_fused(self) -> None:
        """One kernel moves all members alike. Of several, each then takes that direction at its own rate."""
        assert self.rule.fused and self._now is not None
        _, descent, *shared = self._now[:, 0, 0].tolist()
        weights, *slots = self._buffer.unbind()
        if len(self._members) == 1:
            return self.rule.fused(weights, self.flat_gradient, *slots, descent, *shared)
        if self._direction is None:
            self._direction = torch.empty_like(weights)
            self._directions = self.parts(self._direction)
        self.rule.fused(self._direction.zero_(), self.flat_gradient, *slots, 1, *shared)
        for part, direction in zip(self.weights, self._directions, strict=True):
            part.addcmul_(direction, self.coefficients[0])
        return None

    def state(self, index: int) -> State:
        rows = torch.cat(
            [part[index].flatten() for parts in self._stored for part in parts] + [self.losses[index, None]]
        )
        return {"stack": rows.cpu()}

    def load(self, index: int, state: State) -> None:
        saved = state["stack"].to(self._task.device)
        rows = saved[:-1].view(-1, sum(self._sizes))
        # Momentum that rises from 0 brings a slot that the state lacks; one that falls to 0 leaves one over.
        for slot, parts in enumerate(self._stored):
            row = rows[slot] if slot < len(rows) else torch.zeros_like(rows[0])
            for part, values in zip(parts, row.split(self._sizes), strict=True):
                part[index] = values.view(part.shape[1:])
        self.losses[index] = saved[-1]

    def take_losses(self) -> list[float]:
        losses = self.losses.tolist()
        self.losses.zero_()
        return [loss * self._task.unit if math.isfinite(loss) else math.nan for loss in losses]

    def _coefficients(self, first: int, count: int) -> Tensor:
        """(step, coefficient, member, 1); the first coefficient is the weight decay."""
        each: list[Params] = [with_defaults(member.params) for member in self._members]
        steps = np.arange(first, first + count)
        names = OPTIMIZERS[each[0]["optimizer"]]
        settings = {name: np.array([one[name] for one in each], float) for name in names} | {"t": steps[:, None] + 1}
        if any(one["schedule"] != "constant" for one in each):
            lengths = self._task.epoch_steps(each[0]), self._task.horizon(each[0])
            settings["lr"] = np.stack([schedules.rates(one, steps, *lengths) for one in each], axis=1)
        decay = settings["weight_decay"]
        self.decays = bool(decay.any())
        # By the settings and not by the table, whose stretch of steps differs after a resume.
        alike = (settings[name] == settings[name][0] for name in names if name not in ("lr", "weight_decay"))
        may_fuse = self._buffer.is_cpu and self.rule.fused is not None and fused_is_sound(self.name)
        self._fuses = may_fuse and all(same.all() for same in alike)
        columns = [
            1 - settings["lr"] * decay if self.name == "adamw" else decay,
            *self.rule.coefficients(settings),
        ]
        table = np.empty((count, len(columns), len(each), 1), np.float32)
        with np.errstate(over="ignore"):  # An absurd rate becomes infinite, and its member diverges.
            for index, column in enumerate(columns):
                table[:, index, :, 0] = column
        return self._task.upload(table)
