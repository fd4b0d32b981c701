"""The weights to predict with, from a run or an exported file, and how their inputs were made. This needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tui_hpt.config.nesting import nested
from tui_hpt.config.secrets import from_environment
from tui_hpt.errors import InputError
from tui_hpt.journal import weights
from tui_hpt.journal.members import Result
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView

_NO_TABLE = "so it has no columns to read new rows by. `export model` gives weights for plain PyTorch"


@dataclass
class Trained:
    file: Path
    saved: dict[str, Any]
    """All that the file holds, but for its tensors."""
    build: str | None = None
    """The user's `file.py:function` that makes the module, unless it is the built-in MLP."""
    params: dict[str, Any] | None = None
    """As that function gets them."""
    code: Path | None = None
    """The run's copy of the user's code."""
    folder: Path | None = None
    """Where that code works."""

    @property
    def preprocessing(self) -> dict[str, Any]:
        return self.saved["preprocessing"]


def of_run(run: Run, view: RunView, point: Result | None, scratch: Path, *, live: bool) -> Trained:
    """The winner, or a point on the front. Its weights are copied to `scratch`, since a live run replaces them."""
    preset = view.preset
    if not preset.trains_on_a_table:
        raise InputError(f"Run {run.id} did not train on a table of ours, {_NO_TABLE}")
    file = scratch / "model.pt"
    weights.copy_checked(run, view, file, point, live=live)
    trained = Trained(file, weights.plain_data(file), preset.code.model)
    if trained.build:
        trained.params = preset.for_code(trained.saved["params"])
        trained.code = run.code if run.code.is_dir() else None
        trained.folder = Path(view.created.folder) if view.created.folder else None
    return trained


def of_file(file: Path, build: str | None) -> Trained:
    """The file never names code to run. For a model of the user's own, they name its `build` themselves."""
    if not weights.label(file.resolve(), verify=True):
        raise InputError(f"{file} is not a whole model that `hpt-tui export RUN model` has written")
    saved = weights.plain_data(file)
    if "columns" not in saved.get("preprocessing", {}):
        raise InputError(f"{file} was not trained on a table of ours, {_NO_TABLE}")
    if ("context" in saved) != bool(build):
        raise InputError(
            f"code.model: {file} holds the built-in MLP, which needs none"
            if build
            else f"{file} holds a model of your own. Name what builds it, as in --set code.model=net.py:build"
        )
    places = {name: tuple(name.split(".")) for name in saved["params"]}
    return Trained(file, saved, build, from_environment(nested(saved["params"], places)) if build else None)
