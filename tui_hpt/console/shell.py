"""What the screens need of the application."""

from collections.abc import Iterable
from typing import Protocol

from tui_hpt.config.library import Entry
from tui_hpt.config.preset import Preset
from tui_hpt.editing.draft import Draft
from tui_hpt.journal.events import Origin
from tui_hpt.journal.runs import Run
from tui_hpt.views.parts import Cell


class Shell(Protocol):
    named: Entry | None
    """The preset that the console was opened on."""
    chosen: Entry
    """The preset that the list's cursor is on."""
    watched: Run | None
    """The run that the Run tab shows."""

    def action_tab(self, tab: str) -> None:
        """Show a tab in the place of all open screens."""

    def attach(self, run: Run) -> None:
        """Show a run on the Run tab."""

    def edit(self, draft: Draft, first: tuple[str, ...] = ()) -> None:
        """Open the editor, with its cursor on the field at `first`."""

    def start(self, preset: Preset, title: str, origin: Origin | None = None, twin: Run | None = None) -> None:
        """Start a run and show it. It trains with the copy of the code that a `twin` has."""

    def start_draft(self, draft: Draft) -> None:
        """Start a run of a draft as it stands, and show it."""

    def resume(self, run: Run, assignments: Iterable[str] = ()) -> None:
        """Go on with a run and show it."""

    def running(self) -> list[Cell]:
        """A word on the runs that are live, if there are any."""

    def tell(self, message: str) -> None:
        """Show a message for a few seconds. Any thread may call this."""
