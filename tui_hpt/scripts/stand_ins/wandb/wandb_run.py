"""A run, as `wandb.init` returns it."""

from __future__ import annotations

import json
import os
import time
from typing import Any, Callable, Mapping

from ._config import starting_config
from ._history import History, Summary
from ._inert import LOCAL_FILES, Settings, nothing
from .errors import STAND_IN, UsageError, refused
from .util import generate_id

VALUES_VARIABLE, LOG_VARIABLE = "HPT_TUI_PARAMS", "HPT_TUI_WANDB_LOG"


class Run:
    resumed = disabled = False
    offline = True
    url = project_url = sweep_url = None
    sweep_id = "hpt-tui"

    def __init__(self, config: Any, options: Mapping[str, Any], on_finish: Callable[[Run], None]) -> None:
        """The variables are read only now, since this module may have been imported before the member began."""
        if LOG_VARIABLE not in os.environ:
            raise UsageError(f"{LOG_VARIABLE} is not set: {STAND_IN} works only in a script that hpt-tui has started")
        log_path = os.environ[LOG_VARIABLE]
        self._history, self._on_finish = History(log_path), on_finish
        self.config = starting_config(json.loads(os.environ.get(VALUES_VARIABLE, "{}")), config)
        self.summary = Summary(self._history.add_summary)
        self.id = options.get("id") or generate_id()
        self.name = options.get("name") or f"run-{self.id}"
        self.entity, self.project = options.get("entity") or "offline", options.get("project") or "uncategorized"
        self.group, self.job_type, self.notes = (options.get(name) for name in ("group", "job_type", "notes"))
        self.tags = tuple(options.get("tags") or ())
        self.path, self.start_time = f"{self.entity}/{self.project}/{self.id}", time.time()
        self.dir = os.path.join(os.path.dirname(log_path), "files")
        self.settings = self._settings = Settings(mode="offline", files_dir=self.dir)
        os.makedirs(self.dir, exist_ok=True)

    @property
    def step(self) -> int:
        return self._history.step

    def log(self, data: Mapping[str, Any], step: int | None = None, commit: bool | None = None, **options: Any) -> None:
        if not isinstance(data, Mapping):
            raise UsageError(f"wandb.log takes a dict of names and values, not {type(data).__name__}")
        dict.update(self.summary, data)
        self._history.add(data, None if step is None else int(step), commit)

    def finish(self, exit_code: int | None = None, quiet: bool | None = None) -> None:
        self._history.flush()
        self._on_finish(self)

    def project_name(self) -> str:
        return self.project

    def get_url(self) -> None:
        return self.url

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *error: Any) -> None:
        self.finish()

    def __getattr__(self, name: str) -> Any:
        if name in HARMLESS:
            return nothing
        if name in NEEDS_SERVERS:
            return refused(name, LOCAL_FILES)
        raise AttributeError(f"A run of {STAND_IN} has no '{name}'")


HARMLESS = (
    *("watch", "unwatch", "define_metric", "alert", "save", "mark_preempting", "log_code", "_label"),
    *("log_artifact", "link_artifact", "log_model", "link_model"),
)
NEEDS_SERVERS = ("use_artifact", "use_model", "restore")
