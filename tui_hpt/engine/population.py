"""What the runner asks of a population, whatever its members are and wherever they train."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tui_hpt.config.hyperparameters import Params
from tui_hpt.errors import Problem

State = dict[str, Any]
"""All that a member has learnt: CPU tensors and plain data, sharing no memory with a live member."""


@dataclass
class Member:
    id: int
    params: Params
    seed: int
    data_seed: int
    step: int = 0
    scored: int = 0
    """Its step at the last evaluation, where the mean training loss starts."""
    error: str | None = None
    """What the user's code raised. The member has no state until it becomes a copy of another."""


@dataclass
class Score:
    step: int
    train: dict[str, float] = field(default_factory=dict)
    valid: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    """The user's own code raised this."""


@dataclass
class Snapshot:
    member: Member
    state: State


class WorkerLost(Problem):
    """Some members are gone with the process that held them. The run can go on from its last checkpoint."""


class Population(ABC):
    members: dict[int, Member]

    def settle(self) -> int:
        """Wait for training that is under way elsewhere. Returns the member-steps that `train` will now not yield."""
        return 0

    def workers(self) -> list[tuple[str, str, int, float]]:
        """Each worker's host, device, members and member-steps a second."""
        return []

    @abstractmethod
    def add(self, members: Sequence[Member]) -> None:
        """Nothing is allocated until they train."""

    @abstractmethod
    def waves(self, members: Sequence[int]) -> list[list[int]]:
        """Split members into sets that fit on the device together."""

    @abstractmethod
    def train(self, targets: Mapping[int, int]) -> Iterator[int]:
        """Train each member up to its target step, yielding the member-steps done every so often.

        The caller may save, or give up and call again later, at any yield: results do not depend on it.
        """

    @abstractmethod
    def evaluate(self, *, valid: bool = True, train: bool = False) -> dict[int, Score]:
        """Score the members of the last `train`. `train` scores the whole training split."""

    @abstractmethod
    def copy(self, copies: Mapping[int, tuple[int, Params]]) -> None:
        """Give each member a donor's state and new hyperparameters, all from the population as it stands."""

    @abstractmethod
    def retune(self, member: int, params: Params) -> None: ...

    @abstractmethod
    def drop(self, member: int) -> None: ...

    @abstractmethod
    def snapshot(self, member: int) -> Snapshot: ...

    @abstractmethod
    def test(self, snapshot: Snapshot) -> dict[str, float] | None:
        """The test split's scores, if there is one."""

    @abstractmethod
    def weights(self, snapshot: Snapshot) -> dict[str, Any]:
        """The snapshot as plain PyTorch loads it: a `state_dict`, and whatever says how to use it."""

    @abstractmethod
    def rates(self) -> dict[int, list[float]]:
        """Each layer's effective learning rate at the next step, for the members just scored. Changes nothing."""

    @abstractmethod
    def kind(self, member: int) -> Hashable:
        """Equal for members whose steps are the same work."""

    @abstractmethod
    def step_seconds(self, member: Member) -> float:
        """The time for a step of such a member, trained alone. Changes nothing."""

    @abstractmethod
    def disk_bytes(self) -> int:
        """About the most that the members' checkpoints and swap files will take."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
