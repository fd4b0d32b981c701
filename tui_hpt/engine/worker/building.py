"""From a preset to what builds its members on one device."""

from collections.abc import Callable
from pathlib import Path

import torch

from tui_hpt.config.data import CLASSIFICATION_METRICS, REGRESSION_METRICS, SIZE_METRIC
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.engine import devices
from tui_hpt.engine.block import Blueprint
from tui_hpt.engine.messages import Seat
from tui_hpt.engine.mlp.blueprint import MlpBlueprint
from tui_hpt.engine.modules.blueprint import ModuleBlueprint
from tui_hpt.engine.trainers.trainer import TrainerBlueprint
from tui_hpt.engine.training.task import Task
from tui_hpt.engine.worker.packing import Room
from tui_hpt.errors import InputError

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


def room_for(preset: Preset, device: torch.device, seat: Seat) -> Room:
    """With all of a shared device. `Plan` says what part of that is this worker's."""
    most_members = min(filter(None, (preset.compute.resident, seat.resident)), default=None)
    return Room(int(devices.available(device) * MEMORY_SHARE), devices.capacity(device), most_members)


def metric(preset: Preset, task: Task | None) -> str:
    """What members are ranked by, which may depend on how the data was read."""
    classes = task and task.splits.classes
    names = (*(CLASSIFICATION_METRICS if classes else REGRESSION_METRICS), SIZE_METRIC)
    if task and not preset.code.metric:
        for asked in preset.train.named_scores:
            if asked not in names:
                key = "metric" if asked in preset.train.metrics else "require"
                reading = "classes" if classes else "numbers"
                raise InputError(
                    f"train.{key}: the target was read as {reading}, which have no '{asked}'. Choose from "
                    f"{', '.join(names)}, or set data.task"
                )
    if preset.train.metrics:
        return preset.train.metrics[0]
    return "accuracy" if classes else "loss" if not task or preset.code.loss else "rmse"
