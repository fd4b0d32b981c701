"""Where members wait while they are not on the device: in memory, or on disk with a file each."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tui_hpt.engine import storage
from tui_hpt.engine.population import Member, State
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

    def save(self, folder: Path, members: Iterable[Member], live: Mapping[int, State | None], **more: Any) -> None:
        """Write a population into a checkpoint. Those on disk are linked, and the others share one file."""
        for state in self._states.values():
            if isinstance(state, Path):
                link(state, folder / state.name)
        states = {member: state for member, state in self._states.items() if not isinstance(state, Path)}
        saved = {"members": [vars(member) for member in members], "states": states | dict(live)}
        storage.save(saved | more, folder / "population.pt")

    def load(self, folder: Path) -> tuple[list[Member], dict[str, Any]]:
        """Shelve a checkpoint's states. Returns its members, and what else was saved with them."""
        saved = storage.load(folder / "population.pt")
        self._states = saved.pop("states")
        for path in folder.glob("member-*.pt"):
            link(path, self._place(int(path.stem.removeprefix("member-"))))
        members = [Member(**member) for member in saved.pop("members")]
        for member in members:
            if member.step and not member.error and member.id not in self._states:
                raise storage.Damaged(f"{folder} has lost the file of member {member.id}")
        return members, saved

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _place(self, member: int) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._states[member] = self._folder / f"member-{member}.pt"
        return path
