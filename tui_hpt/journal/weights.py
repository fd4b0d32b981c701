"""A run's best weights on disk: whose they are, and handing them out."""

import os
import pickle
import shutil
import tarfile
import zipfile
from pathlib import Path
from typing import Any

from tui_hpt.config.secrets import Redaction
from tui_hpt.errors import InputError
from tui_hpt.journal.members import Result
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView

LABEL, WORKDIR = "about/data.pkl", "workdir.tar"
"""A command's weights are its workdir. They lie in a zip under these names, with a label where torch has its index."""


class _Anything:
    """Stands in for tensors and all else that a pickle names, so that reading one needs no torch and runs no code."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setitem__(self, *_: Any) -> None:
        pass

    __setstate__ = __setitem__


class _PlainDataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _Anything

    def persistent_load(self, storage: Any) -> None:
        return None


def plain_data(path: Path) -> Any:
    """What a file that torch has saved holds, but for its tensors."""
    with zipfile.ZipFile(path) as archive:
        [index] = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        with archive.open(index) as file:
            return _PlainDataOnly(file).load()


def is_whole(path: Path) -> bool:
    """torch does not check the checksums that it writes, so a flipped bit would load as a weight."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # Damage to the zip's own records shows as almost any error.
        return False


def label(path: Path, *, verify: bool = False) -> dict[str, Any] | None:
    """The `member`, `step` and `params` of a file of weights, or None if it is missing or damaged."""
    if path.is_symlink() or not path.is_file() or (verify and not is_whole(path)):
        return None
    try:
        saved = plain_data(path)
        return {key: saved[key] for key in ("member", "step", "params")}
    except Exception:
        return None


def are_saved(run: Run, view: RunView) -> bool:
    """Whether all weights that the run hands out are on disk and whole."""
    if not view.preset.can_pause:
        return True
    return winner_is_saved(run, view) and len(saved_points(run, view)) == len(view.front.points())


def saved_points(run: Run, view: RunView) -> list[Result]:
    """The points of the Pareto front whose weights are on disk and whole."""
    return [point for point in view.front.points() if label(run.front_weights(point), verify=True)]


def winner_is_saved(run: Run, view: RunView) -> bool:
    """Whether the winner's weights are on disk and whole, if there is a winner."""
    saved = label(run.best_weights, verify=True)
    return not view.best or (saved is not None and _whose(saved) == (view.best.member, view.best.step))


def settle_winner(run: Run, view: RunView) -> None:
    """For a run that is not live. If it was cut off, only weights that reached the disk can have won."""
    if (not view.ended or view.ended.status != "finished") and (saved := label(run.best_weights)):
        view.fall_back_to(*_whose(saved))


def copy_checked(run: Run, view: RunView, path: Path, point: Result | None, *, live: bool) -> dict[str, Any]:
    """Copy the weights of a point on the front, or else the winner's, if they are whole. Returns their `label`."""
    run.refuse_links()
    if not view.preset.can_pause:
        raise InputError(_where_files_are(run, view))
    source, again = run.front_weights(point) if point else run.best_weights, f"hpt-tui resume {run.reference}"
    if point and not source.exists():
        raise InputError("These weights are not saved yet. " + ("Try again soon" if live else f"To make them: {again}"))
    if not view.best or not source.exists():
        raise InputError("The run has saved no best weights yet. A range test never has any")
    wanted = point or view.best
    shutil.copyfile(source, path)  # The copy is what gets checked, since a live run replaces the file.
    saved = label(path, verify=True)
    if not saved or not (live or _whose(saved) == (wanted.member, wanted.step)):
        problem = "holds other weights than the winner's" if saved else "is damaged"
        raise InputError(f"{source} {problem}. To make it again: {again}")
    return saved


def export(run: Run, view: RunView, path: Path, point: Result | None, *, live: bool) -> str:
    """Hand out such a copy, without credentials. Returns whose weights they are."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        saved = copy_checked(run, view, draft, point, live=live)
        if view.preset.is_script:
            path.mkdir()
            unpack_workdir(draft, path)
        else:
            if (shared := Redaction(view.stored_preset).values(saved["params"])) != saved["params"]:
                _relabel(draft, shared)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return f"#{saved['member']} at step {saved['step']:,}"


def unpack_workdir(path: Path, folder: Path) -> None:
    with (
        zipfile.ZipFile(path) as archive,
        archive.open(WORKDIR) as file,
        tarfile.open(fileobj=file, mode="r|") as files,
    ):
        files.extractall(folder, filter="tar")


def _where_files_are(run: Run, view: RunView) -> str:
    if view.best and "workdir" in view.preset.code.placeholders:
        workdir = run.folder / "work" / f"member-{view.best.member}"
        return f"A script saves its own model. The winner's files are in {workdir}"
    return f"A script saves its own model. To train the winner again, see: hpt-tui show {run.reference}"


def _whose(saved: dict[str, Any]) -> tuple[int, int]:
    return saved["member"], saved["step"]


def _relabel(path: Path, params: dict[str, Any]) -> None:
    from tui_hpt.engine import storage  # Only torch can write its format, and few exports need that.

    weights = storage.load(path)
    path.unlink()
    storage.save(weights | {"params": params}, path)
