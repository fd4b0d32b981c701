"""Members that are the user's own training loop."""

import inspect
import shutil
import uuid
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from tui_hpt import usercode
from tui_hpt.config.data import TrainerData
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.loading import flatten
from tui_hpt.config.preset import Preset
from tui_hpt.config.secrets import from_environment
from tui_hpt.config.space import identity
from tui_hpt.engine import devices, storage
from tui_hpt.engine.block import Block, Blueprint, Metrics, OwnStreams
from tui_hpt.engine.messages import Reads
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.trainers import workdirs
from tui_hpt.engine.trainers.learning_rates import RateKeeper
from tui_hpt.errors import InputError

DONE = "done"
"""Among a trainer's scores, True says that the member's training is complete."""
_METHODS = {
    "__init__": ("params", "context"),
    "train": ("steps", "params"),
    "evaluate": (),
    "state_dict": (),
    "load_state_dict": ("state",),
}


class _Sizes(NamedTuple):
    stored: int = 0
    held: int = 0
    working: int = 0


class TrainerBlock(Block):
    def __init__(self, member: Trainee, blueprint: "TrainerBlueprint", state: State | None = None) -> None:
        self.members, self._blueprint = [member], blueprint
        self._workdir = blueprint.workdir(member)
        self._streams = OwnStreams(member, blueprint.device)
        self._loss: float | None = None
        self._rates, self._trained_with = RateKeeper(), blueprint.mutable_numbers(member)
        self._restore_files(state or {"files": {}})
        self._allocated_before: tuple[int, int] | None = devices.allocated(blueprint.device)
        with self._streams.current, usercode.blamed():
            self._trainer = blueprint.trainer(blueprint.watched(member, blueprint.read), blueprint.context(member))
        if state:
            self.load(0, state)

    def train(self, steps: int, deadline: float) -> int:
        """A whole interval in one call, since splitting it by the clock could change the result."""
        member, blueprint = self.members[0], self._blueprint
        old, self._trained_with = self._trained_with, blueprint.mutable_numbers(member)
        with self._streams.current, usercode.blamed(), self._rates.applying(old, self._trained_with):
            loss = self._trainer.train(steps, blueprint.watched(member, blueprint.applied))
            if loss is not None:
                self._loss = (self._loss or 0) + steps * usercode.number(
                    loss, "train() should return its mean loss, or None"
                )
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
            scores = dict(found)
            if self._allocated_before and split != "test":
                self._measure(*self._allocated_before)
            self.has_ended = isinstance(scores.get(DONE), bool | np.bool_) and bool(scores.pop(DONE))
            return [{str(metric): usercode.number(value, rule) for metric, value in scores.items()}]

    def state(self, index: int) -> State:
        with usercode.blamed():
            state = {"trainer": self._own_state(), "files": workdirs.read(self._workdir)}
        return state | {"loss": self._loss, "trained_with": self._trained_with} | self._streams.state(0)

    def load(self, index: int, state: State) -> None:
        given = {} if self._blueprint.loads else _checksums(state["trainer"])
        before = self._own_checksums() if given else {}
        self._restore_files(state)
        with self._streams.current, usercode.blamed():
            self._trainer.load_state_dict(storage.detached(state["trainer"]))
        if before:
            self._check_load(before, given)
        self._loss, self._trained_with = state["loss"], state.get("trained_with", self._trained_with)
        self._rates = RateKeeper()  # The load may have made new optimizers or schedulers.
        self._streams.load(0, state)

    def _measure(self, held_before: int, peak_before: int) -> None:
        """At its first score, since an optimizer's averages appear only with the first step."""
        self._allocated_before, blueprint = None, self._blueprint
        if (key := blueprint.key(self.members[0])) in blueprint.sizes:
            return
        stored, (held, peak) = storage.size(self._trainer.state_dict()), devices.allocated(blueprint.device)
        if peak:
            blueprint.sizes[key] = _Sizes(stored, max(1, held - held_before), peak - held if peak > peak_before else 0)
        else:  # The device does not tell. With Adam, the gradients are a third of the state.
            blueprint.sizes[key] = _Sizes(stored, 4 * stored // 3)

    def _own_state(self) -> Any:
        with usercode.blamed():
            return storage.detached(self._trainer.state_dict())

    def _own_checksums(self) -> dict[str, int]:
        with usercode.blamed():
            return _checksums(self._trainer.state_dict())

    def _restore_files(self, state: State) -> None:
        """A state of format 1 has none, and leaves the folder as it is."""
        self._workdir.mkdir(parents=True, exist_ok=True)
        if "files" in state:
            workdirs.restore(self._workdir, state["files"])

    def _check_load(self, before: dict[str, int], given: dict[str, int]) -> None:
        """A load that leaves a tensor as it was would make every copy and every resume a lie."""
        after = self._own_checksums()
        for place in sorted(before.keys() & given.keys() & after.keys()):
            if before[place] != given[place]:
                self._blueprint.loads = True
                if before[place] == after[place]:
                    raise InputError(f"code.trainer: load_state_dict did not restore {place}, which state_dict saves")

    def retune(self) -> None:
        """Each call of `train` brings the values."""

    def close(self) -> None:
        if hasattr(self._trainer, "close"):
            with usercode.blamed():
                self._trainer.close()
        if self.members[0].workdir.startswith("again"):
            shutil.rmtree(self._workdir, ignore_errors=True)


class TrainerBlueprint(Blueprint):
    measures = True

    def __init__(self, preset: Preset, device: torch.device, folder: Path, horizon: Callable[[Params], int]) -> None:
        self._preset, self.device, self._folder, self._horizon = preset, device, folder, horizon
        self.trainer = usercode.load(str(preset.code.trainer), "code.trainer")
        if isinstance(self.trainer, type):
            for name, arguments in _METHODS.items():
                try:
                    inspect.signature(getattr(self.trainer, name)).bind("self", *arguments)
                except (AttributeError, TypeError):
                    signature = f"{name}({', '.join(['self', *arguments])})"
                    raise InputError(f"code.trainer: the class needs {signature}") from None
        self.read: set[str] = set()
        self.applied: set[str] = set()
        """The names that were read from the values given to `__init__`, and from those given to `train`."""
        self.loads = False
        """`load_state_dict` has been seen to change a member's tensors."""
        self.sizes: dict[Hashable, _Sizes] = {}
        """By key, as measured."""
        self._has_built, self._sizes_told = False, 0

    def workdir(self, member: Trainee) -> Path:
        return self._folder / "work" / (member.workdir or f"member-{member.id}")

    def mutable_numbers(self, member: Trainee) -> dict[str, float]:
        mutable = self._preset.mutable
        return {name: value for name, value in member.params.items() if name in mutable and type(value) is float}

    def watched(self, member: Trainee, read: set[str]) -> usercode.Watched:
        return usercode.Watched(self._preset.for_code(member.params), read)

    def context(self, member: Trainee) -> dict[str, Any]:
        data = self._preset.data
        seeds = {"seed": member.seed, "data_seed": member.data_seed}
        table = from_environment(data.table()) if isinstance(data, TrainerData) else {}
        return seeds | {
            "device": str(self.device),
            "total_steps": self._horizon(member.params),
            "data": table,
            "workdir": str(self.workdir(member)),
        }

    def key(self, member: Trainee) -> Hashable:
        """A copy whose other values differ is built anew."""
        return identity({name: value for name, value in member.params.items() if name not in self._preset.mutable})

    def block_size(self, member: Trainee) -> int:
        return 1

    def bytes(self, member: Trainee) -> int:
        return self._sizes(member).held

    def working_bytes(self, member: Trainee) -> int:
        return self._sizes(member).working

    def stored_bytes(self, member: Trainee) -> int:
        return self._sizes(member).stored

    def take_measured(self) -> bool:
        told, self._sizes_told = self._sizes_told, len(self.sizes)
        return told < len(self.sizes)

    def _sizes(self, member: Trainee) -> _Sizes:
        """For a member that has yet to train, the last one that has stands in."""
        return self.sizes.get(self.key(member)) or next(reversed(self.sizes.values()), _Sizes())

    def reads(self) -> Reads:
        places, varied = self._preset.places, self._preset.varied
        when_built, when_trained = (usercode.among(varied, names, places) for names in (self.read, self.applied))
        return Reads(usercode.known(varied, self.read | self.applied, places), when_built, when_trained)

    def has_test(self) -> bool:
        return not isinstance(self.trainer, type) or hasattr(self.trainer, "test")

    def build(self, members: list[Trainee], states: Sequence[State | None]) -> Block:
        block = TrainerBlock(members[0], self, states[0])
        if not self._has_built and not states[0]:  # It goes to disk and back, so that a mistake shows at once.
            trial = self._folder / "work" / f"state-{uuid.uuid4().hex}.pt"
            try:
                storage.save(block.state(0), trial)
                block.load(0, storage.load(trial))
            finally:
                trial.unlink(missing_ok=True)
        self._has_built = True
        return block

    def weights(self, member: Trainee, state: State) -> dict[str, Any]:
        files = {name: entry["bytes"] for name, entry in state.get("files", {}).items() if "bytes" in entry}
        return {"state_dict": state["trainer"]} | ({"files": files} if files else {})


def _checksums(state: Any) -> dict[str, int]:
    """Of its dense tensors of several floats, by place. Counters and logged losses need no loading."""
    leaves = flatten(state) if isinstance(state, Mapping) else ()
    return {
        place: zlib.crc32(value.detach().cpu().contiguous().view(torch.uint8).numpy().data)
        for place, value in leaves
        if isinstance(value, torch.Tensor) and value.is_floating_point() and not value.is_sparse and value.numel() > 1
    }
