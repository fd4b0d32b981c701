"""A table that formats only the rows on screen, so that a thousand members cost what sixteen do."""

import itertools
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip

from tui_hpt.console.widgets.dialogs import Ask
from tui_hpt.console.widgets.lines import Lines, wrapped
from tui_hpt.errors import InputError
from tui_hpt.text import counted, plain
from tui_hpt.views import filtering
from tui_hpt.views.parts import Cell, Column, Styled, Table, text_of

_CURSOR = Style(reverse=True)
_RESTING = Style(bold=True)
_BARE_NAME = re.compile(r"(?<=\d,) [^\s\d]+$")
"""The last of a list of names and values, whose value has been cut off."""


class _Arranged(Sequence[Any]):
    """Some of a table's rows in another order. A row is fetched only when it is asked for."""

    def __init__(self, rows: Sequence[Any], places: list[int]) -> None:
        self._rows, self._places = rows, places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Arranged(self._rows, self._places[index])
        return self._rows[self._places[index]]


class TablePane(Lines, can_focus=True):
    BINDINGS = [
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
        Binding("home", "move(-1000000000)", "First row", show=False),
        Binding("end", "move(1000000000)", "Last row", show=False),
        Binding("right", "pan(1)", "Scroll right", show=False),
        Binding("left", "pan(-1)", "Scroll left", show=False),
        Binding("enter", "open", "Open the row", show=False),
        Binding("slash", "filter", "Filter", show=False),
        Binding("escape", "unfilter", "Clear the filter", show=False),
        Binding("o", "sort", "Order by the next column", show=False),
        Binding("O", "reverse", "Reverse the order", show=False),
        Binding("y", "copy(False)", "Copy the row", show=False),
        Binding("Y", "copy(True)", "Copy the table", show=False),
    ]

    GAP = 1
    """Between columns, when the table is too wide for 2."""

    class Moved(Message):
        pass

    class Opened(Message):
        def __init__(self, row: Any) -> None:
            super().__init__()
            self.row = row

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.table = Table("", [], [])
        self.rows: Sequence[Any] = ()
        self.cursor = self._top = self._pan = 0
        self.pinned = False
        """The user has chosen a row, so the cursor follows it when the order changes."""
        self._sort: int | None = None
        self._reverse = False
        self._filter = ""
        self._widths: dict[tuple[int, str], int] = {}
        self._edges: list[int] = []
        """Where each column ends, before scrolling."""

    @property
    def current(self) -> Any:
        return self.rows[self.cursor] if self.rows else None

    @property
    def cursor_y(self) -> int:
        """The cursor's line on the screen."""
        return self.content_region.y + 1 + self.cursor - self._top

    def set_table(self, table: Table) -> None:
        chosen = self.table.identity(self.current) if self.pinned and self.rows else None
        table.keep_digits(self.table)
        self.table = table
        self.rows = self._arranged()
        if chosen is not None:
            self.point_at(chosen)
        self.redraw()

    def fit(self) -> None:
        """Leave the room that its rows do not need to its neighbours."""
        self.styles.max_height = len(self.table.rows) + 3

    def point_at(self, identity: Any) -> None:
        places = itertools.chain(range(self.cursor, len(self.rows)), range(min(self.cursor, len(self.rows))))
        self.cursor = next((at for at in places if self.table.identity(self.rows[at]) == identity), self.cursor)
        self.pinned = True
        self.redraw()

    def _arranged(self) -> Sequence[Any]:
        rows = self.table.rows
        if not self._filter and self._sort is None and not self._reverse:
            return rows
        places: Sequence[int] = range(len(rows))
        if self._filter:
            try:
                passes = filtering.parse(self.table, self._filter)
            except InputError:  # The table has lost that column.
                return []
            places = [place for place, row in enumerate(rows) if passes(row)]
        leading = bisect_left(places, self.table.leading)
        return _Arranged(rows, [*places[:leading], *self._ordered(places[leading:])])

    def _ordered(self, places: Sequence[int]) -> Sequence[int]:
        """Numbers come before texts, and rows without a value are last either way."""
        columns = self.table.columns
        if self._sort is None or not columns:
            return places[::-1] if self._reverse else places
        column = columns[self._sort % len(columns)]
        keys = list(map(column.key or (lambda row: text_of(column.cell(row))), self.table.rows))
        numbers, texts, unknown = [], [], []
        for place in places:
            key = keys[place]
            if key is None or key != key:
                unknown.append(place)
            elif isinstance(key, (int, float)):
                numbers.append(place)
            else:
                keys[place] = str(key)
                texts.append(place)
        for group in (numbers, texts):
            group.sort(key=keys.__getitem__, reverse=self._reverse)
        return (texts + numbers if self._reverse else numbers + texts) + unknown

    def redraw(self) -> None:
        room = max(1, self.size.height - 1)
        self.cursor = max(0, min(self.cursor, len(self.rows) - 1))
        if not self.size:  # It is drawn once it has one.
            return None
        self._top = max(0, min(self._top, self.cursor, len(self.rows) - room), self.cursor - room + 1)
        if not self.rows:
            self._set_heading("")
            empty = (
                "No row matches. Press / to change the filter, or Esc to clear it"
                if self.table.rows
                else self.table.empty
            )
            return self.show(wrapped([Styled(empty, "dim")], self.size.width))
        columns = self.table.columns
        shown = range(self._top, min(len(self.rows), self._top + room))
        self.table.fit_digits([self.rows[at] for at in shown])
        names: list[Cell] = [Styled(self._header(index, column), "strong") for index, column in enumerate(columns)]
        grid = [names, *([column.cell(self.rows[at]) for column in columns] for at in shown)]
        # A column may widen but never narrows again, so that numbers stay where they are.
        widths = []
        for index, column in enumerate(columns):
            needed = max(cell_len(plain(text_of(line[index]))) for line in grid)
            widths.append(max(needed, self._widths.get((index, column.name), 0)))
            self._widths[index, column.name] = widths[-1]
        gap = " " * (2 if sum(widths) + 2 * len(widths) <= self.size.width else self.GAP)
        total = sum(widths) + len(gap) * len(widths)
        self._edges = list(itertools.accumulate(width + len(gap) for width in widths))
        # Scrolling stops at the start of a column, so that no number loses its head.
        starts = [edge - self._frozen_width for edge in self._edges[:-1] if edge >= self._frozen_width]
        last = next((start for start in (0, *starts) if total - start <= self.size.width), max(starts, default=0))
        self._pan = min(max([0, *(start for start in starts if start <= self._pan)]), last)
        lines = [self._line(cells, widths, gap, at) for cells, at in zip(grid, (-1, *shown), strict=True)]
        place = f" {self.cursor + 1:,}/{len(self.rows):,}" if len(self.rows) > room else ""
        more_left = " ←" if self._pan else ""
        more_right = " →" if total - self._pan > self.size.width else ""
        self._set_heading(place + more_left + more_right)
        return self.show(lines)

    def _set_heading(self, position: str) -> None:
        heading: list[Cell] = [self.table.title]
        if self._filter:
            heading.append(
                Styled(f" /{self._filter}: {len(self.rows):,} of {len(self.table.rows):,}, esc clears", "shade2")
            )
        heading.append(Styled(position, "dim"))
        self.set_heading([*heading, *(part for cell in self.table.legend for part in ("  ", cell))])

    @property
    def _frozen_width(self) -> int:
        """Columns stay in view only while they leave room for the others."""
        edges = [edge for edge in self._edges[: self.table.frozen] if edge <= 0.6 * self.size.width]
        return max(edges, default=0)

    def _header(self, index: int, column: Column) -> str:
        sorted_by = self._sort is not None and index == self._sort % len(self.table.columns)
        return column.name.rstrip() + ("▼" if self._reverse else "▲") if sorted_by else column.name

    def _line(self, cells: list[Cell], widths: list[int], gap: str, at: int) -> Strip:
        parts: list[Cell] = []
        for cell, width, column in zip(cells, widths, self.table.columns, strict=True):
            padding = " " * (width - cell_len(plain(text_of(cell))))
            cell = text_of(cell) if at == self.cursor and self.has_focus else cell
            parts += [gap, cell, padding] if column.left else [gap + padding, cell]
        parts[0] = (">" if at == self.cursor else " ") + text_of(parts[0])[len(gap) :]
        look = None if at != self.cursor else _CURSOR if self.has_focus else _RESTING
        strip, frozen = self.strip(parts, look), self._frozen_width
        if self._pan:
            strip = Strip.join([strip.crop(0, frozen), strip.crop(frozen + self._pan)])
        if not strip.crop(self.size.width).text.strip():
            return strip.crop(0, self.size.width)
        # Half a number would read as another number, so the line ends at a whole word.
        shown = strip.crop(0, self.size.width - 1)
        whole = cell_len(_BARE_NAME.sub("", shown.text.rpartition(" ")[0]) or shown.text)
        return Strip.join([shown.crop(0, whole), self.strip([" " * (shown.cell_length - whole), "…"], look)])

    def action_move(self, rows: int) -> None:
        self.cursor += rows
        self.pinned = self.cursor >= 0  # Going up from the first row follows the leader again.
        self.redraw()
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def action_pan(self, by: int) -> None:
        """By one column."""
        starts = (edge - self._frozen_width for edge in self._edges)
        self._pan = next((start for start in starts if start > self._pan), self._pan) if by > 0 else self._pan - 1
        self.redraw()

    def action_open(self) -> None:
        if self.rows:
            self.post_message(self.Opened(self.current))

    def action_sort(self) -> None:
        following = 0 if self._sort is None else self._sort + 1
        self._sort = following if following < len(self.table.columns) else None
        self._rearrange()

    def action_reverse(self) -> None:
        self._reverse = not self._reverse
        self._rearrange()

    def action_filter(self) -> None:
        def apply(typed: str) -> None:
            filtering.parse(self.table, typed)
            self._filter = typed.strip()
            self._rearrange()

        question = "Show the rows that hold all these words and comparisons, as in: lr>0.01 status=failed"
        self.app.push_screen(Ask(question, apply, self._filter))

    def action_unfilter(self) -> None:
        self._filter = ""
        self._rearrange()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "unfilter" or bool(self._filter)

    def action_copy(self, whole: bool) -> None:
        """Through the terminal (OSC 52), so that it works over SSH."""
        columns = self.table.columns
        if whole:
            rows = self.rows
            lines = [[column.name for column in columns]]
        else:
            rows = [self.current] if self.rows else []
            lines = []
        with self.table.digits_for(rows):
            lines += [[text_of(column.cell(row)) for column in columns] for row in rows]
        self.app.copy_to_clipboard("\n".join("\t".join(plain(cell).strip() for cell in line) for line in lines))
        self.notify(f"Copied {counted(len(rows), 'row')}")

    def _rearrange(self) -> None:
        before = self.current
        self.set_table(self.table)
        if self.current != before:
            self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.redraw()

    def on_focus(self) -> None:
        self.call_next(self.redraw)

    def on_blur(self) -> None:
        self.call_next(self.redraw)

    def on_click(self, event: events.Click) -> None:
        if not (offset := event.get_content_offset(self)):
            return
        if offset.y:
            self.action_move(self._top + offset.y - 1 - self.cursor)
            if event.chain == 2:
                self.action_open()
        elif self.check_action("sort", ()):
            self._sort_by(bisect_right(self._edges, offset.x + (self._pan if offset.x >= self._frozen_width else 0)))

    def _sort_by(self, index: int) -> None:
        """Rising, then falling, and then as it was."""
        if index >= len(self.table.columns):
            return
        if index != self._sort:
            self._sort, self._reverse = index, False
        elif self._reverse:
            self._sort, self._reverse = None, False
        else:
            self._reverse = True
        self._rearrange()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)
