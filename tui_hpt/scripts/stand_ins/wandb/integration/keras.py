"""Callbacks for Keras, which log under the names that W&B's own use."""

from __future__ import annotations

from typing import Any

from keras.callbacks import Callback, ModelCheckpoint

from .. import log

WandbModelCheckpoint = ModelCheckpoint


class WandbCallback(Callback):
    _prefix = ""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        log({self._prefix + name: value for name, value in {**(logs or {}), "epoch": epoch}.items()})


class WandbMetricsLogger(WandbCallback):
    _prefix = "epoch/"
