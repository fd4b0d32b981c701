"""The global random streams of Python, NumPy and torch, lent to one member or one minibatch at a time."""

import random
from typing import Any

import numpy as np
import torch


class Streams:
    """Inside `with`, the global streams are these. What was drawn is remembered for the next time."""

    def __init__(self, device: torch.device, *seeds: int, nested: bool = True) -> None:
        """Where they may be `nested` in others, those are put back afterwards, which doubles the cost."""
        self._device, self._nested = device, nested
        self._seed = int(np.random.SeedSequence(seeds).generate_state(1)[0])
        self.state: dict[str, Any] = {}

    def __enter__(self) -> None:
        self._outer = _capture(self._device) if self._nested else {}
        if self._device.type not in self.state:  # At first, or after a move to another kind of device.
            random.seed(self._seed)
            np.random.seed(self._seed)
            seed_torch(self._device, self._seed)
        _restore(self._device, self.state)

    def __exit__(self, *_: object) -> None:
        self.state = _capture(self._device)
        _restore(self._device, self._outer)


def seed_torch(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` visits every kind of device, which is too slow for each step."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def _capture(device: torch.device) -> dict[str, Any]:
    state = {"python": random.getstate(), "numpy": np.random.get_state(), "cpu": torch.get_rng_state()}
    return state if device.type == "cpu" else state | {device.type: torch.get_device_module(device).get_rng_state()}


def _restore(device: torch.device, state: dict[str, Any]) -> None:
    if state:
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        torch.set_rng_state(state["cpu"])
    if device.type != "cpu" and device.type in state:
        torch.get_device_module(device).set_rng_state(state[device.type])
