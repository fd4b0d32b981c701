"""The `[code]` table: what of the user's own is trained."""

import os
from collections.abc import Iterable
from typing import Any, Self

from pydantic import model_validator

from tui_hpt.config.base import Refusal, Section
from tui_hpt.config.command import OUR_NAMES, Command, PythonCall, placeholders, python_call, with_only, words_of
from tui_hpt.config.data import Names, Reference
from tui_hpt.config.hyperparameters import OWN_LOOPS, Kind

COMMAND_KEYS = ("flags", "config", "folder", "pattern", "warm", "wandb")


class Code(Section):
    command: Command | None = None
    """`"python train.py"`, any program that prints its scores. It is text or a list, and is never given to a shell."""
    flags: str | None = None
    """How values that the command does not place are added: by default `"--{name}={value}"`, or into `{config}`."""
    config: str | None = None
    """A JSON, YAML or TOML file. `{config}` in the command is a copy of it with the member's values set."""
    folder: str | None = None
    """Where the command runs: by default the preset's folder."""
    pattern: str | None = None
    """A regular expression whose first group is the score, for output that cannot be read without."""
    warm: bool = True
    """Start a Python script from a process that has imported its libraries already."""
    wandb: bool = False
    """Stand in for the `wandb` package: `wandb.config` has the values, and `wandb.log` reports scores, offline."""
    objective: Reference | None = None
    """`"cv.py:score"`, where `score(params)` returns a number or several by name, or yields them step by step."""
    model: Reference | None = None
    """`"net.py:build"`, where `build(params)` returns an `nn.Module`."""
    trainer: Reference | None = None
    """`"loop.py:Trainer"`, a class with your own training loop."""
    loss: Reference | None = None
    """`"net.py:loss"`, where `loss(outputs, targets)` returns the mean or each row's loss."""
    metric: Reference | None = None
    """`"net.py:score"`, where `score(outputs, targets)` returns a number, or several by name, for a whole split."""
    mutable: Names = []
    """Your own names under `[params]` that may change in training. With `{until}`, by default all floats."""

    @property
    def kind(self) -> Kind:
        return next((kind for kind in (*OWN_LOOPS, "model") if getattr(self, kind)), "mlp")

    @property
    def words(self) -> list[str]:
        return words_of(self.command or [])

    @property
    def placeholders(self) -> list[str]:
        return placeholders(self.words)

    @property
    def python(self) -> PythonCall | None:
        return python_call(self.words) if self.command else None

    @property
    def script(self) -> str | None:
        """The file of the Python script that the command runs, or of a module that lies in its folder."""
        if not (call := self.python):
            return None
        if not call.is_module:
            return os.path.normpath(os.path.join(self.folder or "", call.target))  # noqa: PTH118
        stem = os.path.join(self.folder or "", *call.target.split("."))  # noqa: PTH118
        return next(filter(os.path.isfile, (f"{stem}.py", f"{stem}/__main__.py")), None)

    def for_names(self, names: Iterable[str]) -> dict[str, Any]:
        """This table as it is stored, for members that have only these hyperparameters."""
        table, names = self.model_dump(mode="json", exclude_none=True), {*names}
        if self.command and (kept := with_only(self.words, {*names, *OUR_NAMES})) != self.words:
            table["command"] = kept
        table["mutable"] = [name for name in self.mutable if any(name in (one, one.partition(".")[0]) for one in names)]
        return table

    def files(self) -> list[str]:
        named = (self.model, self.trainer, self.loss, self.metric, self.objective, self.script, self.config)
        return [file for file in named if file]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        kind = self.kind
        if kind in OWN_LOOPS:
            for name in (*OWN_LOOPS, "model", "loss", "metric"):
                if name != kind and getattr(self, name):
                    reason = f"would be ignored beside code.{kind}, which does all of the training"
                    raise Refusal(f"code.{name}", reason)
        if not self.command:
            for name in COMMAND_KEYS:
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise Refusal(f"code.{name}", "goes with code.command")
        if self.mutable and not (self.model or self.trainer or "until" in self.placeholders):
            raise Refusal("code.mutable", "goes with code.model, code.trainer or a command that has {until}")
        return self
