"""Views as text. On a terminal it has weight and colour, and fits the width. In a pipe it is plain and whole."""

import os
from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size
from rich.style import Style

from tui_hpt.cli import output
from tui_hpt.text import counted, plain
from tui_hpt.views import styles
from tui_hpt.views.parts import Cell, Styled, Table, text_of

_GAP = "  "


def _width() -> int | None:
    stdout = output.stdout()
    return (os.get_terminal_size(stdout.fileno()).columns or 80) if stdout.isatty() else None


def write_line(cells: Iterable[Cell]) -> None:
    is_styled = output.stdout().isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    parts = []
    for cell in cells:
        text = plain(text_of(cell), multiline=True)
        # The colours for a light background can be read on a dark one too.
        style = styles.style(cell.tone, dark=False) if is_styled and isinstance(cell, Styled) else Style()
        parts.append(style.render(text))
    print("".join(parts).rstrip(" "), file=output.stdout(), flush=True)


def write_table(table: Table, *, titled: bool = True) -> None:
    if titled:
        write_line(["\n", Styled(plain(table.title), "strong")])
    if not table.rows:
        write_line([table.empty])
        return
    table.fit_digits(table.rows)
    lines: list[list[Cell]] = [[Styled(column.name, "dim") for column in table.columns]]
    lines += [[column.cell(row) for column in table.columns] for row in table.rows]
    widths = [max(cell_len(plain(text_of(cell))) for cell in cells) for cells in zip(*lines, strict=True)]
    widths = _fitted(widths, [column.left for column in table.columns], _width())
    for line in lines:
        parts: list[Cell] = []
        for cell, width, column in zip(line, widths, table.columns, strict=False):
            text = plain(text_of(cell))
            text = text if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}…"
            shown, padding = (
                Styled(text, cell.tone) if isinstance(cell, Styled) else text,
                " " * (width - cell_len(text)),
            )
            parts += [shown, padding, _GAP] if column.left else [padding, shown, _GAP]
        write_line(parts[:-1])
    if hidden := len(table.columns) - len(widths):
        write_line([Styled(f"No room for {counted(hidden, 'more column')}: pipe this to `less -S`", "dim")])


def _fitted(widths: list[int], are_text: list[bool], room: int | None) -> list[int]:
    """Those of the columns that fit. Text may be cut short, but a number never is."""
    if room is None:
        return widths
    fitting: list[int] = []
    for width, is_text in zip(widths, are_text, strict=True):
        if width > room:
            return [*fitting, room] if (is_text and room >= 12) or not fitting else fitting
        fitting.append(width)
        room -= width + len(_GAP)
    return fitting
