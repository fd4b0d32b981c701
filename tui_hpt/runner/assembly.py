"""From a preset to the data, the population and the method that run it."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tui_hpt import usercode
from tui_hpt.config.clock import Clock
from tui_hpt.config.data import CLASSIFICATION_METRICS, REGRESSION_METRICS
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.data import sources
from tui_hpt.engine import devices
from tui_hpt.engine.block import Blueprint
from tui_hpt.engine.local import LocalPopulation
from tui_hpt.engine.mlp import MlpBlueprint
from tui_hpt.engine.modules import ModuleBlueprint
from tui_hpt.engine.population import Population
from tui_hpt.engine.task import Task
from tui_hpt.engine.trainers import TrainerBlueprint
from tui_hpt.errors import InputError
from tui_hpt.methods.base import Method, Setting
from tui_hpt.runner.checkpoints import Progress

MEMORY_SHARE = 0.6
"""Of a device's memory, for members. The rest is for the data, evaluation, checkpoints and other people."""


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
    found = {}
    for name in filter(os.path.isfile, preset.files()):
        try:
            with Path(name).open("rb") as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from None
    return found


def assemble(
    preset: Preset,
    folder: Path,
    report: Callable[[str], None],
    saved: Progress | None = None,
    tried: Sequence[Params] = (),
) -> Assembly:
    """A resumed run gets the device and threads that it was `saved` with, where it can."""
    before = saved.machine if saved else {}
    stay_on_cpu = preset.device == "auto" and before.get("asked") == "auto" and before.get("device") == "cpu"
    name, notes = devices.resolve("cpu" if stay_on_cpu else preset.device)
    device = devices.choose(name)
    threads = preset.compute.threads or before.get("threads") or devices.default_threads()
    torch.set_num_threads(threads)
    usercode.forget()

    def horizon(params: Params) -> int:
        return clock.steps(method.state.horizon, params)

    task = None
    if preset.kind != "trainer":
        report("reading the data")
        task = Task(preset, sources.load(preset, report), device, horizon)
    report("building the members")
    began = time.monotonic()
    clock, metric = Clock(preset, task.rows if task else None), _metric(preset, task)
    room = int(devices.memory(device) * MEMORY_SHARE)
    blueprint = blueprint_for(preset, task, device, folder, horizon)
    population = LocalPopulation(blueprint, folder / "swap", room, preset.compute.resident)
    setting = Setting(preset, clock, metric, preset.maximizes(metric), population.waves, tried)
    method = Method.create(setting, saved and saved.method)
    machine = {
        "asked": preset.device,
        "device": str(device),
        "threads": threads,
        "processor": devices.model(device),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    return Assembly(population, method, task, machine, began, notes + (task.splits.notes if task else []))


def blueprint_for(
    preset: Preset, task: Task | None, device: torch.device, folder: Path, horizon: Callable[[Params], int]
) -> Blueprint:
    if not task:
        return TrainerBlueprint(preset, device, folder, horizon)
    if preset.code.model or preset.code.loss or task.splits.lazy or preset.optimizer_classes:
        return ModuleBlueprint(preset, task)
    return MlpBlueprint(task)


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
