"""A table's rows as they were written, with the predictions beside them, as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
from numpy.typing import NDArray

from tui_hpt.tables.delimited import open_file
from tui_hpt.tables.sql import literal
from tui_hpt.tables.table import TableFile, unique_names
from tui_hpt.text import FORMULA, SIGNED_NUMBER, as_cell

_ROWS_AT_ONCE = 1000


def chunks(table: TableFile, columns: dict[str, NDArray[Any]], classes: Sequence[Any] | None) -> Iterator[str]:
    """The text, in pieces. Where a column holds whole numbers, they are places among the `classes`, or -1."""
    yield _line("" if name in table.unnamed else name for name in unique_names([*table.names, *columns])) + "\n"
    file = _file_to_copy(table)
    rows = _lines_of(file, table.loaded.rows_above) if file else _rewritten(table)
    pairs = zip(rows, _predicted(table.database.cursor(), columns, classes), strict=True)
    while piece := "".join([f"{row},{added}\n" for row, added in islice(pairs, _ROWS_AT_ONCE)]):
        yield piece


def _line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(as_cell, cells))
    return line.getvalue().removesuffix("\r\n")


def _predicted(
    database: duckdb.DuckDBPyConnection, columns: dict[str, NDArray[Any]], classes: Sequence[Any] | None
) -> Iterator[str]:
    labels = ", ".join(literal(_line([str(label)])) for label in classes or ())
    cells = [
        f"['', {labels}][p{at} + 2]" if values.dtype.kind == "i" else f"coalesce(p{at}::VARCHAR, '')"
        for at, values in enumerate(columns.values())
    ]
    database.register("predicted", {f"p{at}": values for at, values in enumerate(columns.values())})
    return _fetched(database, f"SELECT concat_ws(',', {', '.join(cells)}) FROM predicted")


def _file_to_copy(table: TableFile) -> Path | None:
    """The table's file, if each of its lines is a row that can stay as it is. That saves parsing it again."""
    if not (file := table.loaded.csv_file):
        return None
    texts = [f"c{at}" for at, name in enumerate(table.names) if not table.holds_numbers(name)]
    needs_change = " OR ".join(["ragged IS NOT NULL", *map(_is_formula, texts)])
    if table.options.missing or table.database.sql(f"SELECT 1 FROM t WHERE {needs_change} LIMIT 1").fetchall():
        return None
    return file if sum(1 for _ in _lines_of(file, table.loaded.rows_above)) == table.rows else None


def _lines_of(file: Path, skipped: int) -> Iterator[str]:
    with open_file(file, "rt", encoding="utf-8-sig") as lines:
        for line in islice(lines, skipped, None):
            yield line.removesuffix("\n")


def _rewritten(table: TableFile) -> Iterator[str]:
    """It does to each cell what `_line` does."""
    cells = []
    for at in range(len(table.names)):
        cell = f"coalesce(c{at}::VARCHAR, '')"
        safe = f"CASE WHEN {_is_formula(cell)} THEN '''' || {cell} ELSE {cell} END"
        quoted = f"""'"' || replace({safe}, '"', '""') || '"'"""
        cells.append(rf"""CASE WHEN regexp_matches({cell}, '[,"\r\n]') THEN {quoted} ELSE {safe} END""")
    return _fetched(table.database, f"SELECT concat_ws(',', {', '.join(cells)}) FROM ({table.as_written})")


def _is_formula(cell: str) -> str:
    starts_so = f"regexp_matches({cell}, {literal('^' + FORMULA)})"
    return f"({starts_so} AND NOT regexp_full_match({cell}, {literal(SIGNED_NUMBER)}))"


def _fetched(database: duckdb.DuckDBPyConnection, query: str) -> Iterator[str]:
    result = database.execute(query)
    while rows := result.fetchmany(_ROWS_AT_ONCE):
        for (text,) in rows:
            yield text
