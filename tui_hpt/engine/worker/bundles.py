"""Writing many states at once. Small ones share files, and only a few are ever held in the host's memory."""

from collections.abc import Callable
from pathlib import Path

from tui_hpt.engine import storage
from tui_hpt.engine.messages import Saved
from tui_hpt.engine.trainee import State
from tui_hpt.work import StateId

OWN_FILE, SHARED_FILE = 4_000_000, 64_000_000
"""Bytes from which a state has a file to itself, and at which a file of smaller ones is full."""


class Bundler:
    def __init__(self, folder: Path, new_file: Callable[[], str]) -> None:
        """`new_file` names a file in the `folder` that is not there yet."""
        self._folder, self._new_file = folder, new_file
        self._file, self._bytes = new_file(), 0
        self._states: dict[str, State] = {}

    def add(self, name: StateId, state: State) -> Saved:
        """Where the state will be, after `write` at the latest."""
        if (size := storage.size(state)) > OWN_FILE:
            storage.save(state, self._folder / (file := self._new_file()))
            return Saved(file)
        key = "{}-{}".format(*name)
        saved, self._states[key] = Saved(self._file, (key,)), state
        self._bytes += size
        if self._bytes >= SHARED_FILE:
            self.write()
        return saved

    def write(self) -> None:
        if self._states:
            storage.save(self._states, self._folder / self._file)
            self._file, self._states, self._bytes = self._new_file(), {}, 0
