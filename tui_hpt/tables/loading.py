"""Load a CSV, TSV or Parquet file into DuckDB.

CleverCSV finds the separator. DuckDB's own sniffer favours whichever makes the most columns, which cuts a table of
semicolons and decimal commas at its commas.
"""

import gzip
import re
import statistics
import zlib
from pathlib import Path

import duckdb

from tui_hpt.errors import InputError
from tui_hpt.tables import cells

MAX_BYTES = 50 * 10**9
MAX_COLUMNS = 10_000
_SAMPLE_CELLS = 30_000
_MOST_TITLE_LINES = 20
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum):?\s*")
_NOT_UTF8 = "is not UTF-8 text. Save it as CSV UTF-8"


def load(database: duckdb.DuckDBPyConnection, path: Path, point: str | None) -> tuple[list[str], str | None]:
    """Make the table `t`, with columns c0, c1, … Return their names, and the decimal mark if that is clear."""
    size = path.stat().st_size
    if not 0 < size <= MAX_BYTES:
        raise InputError(f"{path} is empty" if not size else f"{path} is over the limit of {MAX_BYTES // 10**9} GB")
    pattern = re.sub(r"[*?[]", r"[\g<0>]", str(path))  # DuckDB takes a path for a glob.
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _parquet(database, pattern, path), point
        return _delimited(database, pattern, path, point)
    except duckdb.Error as error:
        raise InputError(f"{path}: {_cause(error)}") from None


def _parquet(database: duckdb.DuckDBPyConnection, pattern: str, path: Path) -> list[str]:
    rows = database.read_parquet(pattern, hive_partitioning=False)
    _prepare_for(database, len(rows.columns), path)
    rows.select(", ".join(f"#{at + 1} AS c{at}" for at in range(len(rows.columns)))).create("t")
    return rows.columns


def _delimited(
    database: duckdb.DuckDBPyConnection, pattern: str, path: Path, point: str | None
) -> tuple[list[str], str | None]:
    delimiter, most = _separator(path)
    _prepare_for(database, most, path)
    lenient = """header = false, null_padding = true, strict_mode = false, parallel = false, quote = '"', comment = '',
        hive_partitioning = false, buffer_size = 8000000"""
    sniff = f"SELECT Escape, len(Columns) FROM sniff_csv(?, {lenient}, all_varchar = true, delim = ?)"
    [(escape, width)] = database.execute(sniff, [pattern, delimiter]).fetchall()
    _prepare_for(database, width, path)
    # Every cell is read as text, and an empty one stays empty, so that NULL means the row ended early.
    # One column more than the sniffer saw shows a row that is too long.
    rows = f"read_csv(?, {lenient}, auto_detect = false, nullstr = chr(1), delim = ?, escape = ?, columns = ?)"
    given = [pattern, delimiter, "\\" if escape == "\\" else '"', {f"c{at}": "VARCHAR" for at in range(width + 1)}]

    top = database.execute(f"FROM {rows} LIMIT {max(60, _SAMPLE_CELLS // width)}", given).fetchall()
    first = _header(top, path) + 1
    names = [" ".join((name or "").split()) for name in top[first - 1]]
    names = names[: max(at for at, name in enumerate(names) if name) + 1]
    sample = [{cell.strip() for row in top[first:] if (cell := row[at])} - {*cells.MISSING} for at in range(len(names))]
    votes = set().union(*(cells.decimal_votes(sorted(column)[:200]) for column in sample))
    point = point or (next(iter(votes)) if len(votes) == 1 else None)

    # Columns that look like plain numbers are converted as they are read. Any that holds a surprise further
    # down is read again as text, where each of its cells gets a closer look.
    plain = {at for at, column in enumerate(sample) if column and all(map(cells.PLAIN[point or "."].fullmatch, column))}
    for _ in range(2):
        query = _conversion(len(names), width, plain, point)
        database.execute(f"CREATE OR REPLACE TABLE t AS {query.format(rows=f'(FROM {rows} OFFSET {first})')}", given)
        surprises = database.sql("SELECT DISTINCT unnest(string_split(odd, ' ')) FROM t WHERE odd <> ''").fetchall()
        if not surprises:
            break
        plain -= {int(at) for (at,) in surprises}
    _drop_totals(database, len(names))
    for row, text in database.sql("SELECT rowid + 1, ragged FROM t WHERE ragged IS NOT NULL LIMIT 1").fetchall():
        raise InputError(
            f"{path}: row {row:,} below the header does not have the header's {len(names)} cells: "
            f"{text[:80]!r}. Remove it, or put quotes around cells that hold the separator"
        )
    return names, point


