"""Read the data while torch is still being imported. Unzipping and parsing leave the interpreter free."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from tui_hpt.config.preset import Preset
from tui_hpt.data import sources
from tui_hpt.data.splits import Splits


class DataReader:
    def __init__(self, preset: Preset) -> None:
        self._preset, self._doing, self._wanted = preset, "reading the data", True
        self._ahead: Future[Splits] | None = None
        # The other sources use torch, all of whose work stays on one thread.
        if not preset.has_own_loop and preset.data.form in ("idx", "table", "small"):
            self._ahead = Future()
            threading.Thread(target=self._read, args=(self._ahead,), name="reading", daemon=True).start()

    def result(self, report: Callable[[str], None]) -> Splits:
        """`report` hears what is going on, and may raise to give up."""
        report(self._doing)
        if not self._ahead:
            return sources.load(self._preset, report)
        while not wait([self._ahead], timeout=0.2).done:
            report(self._doing)
        return self._ahead.result()

    def close(self) -> None:
        self._wanted = False

    def _read(self, ahead: Future[Splits]) -> None:
        try:
            ahead.set_result(sources.load(self._preset, self._hear))
        except BaseException as error:
            ahead.set_exception(error)

    def _hear(self, doing: str) -> None:
        if not self._wanted:
            raise SystemExit
        self._doing = doing
