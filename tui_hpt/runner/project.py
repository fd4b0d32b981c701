"""The user's files at a start or a resume: the run's copy of the code, changed data, and a project that has moved."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tui_hpt import codecopy
from tui_hpt.config.loading import build
from tui_hpt.config.nesting import mapped
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError
from tui_hpt.files import fingerprint
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView


@dataclass
class Project:
    preset: Preset
    """With its files where they are now."""
    fingerprints: dict[str, str]
    notes: list[str]
    has_moved: bool = False


@contextlib.contextmanager
def code_on_trial(run: Run, *, force: bool) -> Iterator[None]:
    """If a start with `force` fails or is killed inside, the run gets its earlier copy of the code back."""
    earlier = run.code.with_name("code.earlier")

    def put_back() -> None:
        if earlier.is_dir():
            shutil.rmtree(run.code, ignore_errors=True)
            earlier.rename(run.code)

    put_back()
    if force and run.code.is_dir():
        run.code.rename(earlier)
        shutil.copytree(earlier, run.code)
    try:
        yield
    except BaseException:
        put_back()
        raise
    if earlier.is_dir():
        shutil.rmtree(earlier.rename(run.folder / "swap-code"))


def open_project(run: Run, view: RunView, preset: Preset, *, force: bool) -> Project:
    """A resume goes on with the code as it was, and refuses other data. `force` takes both as they are now."""
    never_trained = not len(view.history) and view.ended is not None and view.ended.status == "failed"
    before = dict(view.started.fingerprints) if view.started and not never_trained else {}
    if (origin := view.created.origin) and origin.confirms and not view.started:
        before = dict(origin.fingerprints)
    project = Project(preset, before, [])
    _follow_move(run, project)
    has_copy = run.code.is_dir() and not never_trained
    files = [name for name in project.fingerprints if Path(name).is_absolute()]
    changed = [name for name in files if fingerprint(Path(name)) != project.fingerprints[name]]
    kept = [name for name in changed if has_copy and name.endswith(".py") and not force]
    if taken := [name for name in changed if name not in kept and len(view.history)]:
        project.notes.append(require_force(taken, force=force))
    elif origin and origin.confirms and (other := [name for name in changed if name not in kept]):
        raise InputError(f"Changed since run {origin.parent}, whose scores cannot be confirmed now: {', '.join(other)}")
    if kept:
        project.notes.append(
            f"It goes on with its own copy of the code, since this has changed or gone: {', '.join(kept)}. "
            "To take the code as it is now, resume with --force"
        )
    named = project.preset.files()
    if named and (force or not has_copy):
        own_data = {path: path.read_bytes() for path in map(Path, named) if path.is_relative_to(run.code)}
        codecopy.make(run.code, [name for name in (*named, *files) if Path(name) not in own_data])
        for path, content in own_data.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for name in {*named, *files} - {*kept}:
        copy = codecopy.mirror(run.code, name)
        if found := fingerprint(copy if name.endswith(".py") and copy.is_file() else Path(name)):
            project.fingerprints[name] = found
    return project


def require_force(changed: list[str], *, force: bool) -> str:
    """The note on what has changed, if the user insists."""
    text = f"Changed since the run started: {', '.join(changed)}"
    if not force:
        cure = "Restore that, or resume from the folder that the project has moved to, or insist with --force"
        raise InputError(f"{text}. {cure}")
    return text


def _follow_move(run: Run, project: Project) -> None:
    """Look for files that are gone under the current folder and then, for small data files, in the run's copy."""

    def gone() -> list[Path]:
        return [
            Path(name) for name in project.preset.files() if name in project.fingerprints and not Path(name).exists()
        ]

    for path in gone()[:1]:
        here = Path.cwd()
        if old := next((above for above in reversed(path.parents) if (here / path.relative_to(above)).is_file()), None):
            if codecopy.mirror(run.code, old).is_dir():
                shutil.copytree(codecopy.mirror(run.code, old), codecopy.mirror(run.code, here), dirs_exist_ok=True)
            _rename(project, f"{old}/", f"{here}/")
            project.notes.append(f"The project has moved from {old} to {here}")
            project.has_moved = True
    for path in gone():
        if path.suffix != ".py" and (copy := codecopy.mirror(run.code, path)).is_file():
            _rename(project, str(path), str(copy))
            project.notes.append(f"{path} is gone, so the run reads its own copy")


def _rename(project: Project, old: str, new: str) -> None:
    def renamed(_: str, value: object) -> object:
        if not isinstance(value, str):
            return value
        if f"{value}/" == old:  # A command's folder.
            return new.rstrip("/")
        return new + value.removeprefix(old) if value.startswith(old) else value.replace(f"'{old}", f"'{new}")

    project.preset = build(mapped(project.preset.stored(), renamed), "the run's preset")
    project.fingerprints = {str(renamed("", name)): found for name, found in project.fingerprints.items()}
