"""Members that are the user's own training loop."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from tui_hpt import usercode
from tui_hpt.config.data import TrainerData
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.loading import flatten
from tui_hpt.config.preset import Preset
from tui_hpt.config.secrets import from_environment
from tui_hpt.config.space import identity
from tui_hpt.engine import storage
from tui_hpt.engine.block import Block, Blueprint, Metrics, OwnStreams, among, unread
from tui_hpt.engine.population import Member, State
from tui_hpt.errors import InputError

_METHODS = {
    "__init__": ("params", "context"),
    "train": ("steps", "params"),
    "evaluate": (),
    "state_dict": (),
    "load_state_dict": ("state",),
}


class TrainerBlock(Block):
    def __init__(self, member: Member, blueprint: "TrainerBlueprint") -> None:
        self.members, self._blueprint = [member], blueprint
        self._streams = OwnStreams(member, blueprint.device)
        self._loss: float | None = None
        with self._streams.current, usercode.blamed():
            self._trainer = blueprint.trainer(blueprint.watched(member, blueprint.read), blueprint.context(member))

    def train(self, steps: int, deadline: float) -> int:
        """A whole interval in one call, since splitting it by the clock could change the result."""
        with self._streams.current, usercode.blamed():
            loss = self._trainer.train(steps, self._blueprint.watched(self.members[0], self._blueprint.applied))
            if loss is not None:
                self._loss = (self._loss or 0) + steps * _number(loss, "train() should return its mean loss, or None")
        return steps

    def take_losses(self) -> list[float] | None:
        loss, self._loss = self._loss, None
        return None if loss is None else [loss]

    def evaluate(self, split: str) -> list[Metrics] | None:
        name = "test" if split == "test" else "evaluate"
        if not hasattr(self._trainer, name):
            return None
        with self._streams.current, usercode.blamed():
            found, rule = getattr(self._trainer, name)(), f"{name}() should return a dict of numbers"
            if not isinstance(found, Mapping):
                raise TypeError(f"{rule}, not {type(found).__name__}")
            return [{str(metric): _number(value, rule) for metric, value in found.items()}]

    def state(self, index: int) -> State:
        with usercode.blamed():
            own = storage.detached(self._trainer.state_dict())
        return {"trainer": own, "loss": self._loss} | self._streams.state(0)

    def load(self, index: int, state: State) -> None:
        given = {} if self._blueprint.loads else _tensors(state["trainer"])
        before = _tensors(self.state(0)["trainer"]) if given else {}
        with self._streams.current, usercode.blamed():
            self._trainer.load_state_dict(storage.detached(state["trainer"]))
        if before:
            self._check_load(before, given)
        self._loss = state["loss"]
        self._streams.load(0, state)

    def _check_load(self, before: dict[str, torch.Tensor], given: dict[str, torch.Tensor]) -> None:
        """A load that leaves a tensor as it was would make every copy and every resume a lie."""
        after = _tensors(self.state(0)["trainer"])
        for place in sorted(before.keys() & given.keys() & after.keys()):
            if not torch.equal(before[place], given[place]):
                self._blueprint.loads = True
                if torch.equal(before[place], after[place]):
                    raise InputError(f"code.trainer: load_state_dict did not restore {place}, which state_dict saves")

    def retune(self) -> None:
        """Each call of `train` brings the values."""

    def close(self) -> None:
        if hasattr(self._trainer, "close"):
            with usercode.blamed():
                self._trainer.close()


class TrainerBlueprint(Blueprint):
    def __init__(self, preset: Preset, device: torch.device, folder: Path, horizon: Callable[[Params], int]) -> None:
        self._preset, self.device, self._folder, self._horizon = preset, device, folder, horizon
        self.trainer = usercode.load(str(preset.code.trainer), "code.trainer")
        for name, arguments in _METHODS.items() if isinstance(self.trainer, type) else ():
            try:
                inspect.signature(getattr(self.trainer, name)).bind("self", *arguments)
            except (AttributeError, TypeError):
                raise InputError(f"code.trainer: the class needs {name}({', '.join(['self', *arguments])})") from None
        self.read: set[str] = set()
        self.applied: set[str] = set()
        """The names that were read from the values given to `__init__`, and from those given to `train`."""
        self.loads = False
        """`load_state_dict` has been seen to change a member's tensors."""
        self._size: int | None = None
        self._first: TrainerBlock | None = None

    def watched(self, member: Member, read: set[str]) -> usercode.Watched:
        return usercode.Watched(self._preset.for_code(member.params), read)

    def context(self, member: Member) -> dict[str, Any]:
        workdir = self._folder / "work" / f"member-{member.id}"
        workdir.mkdir(parents=True, exist_ok=True)
        data = self._preset.data
        seeds = {"seed": member.seed, "data_seed": member.data_seed}
        table = from_environment(data.table()) if isinstance(data, TrainerData) else {}
        return seeds | {
            "device": str(self.device),
            "total_steps": self._horizon(member.params),
            "data": table,
            "workdir": str(workdir),
        }

    def key(self, member: Member) -> Hashable:
        """A copy whose other values differ is built anew."""
        return identity({name: value for name, value in member.params.items() if name not in self._preset.mutable})

    def block_size(self, member: Member) -> int:
        return 1

    def bytes(self, member: Member) -> int:
        return 4 * self.stored_bytes(member) // 3

    def stored_bytes(self, member: Member) -> int:
        """The first trainer stands for all. Its state goes to disk and back, so that a mistake shows at once."""
        if self._size is None:
            try:
                self._first = TrainerBlock(member, self)
            except usercode.UserError:
                return 0  # It fails again, alone, when it is built to train.
            self._first.load(0, storage.round_trip(state := self._first.state(0)))
            self._size = 3 * storage.size(state)  # An optimizer's two averages appear only with the first step.
        return self._size

    def objections_once_trained(self) -> list[str]:
        preset, varied = self._preset, set(self._preset.varied)
        read, applied = among(varied, self.read, preset), among(varied, self.applied, preset)
        return unread(varied - read - applied, "code.trainer", preset) or [
            f"code.mutable: train() never reads '{name}' from its params, so new values would be reported "
            "and never used. Apply it on each call"
            for name in (read & preset.mutable - applied if preset.method.retunes else ())
        ]

    def build(self, members: list[Member], states: Sequence[State | None]) -> Block:
        first, self._first = self._first, None
        if first and first.members[0] is members[0] and not states[0]:
            return first
        if first:
            first.close()
        block = TrainerBlock(members[0], self)
        if states[0]:
            block.load(0, states[0])
        return block

    def weights(self, member: Member, state: State) -> dict[str, Any]:
        return {"state_dict": state["trainer"]}


def _tensors(state: Any) -> dict[str, torch.Tensor]:
    """Its dense tensors of several floats, by place. Counters and logged losses need no loading."""
    leaves = flatten(state) if isinstance(state, Mapping) else ()
    return {
        place: value
        for place, value in leaves
        if isinstance(value, torch.Tensor) and value.is_floating_point() and not value.is_sparse and value.numel() > 1
    }


def _number(value: Any, rule: str) -> float:
    try:
        return float(value.detach() if isinstance(value, torch.Tensor) else value)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"{rule}, not {type(value).__name__}") from None
