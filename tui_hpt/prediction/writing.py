"""A table's rows as they were written, with the predictions beside them, as CSV."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
from numpy.typing import NDArray

from tui_hpt.errors import Problem
from tui_hpt.tables.loading import literal
from tui_hpt.tables.table import Table, unique_names
from tui_hpt.text import FORMULA, SIGNED_NUMBER, as_cell


def write(table: Table, columns: dict[str, NDArray[Any]], classes: Sequence[Any] | None, path: Path) -> None:
    """Where a column holds whole numbers, they are places among the `classes`, or -1."""
    names = unique_names([*table.names, *columns])
    heading = io.StringIO()
    csv.writer(heading, lineterminator="\n").writerow(
        "" if table.loaded.has_header and name in table.unnamed else as_cell(name) for name in names
    )
    selected = [_kept(table, at) for at in range(len(table.names))]
    for at, values in enumerate(columns.values()):
        if values.dtype.kind == "i":
            labels = ", ".join(literal(as_cell(str(label))) for label in classes or ())
            selected.append(f"[NULL, {labels}][p{at} + 2]")
        else:
            selected.append(f"p{at}")
    table.database.register("predicted", {f"p{at}": values for at, values in enumerate(columns.values())})
    query = f"SELECT {', '.join(selected)} FROM ({table.as_written()}) POSITIONAL JOIN predicted"
    # DuckDB would rename one of two columns that differ in letter case, so the header goes in as a prefix.
    how = f"FORMAT csv, HEADER false, PREFIX {literal(heading.getvalue())}, SUFFIX '\n'"
    try:
        table.database.execute(f"COPY ({query}) TO {literal(str(path))} ({how})")
    except duckdb.Error as error:
        raise Problem(f"The predictions could not be written: {error}") from None


def _kept(table: Table, at: int) -> str:
    """SQL that does for a column what `as_cell` does for one text."""
    cell = f"nullif(c{at}::VARCHAR, '')"
    if table.holds_numbers(table.names[at]):
        return cell
    starts_so = f"regexp_matches({cell}, {literal('^' + FORMULA)})"
    is_number = f"regexp_full_match({cell}, {literal(SIGNED_NUMBER)})"
    return f"CASE WHEN {starts_so} AND NOT {is_number} THEN '''' || {cell} ELSE {cell} END"
