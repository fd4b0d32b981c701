"""A block is some members that train as one. A blueprint knows who can share a block, and builds it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import torch

from tui_hpt.data.streams import Streams
from tui_hpt.engine.messages import Reads
from tui_hpt.engine.trainee import State, Trainee

Metrics = dict[str, float]

BLOCK_BYTES = 2_000_000_000
"""The most that a block of several members takes. Beyond it, a step is arithmetic and stacking gains nothing."""


class Block(ABC):
    """Its members are at the same step. An index is a place in `members`."""

    members: list[Trainee]
    probes = False
    """It can tell its effective learning rates."""
    has_ended = False
    """At the last evaluation, its member said that its training is complete."""

    @abstractmethod
    def train(self, steps: int, deadline: float) -> int:
        """Train every member for up to `steps` steps, and return how many were taken.

        It takes at least one, and may stop early once `time.monotonic()` passes `deadline`.
        """

    @abstractmethod
    def take_losses(self) -> list[float] | None:
        """Return each member's summed minibatch loss since the last call, or None if its code reported none."""

    @abstractmethod
    def evaluate(self, split: str) -> list[Metrics] | None:
        """Score every member on a split, and return their metrics in order, or None if there is no such split."""

    @abstractmethod
    def state(self, index: int) -> State:
        """Return a copy of all that the member at `index` has learnt, for `load` to take."""

    @abstractmethod
    def load(self, index: int, state: State) -> None:
        """Replace what the member at `index` has learnt with a state, which may be another member's."""

    @abstractmethod
    def retune(self) -> None:
        """Take up the members' mutable hyperparameters, which have changed."""

    def is_outdated(self) -> bool:
        """Whether its members must be built anew before they go on."""
        return False

    def rates(self) -> list[list[float]]:
        """Take a step, and give each member's effective learning rate in each layer."""
        return []

    def close(self) -> None:  # noqa: B027 (most blocks hold nothing but memory)
        """Release what the block holds. It will not be used again."""


class Blueprint(ABC):
    measures = False
    """It learns a member's sizes by training it."""

    @abstractmethod
    def key(self, member: Trainee) -> Hashable:
        """Return a value that is equal for members that can share a block."""

    @abstractmethod
    def block_size(self, member: Trainee) -> int:
        """The most members of this key in a block. By rule and never by timing, so that results repeat."""

    @abstractmethod
    def bytes(self, member: Trainee) -> int:
        """The device memory that one member holds for as long as it is in a block, or 0 while that is unknown."""

    def working_bytes(self, member: Trainee) -> int:
        """What it takes besides, while its block trains or is scored."""
        return 0

    @abstractmethod
    def stored_bytes(self, member: Trainee) -> int:
        """The size of its state."""

    def take_measured(self) -> bool:
        """Whether it has measured a member since the last call."""
        return False

    def reads(self) -> Reads | None:
        """Which hyperparameters the user's code has read so far, if they go to such code."""
        return None

    def parameters(self, member: Trainee) -> int:
        """The number of its trainable weights, or 0 where the model is not ours to see."""
        return 0

    def has_test(self) -> bool:
        """Whether `Block.evaluate` may have scores for the test split."""
        return True

    @abstractmethod
    def build(self, members: list[Trainee], states: Sequence[State | None]) -> Block:
        """Return a block of these members, each in its state. One without a state starts afresh from its seed."""

    @abstractmethod
    def weights(self, member: Trainee, state: State) -> dict[str, Any]:
        """Return a state for export: a `state_dict` that plain PyTorch loads, and whatever says how to use it."""


class OwnStreams:
    """The global random streams of a block's first member. A copy gets fresh ones, and never its donor's."""

    def __init__(self, member: Trainee, device: torch.device) -> None:
        self._member, self._device = member, device
        self.current = self._fresh()

    def state(self, index: int) -> State:
        return {} if index else {"streams": self.current.state, "owner": self._member.id}

    def load(self, index: int, state: State) -> None:
        if not index:
            self.current = self._fresh()
            self.current.state = state["streams"] if state.get("owner") == self._member.id else {}

    def _fresh(self) -> Streams:
        return Streams(self._device, self._member.seed, self._member.step, 1, nested=False)
