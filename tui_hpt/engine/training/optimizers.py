"""torch.optim's update rules, for a stack of members whose settings differ.

A rule has two halves. `coefficients` turns settings into numbers for each step and member, on the
host and in float64. `update` applies them to one (member, element) slice of the weights `p`, with its
gradient `g` (which it may overwrite), its state, its spares, and (member, 1) coefficients. The first
coefficient is always `descent`, by which the whole move is multiplied.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tui_hpt.config.hyperparameters import SLOTS
from tui_hpt.engine.training.kernels import sqrt

Settings = Mapping[str, Any]
"""Each setting as a (member,) array. `lr` is (step, member), and `t`, counted from 1, is (step, 1)."""

_LATE = torch.tensor(1e30, dtype=torch.float32)
"""A step at which torch's kernels no longer correct for bias, since our coefficients have done so."""


@dataclass(frozen=True)
class Rule:
    coefficients: Callable[[Settings], list[Any]]
    update: Callable[..., None]
    spares: int = 0
    """Tensors to work in. Allocating large ones at each step costs more than the arithmetic."""
    fused: Callable[..., None] | None = None
    """torch's own kernel, which makes one pass where `update` makes six, but takes plain numbers for coefficients."""


def _sgd(p: Tensor, g: Tensor, descent: Tensor) -> None:
    p.addcmul_(g, descent)


def _momentum(p: Tensor, g: Tensor, velocity: Tensor, descent: Tensor, momentum: Tensor) -> None:
    torch.addcmul(g, velocity, momentum, out=velocity)
    p.addcmul_(velocity, descent)


def _nesterov(p: Tensor, g: Tensor, velocity: Tensor, descent: Tensor, momentum: Tensor) -> None:
    torch.addcmul(g, velocity, momentum, out=velocity)
    p.addcmul_(g.addcmul_(velocity, momentum), descent)


def _adagrad(p: Tensor, g: Tensor, squares: Tensor, spare: Tensor, descent: Tensor, eps: Tensor) -> None:
    squares.addcmul_(g, g)
    p.addcdiv_(g.mul_(descent), sqrt(squares, spare).add_(eps))


def _fused_adagrad(p: Tensor, g: Tensor, squares: Tensor, descent: float, eps: float) -> None:
    torch._fused_adagrad_(
        [p], [g], [squares], [_LATE], lr=-descent, lr_decay=0, weight_decay=0, eps=eps, maximize=False
    )


def _rmsprop(p: Tensor, g: Tensor, squares: Tensor, spare: Tensor, descent: Tensor, eps: Tensor, new: Tensor) -> None:
    squares.lerp_(torch.mul(g, g, out=spare), new)
    p.addcdiv_(g.mul_(descent), sqrt(squares, spare).add_(eps))


def _adadelta(
    p: Tensor,
    g: Tensor,
    squares: Tensor,
    moves: Tensor,
    spare: Tensor,
    spare2: Tensor,
    descent: Tensor,
    eps: Tensor,
    new: Tensor,
) -> None:
    squares.lerp_(torch.mul(g, g, out=spare), new)
    move = g.mul_(torch.add(squares, eps, out=spare).div_(torch.add(moves, eps, out=spare2)).rsqrt_())
    p.addcmul_(move, descent)
    moves.lerp_(move.mul_(move), new)


def _adam(
    p: Tensor,
    g: Tensor,
    mean: Tensor,
    squares: Tensor,
    descent: Tensor,
    eps: Tensor,
    new1: Tensor,
    new2: Tensor,
) -> None:
    mean.lerp_(g, new1)
    squares.lerp_(g.mul_(g), new2)
    p.addcmul_(torch.div(mean, sqrt(squares, g).add_(eps), out=g), descent)


def _fused_adam(
    p: Tensor, g: Tensor, mean: Tensor, squares: Tensor, descent: float, eps: float, new1: float, new2: float
) -> None:
    torch._fused_adam_(
        *([p], [g], [mean], [squares], [], [_LATE]),
        lr=-descent,
        beta1=1 - new1,
        beta2=1 - new2,
        weight_decay=0,
        eps=eps,
        amsgrad=False,
        maximize=False,
    )


def _adam_coefficients(s: Settings) -> list[Any]:
    # Both bias corrections are folded into the step size and eps, which saves two passes over the weights.
    root = np.sqrt(1 - s["beta2"] ** s["t"])
    return [-s["lr"] * root / (1 - s["beta1"] ** s["t"]), s["eps"] * root, 1 - s["beta1"], 1 - s["beta2"]]


RULES = {
    "sgd": Rule(lambda s: [-s["lr"]], _sgd),
    "momentum": Rule(lambda s: [-s["lr"], s["momentum"]], _momentum),
    "nesterov": Rule(lambda s: [-s["lr"], s["momentum"]], _nesterov),
    "adagrad": Rule(lambda s: [-s["lr"], s["eps"]], _adagrad, spares=1, fused=_fused_adagrad),
    "rmsprop": Rule(lambda s: [-s["lr"], s["eps"], 1 - s["alpha"]], _rmsprop, spares=1),
    "adadelta": Rule(lambda s: [-s["lr"], s["eps"], 1 - s["rho"]], _adadelta, spares=2),
    "adam": Rule(_adam_coefficients, _adam, fused=_fused_adam),
    "adamw": Rule(_adam_coefficients, _adam, fused=_fused_adam),
}


@functools.cache
def fused_is_sound(name: str) -> bool:
    """The fused kernels are private to torch, so each is tried against our own update before it is trusted."""
    rule = RULES[name]
    if not rule.fused:
        return False
    settings = {"lr": 0.1, "beta1": 0.8, "beta2": 0.9, "eps": 0.01, "t": 2}
    coefficients = [float(one) for one in rule.coefficients(settings)]
    ours = torch.linspace(0.1, 1, 8 * (2 + SLOTS[name])).view(-1, 8)  # The weights, the gradient and the slots.
    theirs = ours.clone()
    rule.update(*ours, *torch.empty(rule.spares, 8), *torch.tensor(coefficients))
    try:
        rule.fused(*theirs, *coefficients)
    except (AttributeError, TypeError, RuntimeError):
        return False
    return torch.allclose(ours[0], theirs[0]) and torch.allclose(ours[2:], theirs[2:])
