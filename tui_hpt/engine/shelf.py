"""Where states wait while they are not on the device: in memory, or on disk with a file each."""

import shutil
from collections.abc import Collection
from pathlib import Path

from tui_hpt.engine import storage
from tui_hpt.engine.trainee import State
from tui_hpt.work import StateId


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.states: dict[StateId, State | Path] = {}
        self.close()

    def put(self, name: StateId, state: State, *, on_disk: bool) -> None:
        """A state with files goes to disk in any case, since it only points to files that will change."""
        if on_disk or state.get("files"):
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / "member-{}-{}.pt".format(*name)
            storage.save(state, path)
            self.states[name] = path
        else:
            self.states[name] = state

    def get(self, name: StateId) -> State:
        state = self.states[name]
        return storage.load(state) if isinstance(state, Path) else state

    def keep_only(self, names: Collection[StateId]) -> None:
        for name in self.states.keys() - names:
            if isinstance(state := self.states.pop(name), Path):
                state.unlink()

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
