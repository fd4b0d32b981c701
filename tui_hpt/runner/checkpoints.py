"""Checkpoints: numbered folders that appear whole or not at all. The newest two are kept."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tui_hpt.engine import storage
from tui_hpt.engine.population import Member, Population, Snapshot
from tui_hpt.errors import Problem
from tui_hpt.files import link, sync
from tui_hpt.journal.runs import Run

KEPT = 2
_FILES = ("run.pt", "population.pt")


@dataclass
class Progress:
    """What a checkpoint holds beside the population and the best member."""

    offset: int
    """Its place in the journal."""
    method: Any
    seconds: float
    member_steps: int
    machine: dict[str, Any]
    """What an exact resume needs to find again: device, threads, processor and library versions."""


class Checkpoints:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._best_saved: tuple[Snapshot, Path] | None = None

    def folders(self) -> list[Path]:
        """Newest first."""
        found = [path for path in self._run.checkpoints.glob("*") if path.name.isdecimal()]
        return sorted(found, key=lambda path: int(path.name), reverse=True)

    def write(self, progress: Progress, population: Population, best: Snapshot | None) -> None:
        older = self.folders()
        folder = self._run.checkpoints / f"{int(older[0].name) + 1 if older else 1:06d}"
        draft = self._run.checkpoints / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            population.save(draft)
            storage.save(asdict(progress) | {"has_best": best is not None}, draft / "run.pt")
            unchanged = self._best_saved is not None and self._best_saved[0] is best
            if self._best_saved and unchanged:
                link(self._best_saved[1], draft / "best-state.pt")
            elif best:
                storage.save({"member": asdict(best.member), "state": best.state}, draft / "best-state.pt")
                self._write_weights(population, best, draft / "weights.pt")
            for path in (*draft.iterdir(), draft):
                sync(path)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        sync(self._run.checkpoints)
        sync(self._run.folder)
        self._best_saved = (best, folder / "best-state.pt") if best else None
        self.remove(older[KEPT - 1 :])

    def newest(self, journal_end: int, warn: Callable[[str], None]) -> tuple[Path, Progress, Snapshot | None] | None:
        """The newest checkpoint that is whole, or None if none was ever written."""
        for folder in (folders := self.folders()):
            try:
                for path in {*folder.glob("*.pt"), *(folder / name for name in _FILES)}:
                    storage.verify(path)
                saved = storage.load(folder / "run.pt")
                best = None
                if saved.pop("has_best"):
                    storage.verify(folder / "best-state.pt")
                    stored = storage.load(folder / "best-state.pt")
                    best = Snapshot(Member(**stored["member"]), stored["state"])
                if saved["offset"] > journal_end:
                    raise storage.Damaged(f"{folder} lies beyond the end of the journal")
                return folder, Progress(**saved), best
            except storage.Damaged as damage:
                warn(f"{damage}. Going back to the checkpoint before it")
        if folders:
            raise Problem(
                f"No checkpoint in {self._run.checkpoints} is whole. The history is still readable; "
                "delete that folder to run again from the first step"
            )
        return None

    def remove(self, folders: list[Path]) -> None:
        for folder in folders:
            # Renamed first, so that a kill leaves no half of a checkpoint under a number.
            gone = self._run.checkpoints / "gone"
            shutil.rmtree(gone, ignore_errors=True)
            shutil.rmtree(folder.rename(gone), ignore_errors=True)

    def _write_weights(self, population: Population, best: Snapshot, draft: Path) -> None:
        about = {"member": best.member.id, "step": best.member.step, "params": best.member.params}
        storage.save(population.weights(best) | about, draft)
        sync(draft)
        draft.replace(self._run.best_weights)
