"""From a preset to the data, the population and the method that run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tui_hpt.config.clock import Clock
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.data import sources
from tui_hpt.engine import devices
from tui_hpt.engine.local import LocalPopulation
from tui_hpt.engine.mlp import MlpBlueprint
from tui_hpt.engine.population import Population
from tui_hpt.engine.task import Task
from tui_hpt.methods.base import Method, Setting
from tui_hpt.runner.checkpoints import Progress

MEMORY_SHARE = 0.6
"""Of a device's memory, for members. The rest is for the data, evaluation, checkpoints and other people."""


@dataclass
class Assembly:
    population: Population
    method: Method
    rows: int | None
    notes: list[str]
    machine: dict[str, Any]
    fingerprints: dict[str, str]


def assemble(
    preset: Preset,
    scratch: Path,
    report: Callable[[str], None],
    saved: Progress | None = None,
    tried: Sequence[Params] = (),
) -> Assembly:
    """A resumed run gets the device and threads that it was `saved` with, where it can."""
    before = saved.machine if saved else {}
    stay_on_cpu = preset.device == "auto" and before.get("asked") == "auto" and before.get("device") == "cpu"
    device = devices.choose("cpu" if stay_on_cpu else preset.device)
    threads = preset.compute.threads or before.get("threads") or devices.default_threads()
    torch.set_num_threads(threads)

    report("reading the data")
    splits = sources.load(preset, report)
    metric = preset.train.metric or ("accuracy" if splits.classes else "rmse")
    clock = Clock(preset, len(splits.train))
    task = Task(splits, device, lambda params: clock.steps(method.state.horizon, params))
    room = int(devices.memory(device) * MEMORY_SHARE)
    population = LocalPopulation(MlpBlueprint(task), scratch, room, preset.compute.resident)
    method = Method.create(
        Setting(preset, clock, metric, preset.maximizes(metric), population.waves, tried), saved and saved.method
    )
    machine = {
        "asked": preset.device,
        "device": str(device),
        "threads": threads,
        "processor": devices.model(device),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    return Assembly(population, method, len(splits.train), splits.notes, machine, {"the data": splits.fingerprint})
