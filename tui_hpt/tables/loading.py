"""Load a table file into DuckDB."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from tui_hpt.errors import InputError
from tui_hpt.tables import cells, delimited, header
from tui_hpt.tables.options import Options
from tui_hpt.tables.sql import literal
from tui_hpt.text import counted

MAX_BYTES = 50 * 10**9
MAX_COLUMNS = 10_000
_SAMPLE_CELLS = 30_000
_LENIENT = """header = false, null_padding = true, strict_mode = false, parallel = false, quote = '"', comment = '',
    hive_partitioning = false, buffer_size = 8000000"""


@dataclass
class Loaded:
    """Describes DuckDB's table `t`, with the columns c0, c1, … and, for a text file, `ragged`."""

    names: list[str]
    """Blank for a column that has none."""
    as_written: str
    """A query for the same rows and columns, with each cell as the file has it."""
    has_header: bool = True
    separator: str | None = None
    decimal: str | None = None
    """The decimal mark, if that is clear."""
    has_na_among_numbers: bool = False
    notes: list[str] = field(default_factory=list)
    csv_file: Path | None = None
    """The table as UTF-8 with commas and the usual quotes, if there is such a file."""
    rows_above: int = 0


class Loader:
    def __init__(self, database: duckdb.DuckDBPyConnection, path: Path, options: Options, usual: Options) -> None:
        self._database, self._path, self._options, self._usual = database, path, options, usual

    def load(self, scratch: Path, expected: Collection[str], most_rows: int | None) -> Loaded:
        """`expected` has names that the user has given to columns. `scratch` is a folder for copies of the file."""
        path, limit = self._path, f" LIMIT {most_rows}" if most_rows else ""
        if not (size := path.stat().st_size):
            raise InputError(f"{path} is empty")
        if size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**9} GB")
        try:
            if path.suffix.lower() in (".parquet", ".pq"):
                return self._parquet(limit)
            return self._delimited(delimited.prepare(path, scratch, self._options, self._usual), expected, limit)
        except duckdb.Error as error:
            if "unicode" in str(error).lower():
                raise InputError(f"{path} {delimited.NOT_DECODED}") from None
            raise InputError(f"{path}: {' '.join(str(error).partition('Possible')[0].split())[:300]}") from None

    def _parquet(self, limit: str) -> Loaded:
        source = f"read_parquet({_pattern(self._path)}, hive_partitioning = false)"
        names = self._database.sql(f"FROM {source}").columns
        self._make_room(len(names))
        query = f"SELECT {', '.join(f'#{at + 1} AS c{at}' for at in range(len(names)))} FROM {source}{limit}"
        self._database.execute(f"CREATE TABLE t AS {query}")
        return Loaded(["" if name.startswith("__index_level_") else name for name in names], "FROM t")

    def _delimited(self, file: delimited.Delimited, expected: Collection[str], limit: str) -> Loaded:
        database = self._database
        self._make_room(file.widest)
        source = f"{_pattern(file.path)}, {_LENIENT}, delim = {literal(file.separator)}"
        sniff = f"SELECT Escape, len(Columns) FROM sniff_csv({source}, all_varchar = true)"
        [(escape, width)] = database.sql(sniff).fetchall()
        self._make_room(width)
        # Every cell is read as text, and an empty one stays empty, so that NULL means the row ended early.
        # One column more than the sniffer saw shows a row that is too long.
        types = ", ".join(f"c{at}: 'VARCHAR'" for at in range(width + 1))
        has_backslashes = escape == "\\" and file.escapes_quotes
        escape = literal("\\" if has_backslashes else '"')
        lines = f"read_csv({source}, auto_detect = false, nullstr = chr(1), escape = {escape}, columns = {{{types}}})"
        top = database.sql(f"FROM {lines} LIMIT {max(60, _SAMPLE_CELLS // width)}").fetchall()
        if not any(cell and cell.strip() for row in top for cell in row):
            raise InputError(f"{self._path} is empty")

        found = header.find(top, {name.casefold() for name in expected})
        has_header = self._has_header(found)
        names = found.names if has_header else [""] * len(found.names)
        above = found.titles if has_header else header.titles_above_data(top[: found.titles], len(names))
        skipped = above + has_header
        every = ", ".join(f"c{at}" for at in range(width + 1))
        database.execute("CREATE SEQUENCE blanks")  # It counts the rows that the filter leaves out.
        is_filled = f"CASE WHEN trim(c0) <> '' THEN true WHEN trim(concat({every})) <> '' THEN true"
        is_filled += " ELSE nextval('blanks') < 0 END"
        rows = f"SELECT * FROM (FROM {lines} OFFSET {skipped}) WHERE {is_filled}{limit}"

        sample = [{cell.strip() for row in top[skipped:] if (cell := row[at])} for at in range(len(names))]
        loaded = Loaded(names, rows, has_header, file.separator, notes=file.notes, rows_above=skipped)
        if file.separator == "," and not has_backslashes:
            loaded.csv_file = file.path
        loaded.decimal = self._decimal(sample, file.separator)
        self._convert(loaded, sample, width)
        if titles := sum(any(cell and cell.strip() for cell in row) for row in top[:above]):
            loaded.notes.append(f"Left out: {counted(titles, 'row')} above the table")
        if not has_header and self._options.header is None:
            loaded.notes.append("No header, so the columns are 'column 1' and so on; data.header overrides that")
        return loaded

    def _has_header(self, found: header.Header) -> bool:
        for answer in (self._options.header, found.is_present, self._usual.header):
            if answer is not None:
                return answer
        raise InputError(
            f"{self._path}: the first row, {', '.join(found.names)[:60]!r}, may be column names or data. "
            "Set data.header to true or false"
        )

    def _decimal(self, sample: Sequence[set[str]], separator: str) -> str | None:
        if self._options.decimal:
            return self._options.decimal
        votes = set().union(*(cells.decimal_votes(sorted(column)[:200]) for column in sample))
        if votes:
            return votes.pop() if len(votes) == 1 else "." if separator == "," else None
        if separator == self._usual.separator and self._usual.decimal:
            return self._usual.decimal
        if separator == ";":  # Semicolons usually come with decimal commas.
            for column in sample:
                present = [cell for cell in column if not cells.is_no_number(cell)]
                if all(map(cells.looks_like_a_number, present)) and (dotted := [one for one in present if "." in one]):
                    raise InputError(f"{self._path} {cells.decimal_doubt(min(dotted))}")
        return None

    def _convert(self, loaded: Loaded, sample: Sequence[set[str]], width: int) -> None:
        """Columns that look like plain numbers are converted as they are read.

        Any that holds a surprise further down is read again as text, where each of its cells gets a closer look.
        """
        missing = ["", *cells.MISSING, *(self._options.missing or ())]
        is_plain = cells.PLAIN[loaded.decimal or "."].fullmatch
        plain = set()
        for at, column in enumerate(sample):
            present = column.difference(missing)
            are_plain = all(is_plain(cell) and not cells.CODE.fullmatch(cell) for cell in present)
            if present and are_plain and not cells.are_versions(present):
                plain.add(at)
                loaded.has_na_among_numbers |= "NA" in column
        for is_first in (True, False):
            self._database.execute(f"CREATE OR REPLACE TABLE t AS {_conversion(loaded, width, plain, missing)}")
            if is_first and (blanks := self._database.sql("SELECT nextval('blanks') - 1").fetchall()[0][0]):
                loaded.notes.append(f"Left out: {counted(blanks, 'row')} of empty cells")
            surprises = self._database.sql("SELECT DISTINCT unnest(string_split(odd, ' ')) FROM t WHERE odd <> ''")
            if not (odd := {int(at) for (at,) in surprises.fetchall()}):
                return
            plain -= odd

    def _make_room(self, columns: int) -> None:
        if columns > MAX_COLUMNS:
            raise InputError(
                f"{self._path} has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. An NPZ file has none"
            )
        # Beyond this, DuckDB keeps the table in its temporary folder, and the caller's arrays are the only full copy.
        self._database.execute(f"SET memory_limit = '{128 + columns + self._path.stat().st_size // 10**7}MB'")


