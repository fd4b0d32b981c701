"""Ask for a table, and have `hpt-tui predict` add the predictions. Torch and the user's model stay in that process."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from tui_hpt.console.paths import typed_path
from tui_hpt.console.screens.actions import Subject
from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.dialogs import Ask, Choose, Tell
from tui_hpt.errors import InputError


class Predicting:
    def __init__(self, page: Page, subject: Subject) -> None:
        self._app, self._shell, self._subject = page.app, page.shell, subject

    def ask_for_table(self) -> Ask:
        return Ask("The path of a table with rows to predict for", self._ask_for_output, is_path=True)

    def _ask_for_output(self, typed: str) -> None:
        table = typed_path(typed).absolute()
        if not os.path.isfile(table):  # noqa: PTH113 (this never raises)
            raise InputError(f"{table}: no such file")
        offered = f"{table.name.partition('.')[0]}-predictions.csv"
        self._app.push_screen(
            Ask("Write them with their predictions to", partial(self._confirm, table), offered, is_path=True)
        )

    def _confirm(self, table: Path, typed: str) -> None:
        out = typed_path(typed).absolute()
        start = partial(self._start, table, out)
        if out.is_file():
            self._app.push_screen(Choose(f"{out} exists", [("o", "Overwrite it", start)]))
        else:
            start()

    def _start(self, table: Path, out: Path) -> None:
        self._shell.tell(f"Predicting for {table.name}")
        self._app.run_worker(partial(self._predict, table, out), thread=True)

    def _predict(self, table: Path, out: Path) -> None:
        run, point = self._subject.run, self._subject.point
        command = [sys.executable, "-P", "-m", "tui_hpt", "predict", str(run.folder), str(table), f"--out={out}"]
        if point:
            command += [f"--member={point.member}", f"--step={point.step}"]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
        )
        lines = done.stderr.removeprefix("Error: ").splitlines()[-60:]
        said = ("That did not work", lines, "bad") if done.returncode else ("Predictions", lines, "strong")
        self._app.call_later(lambda: self._app.push_screen(Tell(*said)))
