"""Pieces of DuckDB's SQL."""

from collections.abc import Collection

from tui_hpt.text import FORMULA, SIGNED_NUMBER


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def csv_line(columns: int, bare: Collection[int]) -> str:
    """The cells c0, c1, … as a line of CSV. Those in `bare` are known to need neither quotes nor an apostrophe."""
    cells = [f"coalesce(c{at}::VARCHAR, '')" for at in range(columns)]
    careful = [cell if at in bare else _csv_cell(cell) for at, cell in enumerate(cells)]
    others = ", ".join(cell for at, cell in enumerate(cells) if at not in bare) or "''"
    # One look at the whole row saves one at each cell.
    return rf"""CASE WHEN regexp_matches(concat({others}), '[-+=@,"\r\n]') THEN concat_ws(',', {", ".join(careful)})
        ELSE concat_ws(',', {", ".join(cells)}) END"""


def _csv_cell(cell: str) -> str:
    """It does what `text.as_cell` and then a CSV writer do."""
    starts_so = f"regexp_matches({cell}, {literal('^' + FORMULA)})"
    is_number = f"regexp_full_match({cell}, {literal(SIGNED_NUMBER)})"
    safe = f"CASE WHEN {starts_so} AND NOT {is_number} THEN '''' || {cell} ELSE {cell} END"
    quoted = f"""'"' || replace({safe}, '"', '""') || '"'"""
    return rf"""CASE WHEN NOT regexp_matches({cell}, '[-+=@,"\r\n]') THEN {cell}
        WHEN regexp_matches({cell}, '[,"\r\n]') THEN {quoted} ELSE {safe} END"""
