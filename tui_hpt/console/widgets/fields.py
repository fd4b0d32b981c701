"""Text fields that take keys in the order that they were typed.

Textual inserts a letter at once, but acts on Backspace or an arrow only after it has bubbled up to the app. A slow
link delivers keys in bunches, and the letters would overtake the others.
"""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input, TextArea

from tui_hpt.console.paths import completed


class LineField(Input):
    async def on_key(self, event: events.Key) -> None:
        await _act_at_once(self, Input.BINDINGS, event)

    def complete_path(self) -> list[str]:
        """Take the text as far as the files that it fits agree. Returns their names, if there are several."""
        self.value, names = completed(self.value)
        self.cursor_position = len(self.value)
        return names


class TextField(TextArea):
    async def on_key(self, event: events.Key) -> None:
        await _act_at_once(self, TextArea.BINDINGS, event)


async def _act_at_once(field: Widget, bindings: Sequence[BindingType], event: events.Key) -> None:
    for binding in Binding.make_bindings(bindings):
        if binding.key == event.key and await field.app.run_action(binding.action, field):
            event.stop().prevent_default()
            return
