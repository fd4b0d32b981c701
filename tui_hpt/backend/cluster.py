"""Workers on a Ray cluster. Ray places a relay for each, which starts the same worker process as on one host."""

import contextlib
import logging
import os
import queue
import socket
import tempfile
import threading
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tui_hpt.backend import links, seats
from tui_hpt.config.preset import Preset
from tui_hpt.config.secrets import variables
from tui_hpt.engine import messages as m
from tui_hpt.errors import Failure, InputError, Problem
from tui_hpt.files import write_atomically
from tui_hpt.journal.runs import Run
from tui_hpt.text import counted

Files = dict[str, bytes]
"""By their names in the run's folder."""
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DEDUP_LOGS": "0",
    # That handler aborts the process three seconds after SIGTERM, while the run is still saving.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}


class Cluster:
    """A process joins only one in its life, since Ray reads its settings once."""

    def __init__(self, run: Run, preset: Preset, folder: str) -> None:
        self._run, self._preset, self._folder = run, preset, folder
        os.environ.update(_SETTINGS)
        try:
            import ray
        except ImportError:
            raise InputError("compute.address: a cluster needs Ray. Install the extra: pip install '.[ray]'") from None
        address = str(preset.compute.address)
        host, _, port = address.rpartition(":")
        try:
            if host:  # Ray itself would try for minutes.
                socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
            ray.init(address, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ray.exceptions.RayError) as error:
            raise Problem(f"compute.address: cannot join the Ray cluster at {address}: {error}") from None

    def seats(self, threads: int) -> list[m.Seat]:
        """Ray would wait for ever for what it does not have, so that is refused here."""
        import ray

        count = self._preset.compute.first_workers
        gpus = seats.gpus_each(self._preset, ray.cluster_resources().get("GPU", 0))
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        room = sum(min(node.get("CPU", 0) // threads, seats.fitting(node.get("GPU", 0), gpus)) for node in nodes)
        if room < count:
            each = f"{counted(threads, 'CPU')} and {gpus:g} GPUs" if gpus else counted(threads, "CPU")
            have = " and ".join(counted(int(sum(node.get(kind, 0) for node in nodes)), kind) for kind in ("CPU", "GPU"))
            raise InputError(
                f"compute.workers: {count} with {each} each can never start. "
                f"There is room for {room:.0f} on the cluster's {counted(len(nodes), 'node')}, with {have}"
            )
        # Commands arrive while a call waits for messages.
        self._relay: Any = ray.remote(Relay).options(num_cpus=threads, num_gpus=gpus, max_concurrency=3)
        return [
            m.Seat(number, "cuda" if gpus else "cpu", threads, min(1, gpus) or 1 / count) for number in range(count)
        ]

    def link(self) -> links.Link:
        environment = {name: os.environ[name] for name in variables(self._preset.stored()) if name in os.environ}
        return _RemoteLink(
            self._relay.remote(self._run.folder, self._folder, environment, self._preset.is_script), self._run
        )

    def close(self) -> None:
        import ray

        ray.shutdown()


class Relay:
    """A Ray actor. Where its node does not see the run's folder, files travel with the messages that name them."""

    def __init__(self, run_folder: Path, folder: str, environment: dict[str, str], runs_scripts: bool) -> None:
        self._scratch = None if run_folder.is_dir() else tempfile.TemporaryDirectory(prefix="hpt-tui-")
        self._run_folder = Path(self._scratch.name) if self._scratch else run_folder
        self._launcher = links.launcher_for(scripts=runs_scripts)
        self._child = links.ChildProcess(self._launcher, self._run_folder / "log.txt", folder, os.environ | environment)
        self._received: list[str] = []

    def sees_the_run(self) -> bool:
        return not self._scratch

    def send(self, command: m.Command, files: Files) -> None:
        for name in self._received:
            (self._run_folder / name).unlink()
        self._received = [] if isinstance(command, m.Start) else list(files)
        _write(self._run_folder, files)
        self._child.send(replace(command, folder=str(self._run_folder)) if isinstance(command, m.Start) else command)

    def receive(self) -> tuple[list[m.Message], Files]:
        messages = self._child.receive(links.readable_among(self._child.descriptors, 5))
        written = [name for message in messages for name in _written(message)] if self._scratch else []
        files = _read(self._run_folder, written)
        for name in files:
            (self._run_folder / name).unlink()
        return messages, files

    def ask_where(self) -> None:
        self._child.ask_where()

    def end(self) -> None:
        self._launcher.close()
        if self._scratch:
            self._scratch.cleanup()


class _RemoteLink:
    """One thread takes commands to the relay and another fetches its messages, so the runner waits for neither."""

    def __init__(self, relay: Any, run: Run) -> None:
        self._relay, self._run = relay, run
        self._commands: queue.SimpleQueue[m.Command | None] = queue.SimpleQueue()
        self._messages: queue.SimpleQueue[m.Message] = queue.SimpleQueue()
        self._bell, self._ring = socket.socketpair()
        self.descriptors = {self._bell.fileno()}
        for carry in (self._carry_commands, self._carry_messages):
            threading.Thread(target=self._until_lost, args=(carry,), name="relay", daemon=True).start()

    def send(self, command: m.Command) -> None:
        self._commands.put(command)

    def receive(self, readable: Collection[int]) -> list[m.Message]:
        return [self._messages.get() for _ in self._bell.recv(1000)]

    def ask_where(self) -> None:
        self._relay.ask_where.remote()

    def kill(self) -> None:
        import ray

        self._commands.put(None)
        ray.wait([self._relay.end.remote()], timeout=3)
        ray.kill(self._relay)
        self._bell.close()
        self._ring.close()

    def _until_lost(self, carry: Any) -> None:
        import ray

        try:
            carry()
        except ray.exceptions.RayError as error:
            self._deliver(Failure(f"Ray lost it ({type(error).__name__})", "signal"))
        except OSError as error:
            self._deliver(m.Refused(error))

    def _carry_commands(self) -> None:
        import ray

        sees_the_run = ray.get(self._relay.sees_the_run.remote())
        while command := self._commands.get():
            files = {} if sees_the_run else _read(self._run.folder, self._needed(command))
            ray.get(self._relay.send.remote(command, files))

    def _carry_messages(self) -> None:
        import ray

        while True:
            messages, files = ray.get(self._relay.receive.remote())
            _write(self._run.folder, files)
            for message in messages:
                self._deliver(message)
                if isinstance(message, Failure):
                    return

    def _deliver(self, message: m.Message) -> None:
        self._messages.put(message)
        with contextlib.suppress(OSError):  # The link has been killed.
            self._ring.send(b"!")

    def _needed(self, command: m.Command) -> list[str]:
        match command:
            case m.Start(packed_data=data):
                code = [str(path.relative_to(self._run.folder)) for path in self._run.code.rglob("*") if path.is_file()]
                return [*code, data] if data else code
            case m.Train(sources=sources):
                return [saved.file for saved in sources.values()]
            case m.Export(source=m.Saved(file=file)):
                return [file]
        return []


def _written(message: m.Message) -> list[str]:
    match message:
        case m.Reply(value=m.Stored(states, under_way)):
            return [saved.file for saved in (*states.values(), *under_way.values())]
        case m.Reply(value=str(file)):
            return [file]
    return []


def _read(folder: Path, names: Iterable[str]) -> Files:
    return {name: (folder / name).read_bytes() for name in set(names)}


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content, durable=False)
