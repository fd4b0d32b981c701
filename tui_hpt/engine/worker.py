"""A Ray actor: a local population, and what it takes to exchange members with the others."""

import json
import socket
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tui_hpt.config.clock import Clock
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.loading import build
from tui_hpt.config.preset import Preset
from tui_hpt.data import sources
from tui_hpt.data.splits import Splits
from tui_hpt.engine import building, devices
from tui_hpt.engine.kernels import prepare_process
from tui_hpt.engine.local import LocalPopulation
from tui_hpt.engine.population import Member, Snapshot, State
from tui_hpt.engine.task import Task

SLICE = 0.5
"""Seconds of training between a worker's reports."""


@dataclass
class Cargo:
    """What every worker needs. It goes through Ray's object store, and so reaches each node once."""

    preset: dict[str, Any]
    folder: Path
    splits: Splits | None
    """None for a trainer, and for a lazy Dataset, which each worker opens for itself."""
    code: dict[Path, bytes]

    @staticmethod
    def of(preset: Preset, folder: Path, splits: Splits | None) -> "Cargo":
        """The code is the Python files beside those that the preset names, and the packages there."""
        folders = {Path(name).parent for name in preset.files() if name.endswith(".py")}
        files = [path for one in folders for path in one.glob("*.py")]
        files += [path for one in folders for init in one.glob("*/__init__.py") for path in init.parent.rglob("*.py")]
        code = {path: path.read_bytes() for path in files if path.is_file()}
        return Cargo(preset.stored(), folder, None if splits and splits.lazy else splits, code)

    def unpack(self, spare: Path) -> Preset:
        """A node that sees the same files uses them where they are, beside whatever else they open."""
        stored = json.dumps(self.preset, ensure_ascii=False)
        if not all(path.is_file() and path.read_bytes() == content for path, content in self.code.items()):
            for path, content in self.code.items():
                (copy := spare / path.relative_to(path.anchor)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
                for quote in "\"'":
                    stored = stored.replace(f"{quote}{path}:", f"{quote}{copy}:")
        return build(json.loads(stored), "the run's preset")


class Worker:
    def start(self, cargo: Cargo, number: int, kind: str, threads: int, share: float) -> dict[str, Any]:
        """Not in `__init__`, where an error would look like a lost worker. Returns a description of the machine."""
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # The data is never written to.
        prepare_process(threads, cargo.preset["compute"]["precision"])
        self._spare = None if cargo.folder.is_dir() else tempfile.TemporaryDirectory(prefix="hpt-tui-")
        folder = Path(self._spare.name) if self._spare else cargo.folder
        preset, device = cargo.unpack(folder / f"swap-code-{number}"), devices.choose(kind)

        def horizon(params: Params) -> int:
            return clock.steps(self._horizon, params)

        self._task = None
        if preset.kind != "trainer":
            self._task = Task(preset, cargo.splits or sources.load(preset), device, horizon)
        clock = Clock(preset, self._task.rows if self._task else None)
        blueprint = building.blueprint_for(preset, self._task, device, folder, horizon)
        self._population = building.local_population(preset, blueprint, device, folder / f"swap-{number}", share)
        self._objections: list[list[str]] = []
        self._population.object = self._objections.append
        return devices.describe(device) | {"host": socket.gethostname()}

    def set_horizon(self, ticks: int) -> None:
        self._horizon = ticks

    def call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return method(self._population, *arguments, **options)

    def report(
        self, method: Callable[..., Any], *arguments: Any, **options: Any
    ) -> tuple[Any, list[Member], list[list[str]]]:
        """A call's result, the members as they are after it, and what the blueprint has objected to so far."""
        result = self.call(method, *arguments, **options)
        return result, list(self._population.members.values()), self._objections

    def train(self, targets: Mapping[int, int]) -> tuple[dict[int, int], float, bool]:
        """Returns each member's step, the seconds taken, and whether all is done."""
        start, done = time.monotonic(), True
        for steps in self._population.train(targets):
            if steps and time.monotonic() - start > SLICE:
                done = False
                break
        reached = {number: self._population.members[number].step for number in targets}
        return reached, time.monotonic() - start, done or reached == targets

    def copy(self, copies: Mapping[int, tuple[int, Params]], *guests: Snapshot) -> Any:
        return self.report(LocalPopulation.copy, copies, guests)

    def state(self, member: int) -> State:
        return self._population.snapshot(member).state

    def on_snapshot(self, method: Callable[..., Any], member: Member, state: State) -> Any:
        return self.call(method, Snapshot(member, state))

    def close(self) -> None:
        self._population.close()
        if self._task:
            self._task.feed.close()
        if self._spare:
            self._spare.cleanup()
