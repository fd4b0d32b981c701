"""The errors that reach users as a message and never as a traceback."""

import difflib
import errno
import re
import signal
from collections.abc import Iterable
from typing import Literal, NamedTuple


class Problem(Exception):
    """A failure whose message is all that the user needs."""

    exit_status = 1


class InputError(Problem):
    """The user asked for something that cannot be done."""

    exit_status = 2


class MetricNeeded(InputError):
    """No metric was named, and the first member has shown which there are."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"Which score is to be tuned? Name one with --metric or train.metric: {', '.join(names)}")
        self.names = names

    def __reduce__(self) -> tuple[type, tuple[list[str]]]:
        return type(self), (self.names,)


NO_METRIC = "your code gives no"
Cause = Literal["code", "timeout", "crash", "memory", "device", "signal", "disk", "graph"]
"""The first two are the member's own doing, and the next three may be. Two come from outside, and the last is ours."""
NO_GRAPH = "The step could not be captured as a CUDA graph"


class Failure(NamedTuple):
    text: str
    cause: Cause = "code"
    shared: bool = False
    """It ended a block of several members, any of which may be at fault."""


_SIGNS: dict[Cause, str] = {
    "disk": r"No space left on device|Disk quota exceeded|PytorchStreamWriter failed writing|unexpected pos \d+ vs",
    "memory": r"out of memory|allocate memory|_ALLOC_FAILED",
    "graph": NO_GRAPH,
    "device": r"CUDA error|device-side assert|CUDNN_STATUS_|CUBLAS_STATUS_|NCCL error",
    "signal": r"is killed by signal: (Terminated|Killed|Hangup|Interrupt)|DataLoader worker .* exited unexpectedly$",
}
"""torch raises RuntimeError for all of these, so only its words tell them apart."""


def cause_of(error: BaseException) -> Cause:
    """What lies behind an error, or behind one that it was raised from."""
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    for one in chain:
        if isinstance(one, OSError) and one.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return "disk"
        if isinstance(one, MemoryError):
            return "memory"
        if (cause := cause_in(str(one))) != "code":
            return cause
    return "code"


def cause_in(text: str) -> Cause:
    return next((cause for cause, sign in _SIGNS.items() if re.search(sign, text)), "code")


def death(status: int) -> Failure:
    """Of a process that should have gone on. A negative status is a signal."""
    if status >= 0:
        return Failure(f"The process exited with status {status}", "crash")
    name = signal.Signals(-status).name if -status in [*signal.Signals] else f"signal {-status}"
    hint = ", as happens when memory runs out" if -status == signal.SIGKILL else ""
    is_from_outside = -status in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
    return Failure(f"The process was ended by {name}{hint}", "signal" if is_from_outside else "crash")


def suggest(word: str, names: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or all of them when none is near."""
    by_case = {name.lower(): name for name in names}
    if near := difflib.get_close_matches(word.lower()[:100], by_case, n=1):
        return f"Did you mean '{by_case[near[0]]}'?"
    valid = list(by_case.values())
    more = ", …" if len(valid) > 30 else ""
    return f"Choose from: {', '.join(valid[:30])}{more}." if valid else ""
