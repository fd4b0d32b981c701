"""A run's Ray: a private one or a cluster's, and the workers on it. A process has only one such run in its life."""

import contextlib
import logging
import math
import os
import secrets
import signal
import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

from tui_hpt.config.preset import Preset
from tui_hpt.engine import devices
from tui_hpt.engine.population import WorkerLost
from tui_hpt.engine.worker import Cargo, Worker
from tui_hpt.errors import InputError, Problem
from tui_hpt.text import counted

_TOKEN = secrets.token_hex(32)
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DEDUP_LOGS": "0"}
_PRIVATE = {
    # Despite its name, this is what makes every Ray process listen on the loopback address alone.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Other users of the host can reach loopback too, and Ray runs whatever code it is sent.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": _TOKEN,
}


def fetch(references: Any) -> Any:
    """`ray.get`, with a worker's error raised as it was there."""
    import ray

    try:
        return ray.get(references)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, ray.exceptions.RayError):
            raise WorkerLost(_gist(error.cause)) from None
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise WorkerLost(_gist(error)) from None


def _gist(error: BaseException) -> str:
    return f"A worker was lost ({type(error).__name__})"


class Cluster:
    def __init__(self, preset: Preset, threads: int | None, cargo: Cargo, report: Callable[[str], None]) -> None:
        """`report` hears what is awaited, and may raise to give up."""
        self._compute, self._ending = preset.compute, contextlib.ExitStack()
        self.actors: list[Any] = []
        try:
            self._import_ray()
            report("starting Ray")
            threads, gpus = self._join(preset, threads) if preset.compute.address else self._start_own(preset, threads)
            self._start_workers(threads, gpus, cargo, report)
        except BaseException:
            self.close()
            raise

    def _import_ray(self) -> None:
        os.environ.update(_QUIET | ({} if self._compute.address else _PRIVATE))
        try:
            import ray  # It reads those settings now.
        except ImportError:
            raise InputError(
                "compute.workers: several workers need Ray. Install the extra: pip install '.[ray]'"
            ) from None
        self._ending.callback(ray.shutdown, wait_for_processes=True)

    def _join(self, preset: Preset, threads: int | None) -> tuple[int, float]:
        """Connect to the user's cluster. Returns each worker's threads and GPUs."""
        import ray

        _connect(str(self._compute.address))
        return threads or 1, self._gpus_each(preset, ray.cluster_resources().get("GPU", 0))

    def _start_own(self, preset: Preset, threads: int | None) -> tuple[int, float]:
        """Start a private Ray with just what the workers need. Returns each worker's threads and GPUs."""
        import ray

        workers = self._compute.workers
        threads = threads or max(1, devices.default_threads() // workers)
        cards = [card for card, _ in devices.cards(self._compute.devices)] if preset.device != "cpu" else []
        gpus = self._gpus_each(preset, len(cards))
        self._require_room([{"CPU": workers * threads, "GPU": len(cards)}], threads, gpus)
        needed = math.ceil(workers / _fitting(1, gpus)) if 0 < gpus < 1 else int(workers * gpus)
        self._ending.enter_context(_private(workers * threads, cards[:needed]))
        self._ending.callback(ray.shutdown, wait_for_processes=True)  # Before its folder goes.
        return threads, gpus

    def _start_workers(self, threads: int, gpus: float, cargo: Cargo, report: Callable[[str], None]) -> None:
        import ray

        self._require_room([node["Resources"] for node in ray.nodes() if node["Alive"]], threads, gpus)
        actor: Any = ray.remote(num_cpus=threads, num_gpus=gpus)(Worker)
        self.actors = [actor.remote() for _ in range(self._compute.workers)]
        self._cargo, share = ray.put(cargo), min(1, gpus) or 1 / len(self.actors)
        starts = [
            one.start.remote(self._cargo, number, "cuda" if gpus else "cpu", threads, share)
            for number, one in enumerate(self.actors)
        ]
        while waiting := ray.wait(starts, num_returns=len(starts), timeout=0.5)[1]:
            report(f"waiting for {len(waiting)} of {counted(len(starts), 'worker')}")
        self.machines: list[dict[str, Any]] = fetch(starts)
        cards = fetch([one.__ray_call__.remote(_gpu_ids) for one in self.actors])
        for machine, ids in zip(self.machines, cards, strict=True):
            machine["place"] = f"GPU {ids}" if ids else "cpu"

    def _gpus_each(self, preset: Preset, available: float) -> float:
        if self._compute.gpus_per_worker is not None:
            return self._compute.gpus_per_worker
        return float(preset.device == "cuda" or (preset.device == "auto" and available > 0))

    def _require_room(self, nodes: Sequence[dict[str, float]], threads: int, gpus: float) -> None:
        """Ray would wait for ever for what it does not have."""
        room = sum(min(node.get("CPU", 0) // threads, _fitting(node.get("GPU", 0), gpus)) for node in nodes)
        if room < self._compute.workers:
            each = f"{counted(threads, 'CPU')} and {gpus:g} GPUs" if gpus else counted(threads, "CPU")
            have = " and ".join(counted(int(sum(node.get(kind, 0) for node in nodes)), kind) for kind in ("CPU", "GPU"))
            where = f"the cluster's {counted(len(nodes), 'node')}" if self._compute.address else "this machine"
            raise InputError(
                f"compute.workers: {self._compute.workers} with {each} each can never start. "
                f"There is room for {room:.0f} on {where}, with {have}"
            )

    def close(self) -> None:
        self._ending.close()


def _gpu_ids(_: Worker) -> str:
    import ray

    return ",".join(map(str, ray.get_gpu_ids()))


def _fitting(cards: float, gpus: float) -> float:
    """How many workers some cards hold. A share of a card cannot be pieced together from two."""
    return math.inf if not gpus else cards // gpus if gpus >= 1 else cards * int(1 / gpus + 1e-9)


def _connect(address: str) -> None:
    import ray

    host, _, port = address.rpartition(":")
    try:
        if host:  # Ray itself would try for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise Problem(f"compute.address: cannot join the Ray cluster at {address}: {error}") from None


@contextlib.contextmanager
def _private(cpus: int, cards: list[int]) -> Iterator[None]:
    import ray

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen = ",".join(visible.split(",")[card].strip() if visible else str(card) for card in cards)
    # Only its owner can enter this folder, which holds the sockets and the logs. A socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        # Ray's processes inherit the mask, and so outlive the terminal as the run does.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
        # With the dashboard off, Ray still starts its process, which asks cloud metadata addresses where it is.
        with (
            mock.patch("ray._private.node.Node.start_api_server"),
            mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=chosen),
        ):
            resources: dict[str, Any] = {"num_cpus": cpus, "num_gpus": len(cards)}
            ray.init("local", **resources, include_dashboard=False, logging_level=logging.ERROR, _temp_dir=folder)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield
