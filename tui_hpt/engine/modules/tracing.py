"""A user's module that is no more than an MLP trains on the built-in one's explicit passes, without autograd.

What counts is the calls that its `forward` makes, and not how it is written. Any call that is not known here
leaves the module to autograd.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from tui_hpt.data.streams import Streams
from tui_hpt.engine.mlp.block import Layout, MlpBlock
from tui_hpt.engine.modules.block import untrained
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.training.task import Task

_ACTIVATIONS: dict[Any, str] = {
    **dict.fromkeys((functional.relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_), "relu"),
    **dict.fromkeys((torch.tanh, Tensor.tanh), "tanh"),
    functional.gelu: "gelu",
}
_RESHAPES = {torch.flatten, torch.reshape, Tensor.flatten, Tensor.reshape, Tensor.view, Tensor.squeeze}
_QUESTIONS = {Tensor.size, Tensor.dim, Tensor.__len__, Tensor.shape.__get__, Tensor.ndim.__get__}  # type: ignore[attr-defined]

Link = tuple[str, Any]
"""`linear` and its two parameters, `dropout` and its rate, or an activation's name."""


@dataclass(frozen=True)
class TracedMlp:
    layout: Layout
    order: Tensor
    """Where each of the built-in MLP's weights lies among the module's."""
    inverse: Tensor
    holds: Callable[[], bool]
    """Tries the module again, and says whether it still makes the same calls."""


class _Unknown(BaseException):
    """Not an `Exception`, which the user's code might catch."""


class _Recorder(TorchFunctionMode):
    def __init__(self, x: Tensor) -> None:
        super().__init__()
        self.last, self._rows = x, len(x)
        self.links: list[Link] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _QUESTIONS:
            return func(*args, **kwargs)
        # Gradients are off inside a custom autograd function, whose backward pass may be anything.
        if not args or args[0] is not self.last or not torch.is_grad_enabled():
            raise _Unknown
        if func is functional.linear and len(args) == 3 and self.last.shape[:-1] == (self._rows,):
            self.links.append(("linear", args[1:]))
        elif func in _ACTIVATIONS and kwargs.get("approximate", "none") == "none":
            self.links.append((_ACTIVATIONS[func], None))
        elif func is functional.dropout:
            if kwargs["training"] and kwargs["p"]:
                self.links.append(("dropout", kwargs["p"]))
        elif func not in _RESHAPES:
            raise _Unknown
        self.last = func(*args, **kwargs)
        if self.last.dtype != torch.float32 or self.last.shape[:1] != (self._rows,):
            raise _Unknown
        return self.last


def recognise(module: nn.Module, x: Tensor, outputs: int) -> TracedMlp | None:
    """The plain MLP that a module without hooks amounts to on the minibatch `x`, if it is one."""
    if not (calls := _calls(module, x)):
        return None
    trained, scored = calls
    layers = [detail for kind, detail in scored if kind == "linear"]
    if not layers or len(layers[-1][0]) != outputs or untrained(module):
        return None
    activation = scored[1][0] if len(scored) > 1 else "relu"
    if activation not in _ACTIVATIONS.values():
        return None
    dropout = next((rate for kind, rate in trained if kind == "dropout"), 0.0)

    def is_mlp(links: list[Link], rate: float) -> bool:
        between: list[Link] = [(activation, None)]
        if rate:
            between.append(("dropout", rate))
        expected = [link for layer in layers for link in (("linear", layer), *between)]
        same = _identities(links) == _identities(expected[: -len(between)])
        return rate < 1 and same

    def holds() -> bool:
        with Streams(x.device, 0), torch.inference_mode(False), torch.enable_grad():
            again = _calls(module, x)
        return again is not None and is_mlp(again[0], dropout) and is_mlp(again[1], 0)

    ours, theirs = [*(layer[0] for layer in layers), *(layer[1] for layer in layers)], list(module.parameters())
    each_once = sorted(map(id, ours)) == sorted(map(id, theirs))
    if not (is_mlp(trained, dropout) and is_mlp(scored, 0) and each_once):
        return None
    if any(weights.ndim != 2 or bias.shape != weights.shape[:1] for weights, bias in layers):
        return None
    starts = dict(zip(map(id, theirs), accumulate((one.numel() for one in theirs), initial=0), strict=False))
    order = torch.cat([torch.arange(one.numel()) + starts[id(one)] for one in ours])
    widths = [layers[0][0].shape[1], *(len(weights) for weights, _ in layers)]
    return TracedMlp(Layout(widths, activation, dropout), order, order.argsort(), holds)


def _calls(module: nn.Module, x: Tensor) -> tuple[list[Link], list[Link]] | None:
    """What it does in training and when scored, or None if that is more than a plain MLP does."""
    try:
        return _links(module.train(), x), _links(module.eval(), torch.cat([x[:4], x[:3]]))
    except (_Unknown, Exception):  # An error of the module's shows when it trains.
        return None


def _identities(links: list[Link]) -> list[Link]:
    return [(kind, tuple(map(id, detail)) if kind == "linear" else detail) for kind, detail in links]


def _links(module: nn.Module, x: Tensor) -> list[Link]:
    with _Recorder(x.clone()) as recorder:
        result = module(recorder.last)
    if result is not recorder.last:
        raise _Unknown
    return recorder.links


class TracedBlock(MlpBlock):
    """Its states are in the module's order, so a `StackedBlock` can load them."""

    def __init__(self, members: list[Trainee], task: Task, traced: TracedMlp) -> None:
        super().__init__(members, task, traced.layout)
        self._traced = traced

    def is_outdated(self) -> bool:
        return not self._traced.holds()

    def state(self, index: int) -> State:
        return _reordered(super().state(index), self._traced.inverse) | {"fixed": {}, "extra": {}}

    def load(self, index: int, state: State) -> None:
        super().load(index, _reordered(state, self._traced.order))


def first_state(module: nn.Module) -> State:
    return {"stack": torch.cat([*(one.detach().cpu().flatten() for one in module.parameters()), torch.zeros(1)])}


def _reordered(state: State, order: Tensor) -> State:
    rows, loss = state["stack"][:-1], state["stack"][-1:]
    return {"stack": torch.cat([rows.view(-1, len(order))[:, order].flatten(), loss])}
