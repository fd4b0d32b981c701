"""Who is writing a run, if anyone, and how far they have got.

The writer holds a lock that the kernel releases when its process ends, however it ends, so neither a
reboot nor a reused process id makes a dead run look alive. Some shared file systems do not carry
locks between hosts, and some have none at all, so the writer also keeps a heartbeat file fresh.
"""

import contextlib
import errno
import fcntl
import os
import secrets
import socket
import threading
import time

import msgspec

from tui_hpt.errors import InputError, Problem
from tui_hpt.files import exclusively, write_atomically
from tui_hpt.journal.runs import Run, unwritable

BEAT = 5.0
STALE = 120.0
"""Seconds after which another host's heartbeat counts as gone. NFS may cache a file's times for 60."""
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


class Heartbeat(msgspec.Struct):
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
    silent: dict[int, float] = {}
    """The members that have given no sign of life for unusually long, and for how many seconds."""
    born: float = 0.0
    """When the process started, which tells it from a later one with the same id."""


class LostLock(Problem):
    pass


def read_heartbeat(run: Run) -> Heartbeat | None:
    try:
        return msgspec.json.decode((run.folder / "pulse.json").read_bytes(), type=Heartbeat)
    except (OSError, ValueError):
        return None


def is_live(run: Run) -> bool:
    return _is_held(run) or _other_host(run) is not None


def doubtful_host(run: Run) -> str | None:
    """The other host whose heartbeat is the only sign that the run is live. A killed writer leaves one behind."""
    return None if _is_held(run) else _other_host(run)


def wait_for_next_beat(run: Run) -> None:
    """Returns once another host's heartbeat has beaten again or counts as gone, which takes `STALE` seconds at most."""
    last_beat, deadline = _last_beat(run), time.monotonic() + STALE
    while _other_host(run) and _last_beat(run) == last_beat and time.monotonic() < deadline:
        time.sleep(0.2)


def _is_held(run: Run) -> bool:
    try:
        with (run.folder / "lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError as error:
        return error.errno in _NO_LOCKS and _is_beating_here(run)
    return False


def _is_beating_here(run: Run) -> bool:
    """Whether the heartbeat is of a process on this host that still runs."""
    import psutil

    heartbeat = read_heartbeat(run)
    try:
        process = psutil.Process(heartbeat.pid) if heartbeat and heartbeat.host == socket.gethostname() else None
        return bool(
            heartbeat and process and abs(process.create_time() - heartbeat.born) < 2 and process.status() != "zombie"
        )
    except psutil.Error:
        return False


def _other_host(run: Run) -> str | None:
    if time.time() - _last_beat(run) >= STALE:
        return None
    heartbeat = read_heartbeat(run)
    return heartbeat.host if heartbeat and heartbeat.host != socket.gethostname() else None


def _last_beat(run: Run) -> float:
    try:
        return (run.folder / "pulse.json").stat().st_mtime
    except OSError:
        return 0.0


class RunLock:
    """The sole right to write a run. A child process that is given `descriptor` takes it over."""

    def __init__(self, run: Run, descriptor: int | None = None) -> None:
        import psutil

        self.run, self._path = run, run.folder / "pulse.json"
        self.heartbeat = Heartbeat(socket.gethostname(), secrets.token_hex(8), os.getpid(), "starting")
        self.heartbeat.born = psutil.Process().create_time()
        self._released = threading.Event()
        self._checked = time.time()
        run.require_owner()
        try:
            with exclusively(run.folder / "claiming"):  # Without locks, two could both find the run free.
                self.descriptor = _acquire(run) if descriptor is None else descriptor
                try:
                    self._write()
                except OSError:
                    os.close(self.descriptor)
                    raise
        except OSError as error:
            raise unwritable(error) from None
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def publish(self) -> None:
        self.verify()
        with contextlib.suppress(OSError):  # A disk that is full for a moment must not end the run.
            self._write()

    def verify(self) -> None:
        """Call before any write. A process that was frozen past `STALE` may have been replaced meanwhile."""
        if time.time() - self._checked > 1:
            if (heartbeat := read_heartbeat(self.run)) and heartbeat.token != self.heartbeat.token:
                raise LostLock(f"Run {self.run.id} has been taken over on {heartbeat.host}")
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
                if (heartbeat := read_heartbeat(self.run)) and heartbeat.token == self.heartbeat.token:
                    self._path.unlink()
        os.close(self.descriptor)

    def _write(self) -> None:
        write_atomically(self._path, msgspec.json.encode(self.heartbeat), durable=False)

    def _beat(self) -> None:
        while not self._released.wait(BEAT):
            with contextlib.suppress(OSError):
                os.utime(self._path)


def delete(run: Run) -> None:
    """Only a run that nobody is writing can go."""
    lock = RunLock(run)
    try:
        run.journal.unlink(missing_ok=True)  # From here on it is in no list, even if the rest takes long.
    finally:
        lock.release()  # NFS keeps a folder for as long as a file in it is open.
    run.delete()


def _acquire(run: Run) -> int:
    descriptor = os.open(run.folder / "lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    for _ in range(50):  # Whoever asks for the status holds the lock for an instant.
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
            continue
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            if _is_beating_here(run):
                break
        if not _other_host(run):
            return descriptor
        break
    os.close(descriptor)
    where = f" on {host}" if (host := _other_host(run)) else ""
    raise InputError(f"Run {run.id} is running already{where}. Watch it with: hpt-tui attach {run.reference}")
