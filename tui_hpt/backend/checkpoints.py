"""Checkpoints: files of states, and numbered manifests that say which state lies where. The newest two are kept."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tui_hpt.backend.states import States, Unfinished
from tui_hpt.engine.messages import Saved
from tui_hpt.files import patiently, sync, write_atomically
from tui_hpt.journal.runs import Run
from tui_hpt.journal.weights import is_whole
from tui_hpt.work import StateId

KEPT = 2


class Manifest(msgspec.Struct):
    states: list[tuple[StateId, Saved]]
    unfinished: list[Unfinished] = []

    def files(self) -> set[str]:
        return {saved.file for _, saved in self.states} | {one.saved.file for one in self.unfinished}


class Checkpoints:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._manifests: dict[Path, Manifest] = {}
        """Oldest first."""
        self._synced: set[str] = set()

    def read(self, states: States, batches: set[int]) -> list[str]:
        """Enter the whole states of these batches in `states`. Returns a note on anything that is damaged."""
        damaged = []
        for path in sorted(self._run.checkpoints.glob("[0-9]*.json")):
            try:
                self._manifests[path] = msgspec.json.decode(path.read_bytes(), type=Manifest)
            except ValueError:
                self._manifests[path] = Manifest([])
                damaged.append(str(path))
        files = sorted(set().union(*(manifest.files() for manifest in self._manifests.values())))
        self._synced = {file for file in files if self._is_ours(file) and is_whole(self._run.folder / file)}
        damaged += [str(self._run.folder / file) for file in files if file not in self._synced]
        for manifest in self._manifests.values():
            manifest.states = [
                pair for pair in manifest.states if pair[1].file in self._synced and pair[0][1] in batches
            ]
            manifest.unfinished = [
                one
                for one in manifest.unfinished
                if one.saved.file in self._synced and (not one.start_from or one.start_from[1] in batches)
            ]
            states.saved.update(manifest.states)
            for unfinished in manifest.unfinished:
                states.add_unfinished(unfinished)
        if not damaged:
            return []
        others = f" and {len(damaged) - 1} more" if len(damaged) > 1 else ""
        return [f"Missing or damaged: {damaged[0]}{others}. What it held is trained again from earlier states"]

    def sweep(self) -> None:
        """Remove what a killed run left behind. No worker may be writing."""
        wanted = self._files()
        for path in self._run.checkpoints.glob("states/*"):
            if str(path.relative_to(self._run.folder)) not in wanted:
                path.unlink()
        for path in self._run.checkpoints.glob("*"):
            if path.is_dir() and path.name != "states":  # Of format 1, whose files have second names by now.
                shutil.rmtree(path)

    def write(self, manifest: Manifest, written: Iterable[str] = ()) -> None:
        """Make a checkpoint, and remove the files of old ones, and those `written` since, that are needed no more."""
        self._run.checkpoints.mkdir(exist_ok=True)
        new_files = manifest.files() - self._synced
        for file in new_files:
            sync(self._run.folder / file)
        if new_files:
            sync(self._run.checkpoints / "states")
        number = max((int(path.stem) for path in self._manifests if path.stem.isdecimal()), default=0) + 1
        path = self._run.checkpoints / f"{number:06d}.json"
        patiently(lambda: write_atomically(path, msgspec.json.encode(manifest)))
        if number == 1:
            sync(self._run.folder)
        self._manifests[path] = manifest
        before = self._files().union(written)
        for old in list(self._manifests)[:-KEPT]:
            del self._manifests[old]
            old.unlink(missing_ok=True)
        self._synced = self._files()
        for file in before - self._synced:
            (self._run.folder / file).unlink(missing_ok=True)

    def _files(self) -> set[str]:
        return set().union(*(manifest.files() for manifest in self._manifests.values()))

    def _is_ours(self, file: str) -> bool:
        """A manifest from someone else must not lead to other files."""
        return (self._run.folder / file).parent == self._run.checkpoints / "states"
