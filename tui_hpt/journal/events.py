"""The events of a journal, one JSON line each. A number that is not finite is stored as null.

Stored runs must open in every later version: give a new field a default, and raise `FORMAT` with a
migration for any other change.
"""

from typing import Any

from msgspec import UNSET, Struct, UnsetType

from tui_hpt.work import Fit

FORMAT = 2

Params = dict[str, Any]
Number = float | None
Metrics = dict[str, Number]


class Event(Struct, tag_field="type", tag=str.lower, omit_defaults=True, gc=False):
    pass


class Trial(Struct, omit_defaults=True):
    params: Params
    objective: float
    budget: float | None = None
    before: list[float] = []
    """For an interval of PBT: the score before it, and its place on the clock."""
    member: int = -1
    diverged: bool = False
    """It has no score, and `objective` means nothing."""
    loss: float | None = None
    """The validation loss, which decides between equal scores."""
    length: float | None = None
    """How long it trained, on the run's clock. None if that is unknown, or if all trained until patience ran out."""
    repeat: str = ""
    """In a comparison, names its seeds. Equal values under equal seeds are the same training."""
    at: float = 0
    """For a contender: when it had this score, on the run's clock."""
    schedule: list[tuple[float, Params]] = []
    """For a contender whose values changed: each set of values, and from when it held."""
    run: str = ""
    """For a contender: the run that trained it."""
    won: bool = False
    """For a contender: it was that run's winner, so that run holds its weights."""


class Origin(Struct):
    """Where a branch came from."""

    parent: str
    note: str
    trials: list[Trial] = []
    """They count in the branch's importance."""
    contenders: list[Trial] = []
    """The ancestors' results that the branch's own winner has to beat."""
    diverged: list[Params] = []
    """Values outside the branch's priors at which an ancestor diverged."""
    fingerprints: dict[str, str] = {}
    """Of the data and code that all these were trained with."""
    confirms: bool = False
    """It is no branch, but trains the parent's best again, with the parent's copy of the code."""


class Created(Event):
    """The first line."""

    format: int
    time: float
    title: str
    """The name of the preset that the run came from."""
    preset: dict[str, Any]
    name: str | None = None
    origin: Origin | None = None
    folder: str | None = None
    """The current folder when the run was started, which the user's code works in."""


class Started(Event):
    """Training begins, or begins again after a resume."""

    host: str
    device: str
    threads: int
    metric: str
    maximize: bool
    rows: int | None
    """Rows in the training split."""
    fingerprints: dict[str, str] = {}
    """A hash of each file that the preset names, and of data that comes from no such file."""
    baseline: Metrics | None = None
    """What a constant guess scores on validation."""
    notes: list[str] = []
    """How the data was read, and anything else worth knowing from the start."""
    valid_rows: int | None = None
    """Rows in the validation split."""
    horizon: int | None = None
    """The first budget on the run's clock, which schedules and brackets keep when a run is extended."""
    machine: dict[str, Any] = {}
    """What an exact resume needs to find again: device, threads, processor and library versions."""


class Imported(Event):
    """The user's code has imported more of its project's modules."""

    fingerprints: dict[str, str]


class Stacks(Event):
    """A search has found that up to this many of its members can train as one block."""

    size: int


class Steer(Event):
    """What a user asked of a live run. What came of it follows as decisions."""

    action: str
    """retune, replace, protect, unprotect, drop or budget."""
    member: int | None = None
    donor: int | None = None
    params: Params = {}
    assignments: list[str] = []
    round: int = 0
    """How many evaluations came before it."""
    step: int = 0


class Amend(Event):
    """A resume or an act of steering has changed the preset. `preset` holds from here on."""

    preset: dict[str, Any]


class Rewind(Event):
    """A resume in format 1. What lies between byte `offset` and this line is void, and `preset` holds from here on."""

    offset: int
    preset: dict[str, Any]


class Note(Event):
    text: str


class Add(Event):
    member: int
    params: Params
    seed: int
    """Seeds the first weights."""
    data_seed: int
    """Seeds the data order. Members that compete share it."""
    group: int = 0
    """The member's bracket or cell."""


class Launched(Event):
    """A member's command has been started, with these words."""

    member: int
    command: list[str]


class Scores(Event):
    """One evaluation of a batch of members that trained together, in columns."""

    members: list[int]
    steps: list[int]
    train: dict[str, list[Number]]
    valid: dict[str, list[Number]]
    seconds: float
    member_steps: int
    errors: dict[int, str] = {}
    """Why members failed."""
    batch: int | None = None
    """Names the states that were scored. In format 1 the batches are numbered in order."""
    ended: list[int] = []
    """The members that have ended by themselves with this score."""
    took: float | None = None
    """The seconds that the batch took its worker. In format 1 that is the time since the batch before."""
    worker: int = 0


class Replace(Event):
    step: int
    member: int
    donor: int
    reason: str
    params: Params
    """The member's searched values from now on."""
    old: Params
    member_score: Number
    donor_score: Number
    """The two scores that were compared; for Welch's test, the means of the windows."""
    t: Number | UnsetType = UNSET
    """Null where both windows are constant, which makes it infinite."""
    df: Number | UnsetType = UNSET
    p: Number | UnsetType = UNSET
    member_scores: list[float] = []
    donor_scores: list[float] = []


class Retune(Event):
    step: int
    members: list[int]
    params: Params
    reason: str


class Promote(Event):
    """Members of a search are to train up to a place on the run's clock, and pause there."""

    members: list[int]
    until: int


class Drop(Event):
    """A member trains no more: it was `cut`, or `dropped` by its user, or it `diverged`, `failed` or `ended`."""

    step: int
    member: int
    reason: str
    margin: Number = None
    """How far a cut member's score fell short of the last survivor's."""
    error: str | None = None
    """Why its state could not be saved or made again, if it failed between evaluations."""


class Rung(Event):
    step: int
    at: int
    """Its place on the run's clock: the step or, where batch sizes differ, the epoch."""
    group: int
    members: list[int]
    """Those who trained up to this rung, best first."""
    scores: list[Number]
    kept: int


class Best(Event):
    """The run's best weights so far are those that this member had at this step."""

    step: int
    member: int
    valid: Metrics


class Rates(Event):
    """Each layer's effective learning rate: the size of its update over the size of its gradient."""

    members: list[int]
    steps: list[int]
    layers: list[list[Number]]


class Timing(Event):
    """Seconds for an epoch of one member of each group, trained alone."""

    groups: list[int]
    seconds: list[float]


class Paused(Event):
    paused: bool


class Ended(Event):
    status: str
    reason: str
    seconds: float
    member_steps: int
    test: Metrics | None = None
    fit: Fit | None = None


Decision = Add | Replace | Retune | Promote | Drop | Rung | Best | Steer
"""What a method or its user decides. None holds a clock time, so equal runs make equal decisions."""

Setting = Created | Started | Imported | Stacks | Rewind | Amend
AnyEvent = Setting | Note | Launched | Scores | Rates | Timing | Paused | Ended | Decision
