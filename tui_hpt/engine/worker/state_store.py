"""Where states wait while they are not on the device: in memory, or on disk with a file each."""

import shutil
from collections.abc import Collection
from pathlib import Path

from tui_hpt import machine
from tui_hpt.engine import storage
from tui_hpt.engine.trainee import State
from tui_hpt.work import StateId

MEMORY_SHARE = 0.1
"""Of the host's memory, which may be smaller than a card's."""


class StateStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.states: dict[StateId, State | Path] = {}
        self._sizes: dict[StateId, int] = {}
        """Of those in memory."""
        self._room = int(MEMORY_SHARE * machine.memory())
        self.close()

    def put(self, name: StateId, state: State, *, on_disk: bool) -> None:
        """A state with files goes to disk in any case, since it only points to files that will change."""
        size = storage.size(state)
        if on_disk or state.get("files") or size > self._room:
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / "member-{}-{}.pt".format(*name)
            storage.save(state, path)
            self.states[name] = path
        else:
            self.states[name], self._sizes[name] = state, size
            self._room -= size

    def get(self, name: StateId) -> State:
        state = self.states[name]
        return storage.load(state) if isinstance(state, Path) else state

    def keep_only(self, names: Collection[StateId]) -> None:
        for name in self.states.keys() - names:
            self._room += self._sizes.pop(name, 0)
            if isinstance(state := self.states.pop(name), Path):
                state.unlink()

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
