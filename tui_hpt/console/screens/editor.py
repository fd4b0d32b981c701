"""The preset editor: a form, and the same preset as TOML. Each key stroke goes into the draft, and so onto the disk."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace

from textual import work
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import TextArea

from tui_hpt.config import sizing
from tui_hpt.config.data import Data
from tui_hpt.config.loading import PresetError
from tui_hpt.config.preset import Preset
from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.dialogs import Ask, Choose
from tui_hpt.console.widgets.fields import TextField
from tui_hpt.console.widgets.form import FormPane, ValueInput
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.editing import form
from tui_hpt.editing.draft import Conflict, Draft
from tui_hpt.errors import InputError
from tui_hpt.text import counted, printable
from tui_hpt.views.form import form_table, place_faults
from tui_hpt.views.parts import Cell, Styled

TICK = 2.0


class EditorPage(Page):
    TAB = "Presets"
    AUTO_FOCUS = "FormPane"
    BINDINGS = [
        Binding("r", "run", "run"),
        Binding("s,ctrl+s", "save", "save"),
        Binding("v", "all_fields", "Show all fields, or only the main ones", show=False),
        Binding("S", "save_as", "Save under another name", show=False),
        Binding("t", "toml", "TOML", tooltip="Edit the TOML text"),
        Binding("E", "outside", "Save, and open in $EDITOR", show=False),
        Binding("u", "undo", "Undo", show=False),
        Binding("U", "revert", "Revert to the saved file", show=False),
        Binding("escape", "back", "back"),
    ]

    def __init__(self, draft: Draft, first: form.Place = ()) -> None:
        super().__init__()
        self.draft, self._first = draft, first
        self.faults: dict[str, str] = {}
        self._size_line = ""
        self._shows_all = False
        self._seen: set[str] = set()
        """The keys of the fields that have been on show. One that is emptied does not vanish."""
        self._table_faults: tuple[Data | None, dict[str, str]] = None, {}
        """What a look at the table found, and for which settings."""

    def body(self) -> ComposeResult:
        with Container(id="editor", classes="body"):
            yield FormPane(self.draft, classes="pane")
            yield TextField(id="toml", classes="pane", compact=True, highlight_cursor_line=False)
        yield Prose(most=3, id="help")
        yield Prose(most=1, id="size")
        yield ValueInput(compact=True)

    def on_mount(self) -> None:
        self.form, self.toml = self.query_one(FormPane), self.query_one(TextArea)
        self.toml.border_title, self.toml.cursor_blink = "TOML", False
        self.set_interval(TICK, self._caption)
        self.draw()
        first = self._first or next((field.place for field in self.form.rows if not field.heading), ())
        self.on_form_pane_changed(FormPane.Changed(first))

    def draw(self) -> None:
        fields, self.faults = [], {}
        try:
            fields = form.fields(self.draft.table())
            preset = self.draft.preset()
            form.show_effective(fields, preset)
            self._size_line = sizing.describe(preset)
            self.faults = self._faults_of_table(preset)
        except InputError as error:
            self.faults = error.faults if isinstance(error, PresetError) else {"": str(error)}
        title = "Form: all fields"
        if not self._shows_all:
            count, fields = len(fields), form.essentials(fields, {*self._seen, *place_faults(fields, self.faults)})
            self._seen |= {field.key for field in fields}
            title = f"Form: v shows {count - len(fields)} more fields"
        if (held := self.form.editing) and all(field.place != held.place for field in fields):
            fields.insert(self.form.cursor, replace(held, value=None))  # Its row stays while its text is empty.
        self.form.set_table(form_table(fields, self.faults, title))
        self.query_one(ValueInput).follow(self.form)
        if not self.toml.has_focus and self.toml.text != (shown := printable(self.draft.text)):
            with self.toml.prevent(TextArea.Changed):
                self.toml.load_text(shown)
        self._caption()
        self.on_table_pane_moved()

    def _faults_of_table(self, preset: Preset) -> dict[str, str]:
        """None until the table has been looked at, which happens off the UI thread."""
        checked, faults = self._table_faults
        if preset.trains_on_a_table and checked != preset.data and not self.form.editing:
            self._table_faults = preset.data, {}
            self._look_at_table(preset.data)
        return dict(faults) if checked == preset.data else {}

    @work(thread=True)
    def _look_at_table(self, data: Data) -> None:
        from tui_hpt.starting import table

        def show(faults: dict[str, str]) -> None:
            if self._table_faults[0] == data:
                self._table_faults = data, faults
                self.draw()

        self.call_later(show, table.faults(data))

    def action_all_fields(self) -> None:
        self._shows_all, self.form.pinned = not self._shows_all, True
        self.draw()

    def _caption(self) -> None:
        if self.draft.changed_on_disk:
            state = Styled(" changed on disk: U loads it", "bad")
        elif self.draft.dirty:
            state = Styled(" unsaved", "shade2")
        else:
            state = Styled(f" {self.draft.entry.origin}", "dim")
        self.set_caption(Styled(self.draft.entry.name, "strong"), state)

    def on_table_pane_moved(self) -> None:
        field = None if self.toml.has_focus else self.form.current
        lines: list[Cell] = [field.help] if field else []
        if field and field.options:
            lines.append(Styled("space: " + ", ".join(str(one).lower() for one in field.options), "dim"))
        if fault := field and place_faults(list(self.form.table.rows), self.faults).get(field.key):
            lines.insert(0, Styled(fault, "bad"))
        verdict = Styled(self._size_line, "good")
        for key, reason in list(self.faults.items())[:1]:
            first = f"{key}: {reason}".removeprefix(": ")
            verdict = Styled(f"{counted(len(self.faults), 'fault')}. {first}", "bad")
            lines = lines if field else [Styled(first, "bad")]
        self.query_one("#help", Prose).say(lines)
        self.query_one("#size", Prose).say([verdict])
        self.refresh_bindings()

    def on_form_pane_changed(self, event: FormPane.Changed) -> None:
        self.draw()
        if event.added:
            self.form.point_at(event.added)
            self.on_table_pane_moved()

    def on_text_area_changed(self) -> None:
        self._change(lambda: self.draft.write(self.toml.text))

    def on_descendant_focus(self) -> None:
        self.set_class(self.toml.has_focus, "as-text")
        if self.toml.has_focus:
            self.draft.mark()
        self.on_table_pane_moved()

    def _change(self, change: Callable[[], object]) -> None:
        self.attempt(change)
        self.draw()

    def action_toml(self) -> None:
        self.add_class("as-text")
        self.toml.focus()

    def action_undo(self) -> None:
        self._change(self.draft.undo)

    def action_revert(self) -> None:
        self._change(self.draft.revert)
        self.shell.tell("Reverted. Press u to get your edits back")

    def action_run(self) -> None:
        self.attempt(lambda: self.shell.start_draft(self.draft))

    def action_save(self, then: Callable[[], object] = lambda: None) -> None:
        def save(overwrite: bool) -> None:
            try:
                self.draft.save(overwrite=overwrite)
            except Conflict as conflict:
                options = [
                    ("a", "Save yours under another name", self.action_save_as),
                    ("o", "Overwrite the file with yours", lambda: save(True)),
                    ("l", "Load the file; u brings yours back", self.action_revert),
                ]
                self.app.push_screen(Choose(str(conflict), options))
            else:
                with_faults = ", with its faults" if self.faults else ""
                self.shell.tell(f"Saved {self.draft.entry.path}{with_faults}")
                self._caption()
                then()

        self.attempt(lambda: save(False))

    def action_save_as(self) -> None:
        def save(name: str) -> None:
            self.draft.save(name)
            self.draw()

        self.app.push_screen(Ask("Save under the name", save, f"{self.draft.entry.name}-2"))

    def action_outside(self) -> None:
        """The other editor works on the saved file itself, so a hang-up loses nothing that it has written."""

        def open_it() -> None:
            command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
            try:
                with self.app.suspend():  # It does not resume after an exception, and a shell raises none.
                    line = f"{command} {shlex.quote(str(self.draft.entry.path))}"
                    status = subprocess.call(line, shell=True, stdout=sys.__stdout__, stderr=sys.__stderr__)
            except SuspendNotSupported:
                raise InputError("This terminal cannot be lent to an editor") from None
            self._change(self.draft.revert)
            if status:
                raise InputError(f"'{command}' ended with status {status}. $VISUAL or $EDITOR names the editor")

        if self.draft.dirty or self.draft.entry.origin == "shipped":
            self.action_save(open_it)
        else:
            self.attempt(open_it)

    def action_back(self) -> None:
        def leave() -> None:
            self.shell.chosen = self.draft.entry
            self.app.pop_screen()

        def discard() -> None:
            self.draft.discard()
            leave()

        if self.toml.has_focus:
            self.remove_class("as-text")
            self.form.focus()
        elif not self.draft.dirty:
            leave()
        else:
            options = [
                ("s", "Save them", lambda: self.action_save(leave)),
                ("k", "Keep them for later, unsaved", leave),
                ("d", "Discard them", discard),
            ]
            self.app.push_screen(Choose("There are unsaved edits", options))
