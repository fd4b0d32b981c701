"""What the runner and a worker say to each other. A worker gets one command at a time, and replies to each.

The runner imports this module, and so it needs no torch. Files are named from the run's folder.
"""

import secrets
import signal
from pathlib import Path
from typing import Any

from msgspec import Struct

from tui_hpt.errors import Failure
from tui_hpt.work import Score, StateId, Work

WHERE_SIGNAL = signal.SIGURG
"""Makes a worker print where it is. Hardly any program has a use for it, and by default it does nothing."""
MAKING_WAY = "_make_way"
"""The function that is in that stack while a worker saves or closes members to make room for others."""
SMALLER_BLOCKS = "Memory is short, so fewer members are stacked than usual. That changes how their sums round"
READS_FROM, NO_SCORE_YET = "Scores are read from", "The metric has not appeared so far"
"""These start notes on scripts."""
_STATES = "checkpoints/states"


def new_file(run_folder: Path) -> str:
    """A name for a state that a worker is about to write."""
    (run_folder / _STATES).mkdir(parents=True, exist_ok=True)
    return f"{_STATES}/{secrets.token_hex(8)}.pt"


class Saved(Struct, frozen=True):
    """Where a state lies on disk."""

    file: str
    keys: tuple[str | int, ...] = ()
    """They lead to it, where the file holds more."""
    step: int | None = None
    """How far it has got, if it was saved between two evaluations."""


class Seat(Struct):
    """What one worker may use."""

    number: int = 0
    device: str = "auto"
    threads: int | None = None
    share: float = 1
    """Its part of the device's memory."""
    cards: str | None = None
    """Its CUDA_VISIBLE_DEVICES, if it has cards of its own."""
    cores: list[int] = []
    resident: int | None = None
    """The most members on its device at once, where memory has run out with more."""
    graphs: bool = True
    """False once a step could not be captured."""


class Survey(Struct):
    """Reply with the numbers of the cards that may be used, the least used first, and with notes."""

    device: str
    allowed: list[int]


class Pack(Struct):
    """Read the data into a file, for workers on other hosts. Reply whether that could be done."""

    start: "Start"
    file: str


class Start(Struct):
    """Read the data and load the user's code. The reply is `Ready`."""

    preset: dict[str, Any]
    folder: str
    seat: Seat
    packed_data: str | None = None


class Ready(Struct):
    machine: dict[str, Any]
    host: str
    metric: str
    notes: list[str]
    rows: int | None = None
    valid_rows: int | None = None
    baseline: dict[str, float] | None = None
    data_fingerprint: str | None = None
    card: str | None = None
    """The UUID of its CUDA device."""


class Reads(Struct):
    """Which hyperparameters the user's code has shown an interest in so far."""

    known: set[str] = set()
    """Read anywhere, or spelled out in the source."""
    when_built: set[str] = set()
    when_trained: set[str] = set()


class Plan(Struct):
    """Say which of this work to do next. The reply is `Planned`."""

    work: list[Work]
    horizon: int
    in_turn: bool
    """One block is to finish before the next begins."""
    share: float = 1
    """The worker's part of its device, which shrinks when others join it."""


class Planned(Struct):
    blocks: list[list[int]]
    """Members that fit on the device together, by block."""
    disk: int
    """About the most bytes that checkpoints of all the work will take, or 0 while that is unknown."""
    reads: Reads | None = None
    """For models, which planning builds."""
    stack: int = 1
    """In a search, about how many members of this kind would share a block."""
    takes_turns: bool = False
    """None of this work would, so its results are the same on any worker."""


class Train(Struct):
    """Begin a batch. The reply is `Trained`, and `Continue` takes it further until that has scores."""

    batch: int
    work: list[Work]
    horizon: int
    sources: dict[int, Saved]
    """For the members that start from a file."""
    release: set[StateId]
    """The worker's states that are wanted no more, once this batch has begun."""
    again: bool = False
    """The batch has been scored before, and its states were lost."""
    limit: int | None = None
    """`train.steps` as it stands, which steering may have changed."""


class Continue(Struct):
    pass


class Trained(Struct):
    member_steps: int
    """Those of the whole batch so far."""
    scores: list[Score] | None = None
    failures: dict[int, Failure] = {}
    reads: Reads | None = None
    rates: dict[int, list[float]] = {}
    """Each layer's effective learning rate, by member."""
    step_seconds: dict[int, float] = {}
    notes: list[str] = []
    most_at_once: int = 0
    """The most members that have been on the worker's device together."""
    command: list[str] = []
    """The words of a script that has just been launched."""
    quiet: float = 0.0
    """For how many seconds that has printed nothing."""
    finished: list[int] = []
    """Members that have ended by themselves, with no score after their last."""


class Release(Struct):
    """End the scripts of these states, and forget them."""

    states: set[StateId]


class Pause(Struct):
    """Hold a script that is running, until the next command that trains."""


class Measure(Struct):
    """Reply with the number of workers like this one that its card and its host have room for."""


class Save(Struct):
    """Write states, and those of a batch under way. The reply is `Stored`."""

    states: list[StateId]
    under_way: bool
    durable: bool


class Stored(Struct):
    states: dict[StateId, Saved]
    under_way: dict[int, Saved]


class Export(Struct):
    """Write the state that `work` made as plain PyTorch loads it. The reply is the file."""

    state: StateId
    work: Work
    horizon: int
    source: Saved | None


class Test(Export):
    """Score that state on the test split. The reply is a `Tested`, or None if there is nothing to say."""


class Close(Struct):
    pass


Command = Survey | Pack | Start | Plan | Train | Continue | Release | Pause | Measure | Save | Export | Close


class Reply(Struct):
    value: Any
    gained: set[StateId] = set()
    gone: set[StateId] = set()
    """How the states that the worker has, in a block or waiting, have changed since its last reply."""
    lost: dict[StateId, Failure] = {}
    """Those that the user's code would not give up."""
    imported: dict[str, str] = {}
    """The fingerprints of the project's modules that were imported since the last reply."""


class Refused(Struct):
    """The run cannot go on."""

    error: Exception


class Doing(Struct):
    """What a long start is busy with."""

    text: str


class Output(Struct):
    printed: bytes


Message = Reply | Refused | Doing | Output | Failure
"""A `Failure` says that the command came to nothing, and the worker is gone or has to go."""
