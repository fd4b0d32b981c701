"""A table's rows as they were written, with the predictions beside them, as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from numpy.typing import NDArray

from tui_hpt.tables.sql import literal
from tui_hpt.tables.table import Table, unique_names
from tui_hpt.text import as_cell

_ROWS_AT_ONCE = 1000


def chunks(table: Table, columns: dict[str, NDArray[Any]], classes: Sequence[Any] | None) -> Iterable[str]:
    """The text, in pieces. The table must have kept its lines.

    Where a column holds whole numbers, they are places among the `classes`, or -1.
    """
    blank = table.unnamed if table.loaded.has_header else ()
    yield _line("" if name in blank else name for name in unique_names([*table.names, *columns])) + "\n"
    labels = ", ".join(literal(_line([str(label)])) for label in classes or ())
    cells = [
        f"['', {labels}][p{at} + 2]" if values.dtype.kind == "i" else f"coalesce(p{at}::VARCHAR, '')"
        for at, values in enumerate(columns.values())
    ]
    table.database.register("predicted", {f"p{at}": values for at, values in enumerate(columns.values())})
    line = f"concat_ws(',', line, {', '.join(cells)}) || chr(10)"
    lines = table.database.execute(f"SELECT {line} FROM t POSITIONAL JOIN predicted")
    while rows := lines.fetchmany(_ROWS_AT_ONCE):
        yield "".join(chain.from_iterable(rows))


def _line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(as_cell, cells))
    return line.getvalue().removesuffix("\r\n")