def _drop_totals(database: duckdb.DuckDBPyConnection, columns: int) -> None:
    """A last row that starts with "Total" is a spreadsheet's sums, unless other rows have that label too."""
    for row, *found in database.sql("SELECT rowid, * FROM t WHERE rowid = (SELECT max(rowid) FROM t)").fetchall():
        at, first = next(((at, cell) for at, cell in enumerate(found[:columns]) if str(cell or "").strip()), (0, ""))
        if _TOTAL.fullmatch(str(first)):
            alone = f"(SELECT count(*) FROM t WHERE c{at} = ?) = 1"
            database.execute(f"DELETE FROM t WHERE rowid = ? AND {alone}", [row, first])


def _separator(path: Path) -> tuple[str, int]:
    """The separator, and the most cells in one of the first lines."""
    import clevercsv

    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = [line for line in file.read(10**6).split("\n") if line.strip()][:40]
    except UnicodeDecodeError:
        raise InputError(f"{path}: {_NOT_UTF8}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None
    sample = lines[: max(3, 20_000 * len(lines) // max(1, sum(map(len, lines))))]
    dialect = clevercsv.Sniffer().sniff("\n".join(sample).replace("\0", ""), delimiters=list(",;\t|"))
    separator = (dialect and dialect.delimiter) or ","
    return separator, max((line.count(separator) + 1 for line in lines), default=0)


def _conversion(named: int, width: int, plain: set[int], point: str | None) -> str:
    """SQL for the table: the cells, which `plain` columns failed to convert, and the text of a ragged row."""
    # With decimal commas, a point may be a thousands mark, so it must not convert unseen.
    digits = "translate(c{0}, ',.', '.!')" if point == "," else "c{0}"
    missing = ", ".join(f"'{word}'" for word in cells.MISSING)
    numbers = {at: f"try_cast({digits.format(at)} AS DOUBLE)" for at in plain}
    odd = [f"CASE WHEN n{at} IS NULL THEN CASE WHEN trim(c{at}) NOT IN ({missing}) THEN '{at}' END END" for at in plain]
    every, beyond = (", ".join(f"c{at}" for at in range(start, width + 1)) for start in (0, named))
    return f"""
        SELECT {", ".join(f"{'n' if at in plain else 'c'}{at} AS c{at}" for at in range(named))},
            concat_ws(' ', {", ".join([*odd, "NULL"])}) AS odd,
            CASE WHEN c{named - 1} IS NULL OR trim(concat({beyond})) <> '' THEN concat_ws(',', {every}) END AS ragged
        FROM (SELECT *{"".join(f", {number} AS n{at}" for at, number in numbers.items())} FROM {{rows}})
        WHERE CASE WHEN trim(c0) <> '' THEN true ELSE trim(concat({every})) <> '' END"""


def _header(top: list[tuple[str | None, ...]], path: Path) -> int:
    """The first row that is about as full as the table. Titles and notes above it have only a cell or two."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in top]
    usual = statistics.median_high([count for count in filled if count][-40:] or [0])
    at = next((at for at, count in enumerate(filled[:_MOST_TITLE_LINES]) if count >= max(2, usual * 0.7)), None)
    if at is None:
        raise InputError(f"{path}: found no header of two or more columns, separated by commas, semicolons or tabs")
    names = [cell for cell in top[at] if cell and cell.strip()]
    counting = names == [str(number) for number in range(len(names))]  # pandas names columns so by default.
    if not counting and all(cells.number(name, ".") or cells.number(name, ",") for name in names):
        raise InputError(f"{path}: the first row holds numbers. Put a row of column names above it")
    return at


def _prepare_for(database: duckdb.DuckDBPyConnection, columns: int, path: Path) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{path} has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. An NPZ file has none")
    # Beyond this, DuckDB keeps the table in its temporary folder, and the caller's arrays are the only full copy.
    database.execute(f"SET memory_limit = '{128 + columns + path.stat().st_size // 10**7}MB'")


def _cause(error: duckdb.Error) -> str:
    if "unicode" in str(error).lower():
        return _NOT_UTF8
    return " ".join(str(error).partition("Possible")[0].split())[:300]