def _conversion(loaded: Loaded, width: int, plain: set[int], missing: list[str]) -> str:
    """SQL for the table: the cells, which `plain` columns hold a surprise, and the text of a ragged row.

    That text is empty for a row that only has separators to spare.
    """
    named = len(loaded.names)
    # With decimal commas, a point may be a thousands mark, so it must not convert unseen.
    digits = "translate(c{0}, ',.', '.!')" if loaded.decimal == "," else "c{0}"
    words = ", ".join(map(literal, missing))
    numbers, surprises = "", ""
    for at in plain:
        number = f"try_cast({digits.format(at)} AS DOUBLE)"
        if any(map(cells.looks_like_a_number, missing)):  # Such as -999.
            number = f"CASE WHEN trim(c{at}) NOT IN ({words}) THEN {number} END"
        numbers += f", {number} AS n{at}"
        may_be_code = f"(c{at} < '1' AND n{at} >= 1) OR n{at} >= 1e15"
        surprises += f"""CASE WHEN n{at} IS NULL THEN CASE WHEN trim(c{at}) NOT IN ({words}) THEN '{at}' END
            WHEN {may_be_code} THEN CASE WHEN regexp_full_match(trim(c{at}), {literal(cells.CODE.pattern)})
            THEN '{at}' END END, """
    every, beyond = (", ".join(f"c{at}" for at in range(start, width + 1)) for start in (0, named))
    return f"""
        SELECT {", ".join(f"{'n' if at in plain else 'c'}{at} AS c{at}" for at in range(named))},
            concat_ws(' ', {surprises} NULL) AS odd,
            CASE WHEN c{named - 1} IS NULL OR trim(concat({beyond})) <> '' THEN concat_ws(',', {every})
                WHEN c{named} IS NOT NULL THEN '' END AS ragged
        FROM (SELECT *{numbers} FROM ({loaded.as_written}))"""


def _pattern(path: Path) -> str:
    """DuckDB takes a path for a glob."""
    return literal(re.sub(r"[*?[]", r"[\g<0>]", str(path)))
