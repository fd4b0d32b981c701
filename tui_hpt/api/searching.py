"""From what `tune` is given to the preset of a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tui_hpt.config import loading, marked
from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError


@dataclass(frozen=True)
class Search:
    metric: str | list[str] | None
    direction: str | list[str] | None
    trials: int | None
    time: str | float | None
    workers: int | None
    assignments: list[str]

    def sets(self, *keys: str) -> bool:
        """Whether an assignment names one of these keys."""
        return any(assignment.partition("=")[0].strip() in keys for assignment in self.assignments)

    def table_for(self, command: Sequence[str]) -> loading.Table:
        """The code and the hyperparameters of a command in which `NAME~PRIOR` marks what to search."""
        return marked.table_for(command, has_config=self.sets("code.config"))

    def require_params(self, table: loading.Table) -> None:
        if not table["params"] and not any(one.startswith("params.") for one in self.assignments):
            raise InputError(
                "Mark what to search with a ~ and a prior, as in: python train.py --lr~'loguniform(1e-5, 1)'"
            )

    def preset(self, table: loading.Table, origin: str) -> Preset:
        """Complete a table that has the code and the hyperparameters. Errors name the `origin`."""
        has_end = self.time or self.sets("method.member_steps", "train.max_time", "method.name")
        given = {
            "method.name": "search",
            "train.metric": self.metric,
            "train.direction": self.direction,
            "train.max_time": self.time,
            "method.trials": marked.DEFAULT_TRIALS if self.trials is None and not has_end else self.trials,
            "compute.workers": self.workers,
        }
        for key, value in given.items():
            loading.assign(table, key.split("."), value)
        if self.trials and self.sets("method.name"):
            table["method"]["population"] = self.trials  # Choosing a method removes whichever of the two it lacks.
        return loading.build(table, origin, self.assignments, Path.cwd())


def title_of(preset: Preset) -> str:
    """What lists call the search over a command."""
    return Path(preset.code.script or preset.code.words[0]).stem
