"""From a preset to a population on one device, in the runner's process or in a worker's."""

from collections.abc import Callable
from pathlib import Path

import torch

from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.engine import devices
from tui_hpt.engine.block import Blueprint
from tui_hpt.engine.kernels import keep_freed_memory
from tui_hpt.engine.local import LocalPopulation
from tui_hpt.engine.mlp import MlpBlueprint
from tui_hpt.engine.modules import ModuleBlueprint
from tui_hpt.engine.task import Task
from tui_hpt.engine.trainers import TrainerBlueprint

MEMORY_SHARE = 0.6
"""Of a device's memory, for members. The rest is for the data, evaluation, checkpoints and other people."""


def blueprint_for(
    preset: Preset, task: Task | None, device: torch.device, folder: Path, horizon: Callable[[Params], int]
) -> Blueprint:
    if not task:
        return TrainerBlueprint(preset, device, folder, horizon)
    if preset.code.model or preset.code.loss or task.splits.lazy or preset.optimizer_classes:
        return ModuleBlueprint(preset, task)
    return MlpBlueprint(task)


def local_population(
    preset: Preset, blueprint: Blueprint, device: torch.device, scratch: Path, share: float = 1
) -> LocalPopulation:
    """`share` is its part of a device that several workers use."""
    keep_freed_memory()  # Not sooner, since what reading the data has freed should go back.
    room = int(devices.memory(device) * MEMORY_SHARE * share)
    return LocalPopulation(blueprint, scratch, room, preset.compute.resident)
