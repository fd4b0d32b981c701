"""From a preset to the data, the population and the method that run it."""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tui_hpt import usercode
from tui_hpt.config.clock import Clock
from tui_hpt.config.data import CLASSIFICATION_METRICS, REGRESSION_METRICS
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.engine import building, devices
from tui_hpt.engine.kernels import prepare_process
from tui_hpt.engine.population import Population
from tui_hpt.engine.task import Task
from tui_hpt.errors import InputError
from tui_hpt.files import fingerprint
from tui_hpt.methods.base import Method, Setting
from tui_hpt.runner.checkpoints import Progress
from tui_hpt.runner.reading import Reading
from tui_hpt.text import counted


@dataclass
class Assembly:
    population: Population
    method: Method
    task: Task | None
    """None for a trainer, which brings its own data."""
    machine: dict[str, Any]
    began: float
    """When building the population began, on the monotonic clock."""
    notes: list[str]

    def close(self) -> None:
        self.population.close()
        if self.task:
            self.task.feed.close()


def fingerprints(preset: Preset) -> dict[str, str]:
    return {name: fingerprint(Path(name)) for name in filter(os.path.isfile, preset.files())}


def assemble(
    preset: Preset,
    folder: Path,
    report: Callable[[str], None],
    reading: Reading,
    saved: Progress | None = None,
    tried: Sequence[Params] = (),
) -> Assembly:
    """A resumed run gets the device and threads that it was `saved` with, where it can."""
    before = saved.machine if saved else {}
    spread = preset.compute.spread
    stay_on_cpu = preset.device == "auto" and before.get("asked") == "auto" and before.get("device") == "cpu"
    stay_on_cpu &= not preset.compute.devices
    name, notes = devices.resolve("cpu" if stay_on_cpu or spread else preset.device, preset.compute.devices)
    device = devices.choose(name)
    same_workers = before.get("workers", 1) == preset.compute.workers
    threads = preset.compute.threads or (before.get("threads") if same_workers else None)
    prepare_process(threads or devices.default_threads(), preset.compute.precision)
    usercode.forget()
    for left in folder.glob("swap*"):  # By a process that was killed.
        shutil.rmtree(left, ignore_errors=True)

    def horizon(params: Params) -> int:
        return clock.steps(method.state.horizon, params)

    task = None
    if preset.kind != "trainer":
        task = Task(preset, reading.result(report), device, horizon)
        notes += task.splits.notes
    clock, metric = Clock(preset, task.rows if task else None), _metric(preset, task)
    population: Population
    setting = Setting(preset, clock, metric, preset.maximizes(metric), lambda members: population.waves(members), tried)
    method = Method.create(setting, saved and saved.method)
    if spread:
        from tui_hpt.engine.cluster import Cluster
        from tui_hpt.engine.worker import Cargo

        cluster = Cluster(preset, threads, Cargo.of(preset, folder, task.splits if task else None), report)
        from tui_hpt.engine.spread import SpreadPopulation  # It imports Ray, which the cluster has set up.

        began, population = time.monotonic(), SpreadPopulation(cluster, folder / "swap", lambda: method.state.horizon)
        machine = {name: value for name, value in cluster.machines[0].items() if name not in ("host", "place")}
        hosts = dict.fromkeys(one["host"] for one in cluster.machines)
        notes.append(f"{counted(preset.compute.workers, 'worker')} on {', '.join(hosts)}")
    else:
        report("building the members")
        began, machine = time.monotonic(), devices.describe(device)
        blueprint = building.blueprint_for(preset, task, device, folder, horizon)
        population = building.local_population(preset, blueprint, device, folder / "swap")
    machine |= {"asked": preset.device, "workers": preset.compute.workers, "precision": preset.compute.precision}
    return Assembly(population, method, task, machine, began, notes)


def _metric(preset: Preset, task: Task | None) -> str:
    metric, classes = preset.train.metric, task and task.splits.classes
    if not metric:
        return "accuracy" if classes else "loss" if not task or preset.code.loss else "rmse"
    names = CLASSIFICATION_METRICS if classes else REGRESSION_METRICS
    if task and not preset.code.metric and metric not in names:
        reading = "classes" if classes else "numbers"
        raise InputError(
            f"train.metric: the target was read as {reading}, which have no '{metric}'. Choose from "
            f"{', '.join(names)}, or set data.task"
        )
    return metric
