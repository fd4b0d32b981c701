"""Who is writing a run, if anyone, and how far they have got.

The writer holds a lock that the kernel releases when its process ends, however it ends, so neither a
reboot nor a reused process id makes a dead run look alive. Some shared file systems do not carry
locks between hosts, so the writer also keeps a pulse file fresh.
"""

import contextlib
import fcntl
import os
import secrets
import socket
import threading
import time
import weakref

import msgspec

from tui_hpt.errors import InputError, Problem
from tui_hpt.files import write_atomically
from tui_hpt.journal.runs import Run, unwritable

BEAT = 5.0
STALE = 120.0
"""Seconds after which another host's pulse counts as gone. NFS may cache a file's times for 60."""


class Pulse(msgspec.Struct):
    host: str
    token: str
    pid: int
    doing: str = ""
    """What is going on, while it is not training."""
    step: int = 0
    member_steps: int = 0
    planned: int = 0
    """Member-steps in all, unless the run stops early."""
    seconds: float = 0.0
    speed: float = 0.0
    """Member-steps a second, of late."""
    left: float | None = None
    workers: list[tuple[str, str, int, float]] = []
    """Each one's host, device, members and speed, if the run has any."""


class LostClaim(Problem):
    pass


def read_pulse(run: Run) -> Pulse | None:
    try:
        return msgspec.json.decode((run.folder / "pulse.json").read_bytes(), type=Pulse)
    except (OSError, ValueError):
        return None


def is_live(run: Run) -> bool:
    try:
        with (run.folder / "lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return _other_host(run) is not None


def _other_host(run: Run) -> str | None:
    with contextlib.suppress(OSError):
        if time.time() - (run.folder / "pulse.json").stat().st_mtime < STALE:
            pulse = read_pulse(run)
            return pulse.host if pulse and pulse.host != socket.gethostname() else None
    return None


class Claim:
    """The sole right to write a run. A child process that is given `descriptor` takes it over."""

    def __init__(self, run: Run, descriptor: int | None = None) -> None:
        self.run = run
        self.descriptor = _lock(run) if descriptor is None else descriptor
        self.pulse = Pulse(socket.gethostname(), secrets.token_hex(8), os.getpid(), "starting")
        self._path = run.folder / "pulse.json"
        self._released = threading.Event()
        self._checked = time.time()
        try:
            self._write()
        except OSError as error:
            os.close(self.descriptor)
            raise unwritable(error) from None
        _claims.add(self)
        threading.Thread(target=self._beat, name="pulse", daemon=True).start()

    def publish(self) -> None:
        self.verify()
        self._write()

    def verify(self) -> None:
        """Call before any write. A process that was frozen past `STALE` may have been replaced meanwhile."""
        if time.time() - self._checked > 1:
            if (pulse := read_pulse(self.run)) and pulse.token != self.pulse.token:
                raise LostClaim(f"Run {self.run.id} has been taken over on {pulse.host}")
            self._checked = time.time()

    @property
    def held(self) -> bool:
        return not self._released.is_set()

    def release(self, *, handed_over: bool = False) -> None:
        if not self.held:
            return
        self._released.set()
        if not handed_over:
            with contextlib.suppress(OSError):
                if (pulse := read_pulse(self.run)) and pulse.token == self.pulse.token:
                    self._path.unlink()
        os.close(self.descriptor)

    def _write(self) -> None:
        write_atomically(self._path, msgspec.json.encode(self.pulse), durable=False)

    def _beat(self) -> None:
        while not self._released.wait(BEAT):
            with contextlib.suppress(OSError):
                os.utime(self._path)


def delete(run: Run) -> None:
    """Only a run that nobody is writing can go."""
    claim = Claim(run)
    try:
        run.journal.unlink(missing_ok=True)  # From here on it is in no list, even if the rest takes long.
    finally:
        claim.release()  # NFS keeps a folder for as long as a file in it is open.
    run.delete()


def _drop_locks() -> None:
    """A forked process, such as a data loader, would keep a killed run looking alive."""
    for claim in _claims:
        if claim.held:
            claim.release(handed_over=True)


_claims: weakref.WeakSet[Claim] = weakref.WeakSet()
os.register_at_fork(after_in_child=_drop_locks)


def _lock(run: Run) -> int:
    run.require_owner()
    try:
        descriptor = os.open(run.folder / "lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    except OSError as error:
        raise unwritable(error) from None
    for _ in range(50):  # Whoever asks for the status holds the lock for an instant.
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
        else:
            if not _other_host(run):
                return descriptor
            break
    os.close(descriptor)
    where = f" on {host}" if (host := _other_host(run)) else ""
    raise InputError(f"Run {run.id} is running already{where}. Watch it with: hpt-tui attach {run.reference}")
