"""Where members wait while they are not on the device: in memory, or on disk with a file each."""

import shutil
from pathlib import Path

from tui_hpt.engine import storage
from tui_hpt.engine.population import State
from tui_hpt.files import link


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._states: dict[int, State | Path] = {}
        self.close()

    def put(self, member: int, state: State, *, on_disk: bool = False) -> None:
        self.discard(member)
        if on_disk:
            storage.save(state, self._place(member))
        else:
            self._states[member] = state

    def get(self, member: int) -> State | None:
        state = self._states.get(member)
        return storage.load(state) if isinstance(state, Path) else state

    def share(self, donor: int, member: int) -> None:
        """Stored states are never changed in place, so two members can hold one."""
        state = self._states[donor]
        self.discard(member)
        if isinstance(state, Path):
            link(state, self._place(member))
        else:
            self._states[member] = state

    def discard(self, member: int) -> None:
        if isinstance(state := self._states.pop(member, None), Path):
            state.unlink()

    def __contains__(self, member: int) -> bool:
        return member in self._states

    def save(self, folder: Path) -> dict[int, State]:
        """Link the files into a checkpoint, and return the states that have none."""
        for state in self._states.values():
            if isinstance(state, Path):
                link(state, folder / state.name)
        return {member: state for member, state in self._states.items() if not isinstance(state, Path)}

    def load(self, folder: Path, states: dict[int, State]) -> None:
        self._states = dict(states)
        for path in folder.glob("member-*.pt"):
            link(path, self._place(int(path.stem.removeprefix("member-"))))

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _place(self, member: int) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._states[member] = self._folder / f"member-{member}.pt"
        return path
