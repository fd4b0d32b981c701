"""The preset form: a table of fields, and an input that lies over the value being typed."""

from collections.abc import Callable
from typing import Any

from textual.binding import Binding
from textual.message import Message
from textual.widgets import Input

from tui_hpt.config.hyperparameters import DEFAULTS
from tui_hpt.config.loading import read_value
from tui_hpt.console.widgets.dialogs import Ask, Choose, attempt
from tui_hpt.console.widgets.fields import LineField
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.editing.draft import Draft
from tui_hpt.editing.form import Field, Place
from tui_hpt.errors import InputError
from tui_hpt.text import printable
from tui_hpt.views.form import KEY_WIDTH, VALUE_WIDTH


class ValueInput(LineField):
    """Its keys, and the one that opens it, have priority: over a slow link the next key comes before a bubbling one."""

    BINDINGS = [
        Binding("enter", "finish(True)", "accept", priority=True),
        Binding("escape", "finish(False)", "cancel", priority=True),
        Binding("tab", "tab", "next", priority=True),
        Binding("down", "step(1)", show=False, priority=True),
        Binding("up,shift+tab", "step(-1)", show=False, priority=True),
    ]

    def begin(self, pane: "FormPane", text: str, typed: Callable[[str | None], None]) -> None:
        """`typed` hears each new text, and None if the edit is called off."""
        self._pane, self._typed, self._first = pane, typed, text
        self.cursor_blink, self.display = False, True
        with self.prevent(Input.Changed):
            self.value = text
        self.select_all()
        self.styles.width = VALUE_WIDTH + 1
        self.follow(pane)
        self.screen.set_focus(self)

    def follow(self, pane: "FormPane") -> None:
        self.styles.offset = (pane.content_region.x + KEY_WIDTH + 3, pane.cursor_y)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value == self.value:  # Otherwise it is out of date, and may be of the field before.
            self._typed(event.value)

    def action_finish(self, keep: bool) -> None:
        if not keep:
            self._typed(None)
            self._typed = lambda text: None  # Keys may still be waiting.
        self.screen.set_focus(self._pane)

    def action_tab(self) -> None:
        before, field = self.value, self._pane.editing
        could_go_on = self.complete_path() if field and field.is_path and before else []
        if self.value == before and not could_go_on:
            self.action_step(1)

    def action_step(self, by: int) -> None:
        """On to the next field's value, so that what is typed next is never taken for commands."""
        if self.value != self._first:
            self._typed(self.value)
        self._pane.edit_neighbour(by)

    def on_blur(self) -> None:
        self.display = self.screen.focused is self  # The terminal's window may be what lost the focus.
        if not self.display:
            self._pane.editing = None
            self._pane.post_message(FormPane.Changed())


class FormPane(TablePane):
    BINDINGS = [
        Binding("enter", "open", "edit", tooltip="Edit the value", priority=True),
        Binding("space", "next", "Next of the value's options", show=False),
        Binding("p", "switch", "prior", tooltip="Switch between a constant and a prior"),
        Binding("a", "add", "add", tooltip="Add a hyperparameter or a variant"),
        Binding("d,delete", "remove", "remove", tooltip="Remove the value or the variant", key_display="d"),
    ]
    GAP = 2

    class Changed(Message):
        def __init__(self, added: Place | None = None) -> None:
            super().__init__()
            self.added = added

    def __init__(self, draft: Draft, *, classes: str) -> None:
        super().__init__(classes=classes)
        self.draft = draft
        self.editing: Field | None = None
        self._stepping: tuple[Place, str, str] | None = None
        """The field whose options are being stepped through, the text before that, and the text now."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        field: Field | None = self.current
        if action in ("sort", "reverse", "pan"):
            return False
        if action not in ("open", "next", "switch", "add", "remove"):
            return super().check_action(action, parameters)
        if not field:
            return False
        return {
            "open": not field.heading,
            "next": bool(field.options),
            "switch": field.is_hyperparameter,
            "add": field.place[0] in ("params", "when", "data") or field.place[:2] == ("method", "variants"),
            "remove": field.value is not None or _is_variant(field.place),
        }[action]

    def _set(self, place: Place, value: Any, start: str | None = None) -> None:
        self.draft.mark()
        self.draft.set(place, value, start)
        self.pinned = True
        self.post_message(self.Changed())

    def action_open(self) -> None:
        field, start = self.current, self.draft.text
        if not self.check_action("open", ()):
            return

        def typed(text: str | None) -> None:
            if text is None:
                attempt(self.app, lambda: self.draft.write(start))
            else:
                attempt(self.app, lambda: self.draft.set(field.place, field.read(text), start))
            self.post_message(self.Changed())

        self.draft.mark()
        self.pinned, self.editing = True, field
        self.screen.query_one(ValueInput).begin(self, printable(field.typed), typed)

    def edit_neighbour(self, by: int) -> None:
        """Past the last field comes the first."""
        rows = self.rows
        places = ((self.cursor + by * step) % len(rows) for step in range(1, len(rows) + 1))
        self.cursor = next(at for at in places if not rows[at].heading)
        self.redraw()
        self.action_open()
        self.post_message(self.Changed())

    def action_next(self) -> None:
        """Each option is tried on the same text, since another method drops the settings that it lacks."""
        field, start = self.current, self.draft.text
        if self._stepping and self._stepping[::2] == (field.place, start):
            start = self._stepping[1]
        attempt(self.app, lambda: self._set(field.place, field.following(), start))
        self._stepping = field.place, start, self.draft.text

    def action_switch(self) -> None:
        attempt(self.app, lambda: self._set(self.current.place, self.current.switched()))

    def action_remove(self) -> None:
        place = self.current.place
        attempt(self.app, lambda: self._set(place[:3] if _is_variant(place) else place, None))

    def action_add(self) -> None:
        place = self.current.place
        if place[0] != "method":
            self._ask_for_row(place[:1])
        elif len(place) == 2:
            attempt(self.app, self._add_variant)
        else:
            options = [
                ("h", "A hyperparameter of this variant", lambda: self._ask_for_row((*place[:3], "params"))),
                ("v", "Another variant", self._add_variant),
            ]
            self.app.push_screen(Choose("Add", options))

    def _add_variant(self) -> None:
        self.draft.mark()
        self._show_new(("method", "variants", str(self.draft.add_variant()), "label"))

    def _ask_for_row(self, table: Place) -> None:
        def add(text: str) -> None:
            name, _, value = (part.strip() for part in text.partition("="))
            if table == ("when",) and not (name and value and not value.startswith("=")):
                raise InputError("Write a name and its condition, such as momentum = optimizer == 'sgd'")
            if not name or not (value or name in DEFAULTS):
                raise InputError("Write a name and its value, such as gain = uniform(0, 1)")
            self._set((*table, name), read_value(value) if value else DEFAULTS[name])
            self._show_new((*table, name))

        self.app.push_screen(Ask(f"A new row under {'.'.join(table)}: name = value", add))

    def _show_new(self, place: Place) -> None:
        self.post_message(self.Changed(place))


def _is_variant(place: Place) -> bool:
    return place[:2] == ("method", "variants") and place[3:] == ("label",)
