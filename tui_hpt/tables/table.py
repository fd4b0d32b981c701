"""A table file as typed columns: numbers, dates and labels."""

import contextlib
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from tui_hpt.errors import InputError, suggest
from tui_hpt.tables import cells, dates, labels, totals
from tui_hpt.tables.column import Column, Kind, Spellings
from tui_hpt.tables.loading import Loaded, Loader
from tui_hpt.tables.options import UNSET, Options

_CELLS_AHEAD = 1_000_000
_DATES_TRIED = 200


class TableFile:
    """A file of rows and columns, loaded into DuckDB. `open_table` makes one."""

    def __init__(self, database: duckdb.DuckDBPyConnection, path: Path, loaded: Loaded, options: Options) -> None:
        self.database, self.path, self.options, self.notes = database, path, options, loaded.notes
        self.loaded = loaded
        self.names = unique_names([name or f"column {at}" for at, name in enumerate(loaded.names, 1)])
        headed = zip(self.names, loaded.names, strict=True) if loaded.has_header else ()
        self.unnamed = {name for name, written in headed if not written}
        """The columns whose cell in the header is blank, as that of pandas' index is."""
        self.repeated = [name for name, count in Counter(loaded.names).items() if name and count > 1]
        """Names that the header has more than once. The second such column is `name (2)`."""
        self._sources = {name: f"c{at}" for at, name in enumerate(self.names)}
        self._types = {name: kind.lower() for name, kind, *_ in database.sql("DESCRIBE t").fetchall()}
        self._ahead: dict[str, NDArray[np.float64]] = {}
        self._spellings: dict[str, Spellings] = {}
        [(self.rows,)] = database.sql("SELECT count(*) FROM t").fetchall()
        if self.rows > 1 and self._ends_in_totals():
            self._drop_last_row()
        if not self.rows:
            raise InputError(f"{path} has a header, but no rows")
        self._require_whole_rows()
        self._require_closed_quotes()

    @property
    def habits(self) -> Options:
        """How it was saved, which settles doubts about another table from the same hands."""
        loaded = self.loaded
        return replace(self.options, separator=loaded.separator, header=loaded.has_header, decimal=loaded.decimal)

    @property
    def as_written(self) -> str:
        """A query for its rows, with each cell as the file has it, in the columns c0, c1, …"""
        return f"FROM ({self.loaded.as_written}) LIMIT {self.rows}"

    def lookup(self, name: str) -> list[str]:
        """The columns that a name can mean, in any letter case or spacing. Without a header, `3` is `column 3`."""
        if name in self._sources:
            return [name]
        if not self.loaded.has_header and name.isdecimal():
            name = f"column {name}"
        return [one for one in self.names if _loose(one) == _loose(name)]

    def find(self, name: str, key: str) -> str:
        """The column that is named in the setting `key`."""
        matches = self.lookup(name)
        if len(matches) == 1:
            return matches[0]
        advice = suggest(name, matches or self.names)
        if not self.loaded.has_header:
            advice = f"It has no header, so name a column by its position, from 'column 1' to '{self.names[-1]}'."
        hints = [f"{note}." for note in self.notes if "data.sheet" in note or "data.encoding" in note]
        raise InputError(" ".join([f"{key}: {self.path.name} has no column '{name}'.", advice, *hints]))

    def column(self, name: str, declared: Kind | None = None) -> Column:
        """Read it as what it seems to be, or as the user has `declared`: as numbers or as labels.

        Numbers are read when asked for and not kept, so that a large table is never in memory twice.
        """
        if declared == "label":
            return self._labels(name, declared=True)
        source = self._sources[name]
        if self.holds_numbers(name):
            may_be_dates = self.options.date_format and dates.is_named_like_a_date(name)
            if may_be_dates and (column := self._dates(name)):
                return replace(column, kind=declared or "date")
            values = self._numbers(name)
            are_long_ids = "int" in self._types[source] and not declared and (np.abs(values) >= 1e15).any()
            return self._labels(name, declared=False) if are_long_ids else Column(name, "number", values)
        if self._types[source].startswith(("date", "timestamp")):
            return Column(name, declared or "date", self._fetch(f"epoch_us({source}) / 1e6")[0])
        if column := self._dates(name):
            return replace(column, kind=declared or "date")
        texts, counts, places = self.spellings(name)
        found = cells.numbers(texts, counts, self.loaded.decimal, self.options.missing or (), insist=bool(declared))
        if found.values is not None:
            return Column(name, "number", np.array(found.values)[places], unit=found.unit)
        return replace(self._labels(name, declared=False), problem=found.problem)

    def spellings(self, name: str) -> Spellings:
        if name not in self._spellings:
            table, source = "t", self._sources[name]
            if self.holds_numbers(name):  # They may have been converted.
                self.database.execute(f"CREATE TABLE IF NOT EXISTS written AS {self.as_written}")
                table = "written"
            text = f"coalesce({source}::VARCHAR, '')"
            distinct = f"SELECT {text} AS text, count(*) FROM {table} GROUP BY 1 ORDER BY 1"
            self.database.execute(f"CREATE OR REPLACE TABLE d AS {distinct}")
            texts, counts = zip(*self.database.table("d").fetchall(), strict=True)
            joined = f"SELECT {table}.rowid AS row, d.rowid::INT AS place FROM {table} JOIN d ON {text} = d.text"
            pairs = self.database.sql(joined).fetchnumpy()
            places = np.empty(self.rows, np.int32)
            places[pairs["row"]] = pairs["place"]
            self._spellings[name] = Spellings(texts, counts, places)
        return self._spellings[name]

    def tells_time(self, name: str) -> bool:
        """Whether it holds dates, or numbers that rise with time."""
        if self.holds_numbers(name):
            first = self._first_numbers[name]
            if dates.are_times(name, first if np.isfinite(first).any() else self._numbers(name)):
                return True
            return bool(self.options.date_format) and self.column(name).kind == "date"
        sample = self._sample(name)
        if sample and all(map(str.isdecimal, sample)):
            return dates.are_times(name, np.array(sample, float))
        return dates.are_dates(sample) or self.column(name).kind == "date"

    @cached_property
    def _first_numbers(self) -> dict[str, NDArray[np.float64]]:
        """The first rows of each column of plain numbers."""
        names = list(filter(self.holds_numbers, self.names))
        return dict(zip(names, self._fetch(*map(self._sources.__getitem__, names), rows=_DATES_TRIED), strict=True))

    def holds_numbers(self, name: str) -> bool:
        """Known without reading the column. Numbers that people have dressed up show only in `column`."""
        stored = self._types[self._sources[name]]
        return re.fullmatch(r"u?(tiny|small|big|huge)?int(eger)?|double|float|decimal.*", stored) is not None

    def _labels(self, name: str, *, declared: bool) -> Column:
        texts, counts, places = self.spellings(name)
        spelled, doubt = labels.labels(texts, counts, self.options, declared=declared)
        distinct = sorted({label for label in spelled if label is not None})
        numbers: dict[str | None, int] = {label: at for at, label in enumerate(distinct)}
        values = np.array([numbers.get(label, np.nan) for label in spelled], float)[places]
        return Column(name, "label", values, distinct, doubt=doubt)

    def _numbers(self, name: str) -> NDArray[np.float64]:
        """A query's cost grows with the table's width, so one brings the following columns too if they are short."""
        if name not in self._ahead:
            following = self.names[self.names.index(name) :][: max(1, _CELLS_AHEAD // self.rows)]
            names = list(filter(self.holds_numbers, following[:500]))
            self._ahead = dict(zip(names, self._fetch(*map(self._sources.__getitem__, names)), strict=True))
        values = self._ahead.pop(name)
        for marker in filter(cells.PLAIN["."].fullmatch, self.options.missing or ()):
            values[values == float(marker)] = np.nan
        return values

    def _fetch(self, *expressions: str, rows: int | None = None) -> list[NDArray[np.float64]]:
        finite = "CASE WHEN isfinite(({0})::DOUBLE) THEN ({0})::DOUBLE ELSE 'nan' END AS v{1}"
        wanted = ", ".join(finite.format(one, at) for at, one in enumerate(expressions))
        found = self.database.sql(f"SELECT {wanted} FROM t" + (f" LIMIT {rows}" if rows else "")).fetchnumpy()
        return [np.asarray(values) for values in found.values()]

    def _sample(self, name: str) -> list[str]:
        texts = self.spellings(name).texts
        return [text.strip() for text in texts[:: 1 + len(texts) // _DATES_TRIED] if not cells.is_no_number(text)]

    def _dates(self, name: str) -> Column | None:
        sample, given = self._sample(name), self.options.date_format
        if not (formats := dates.best_formats(self.database, sample, given)[:4]):
            return None
        readings = self._fetch(*(dates.seconds(form, f"{self._sources[name]}::VARCHAR") for form in formats))
        unread = [np.isnan(values).sum() for values in readings]
        best, *others = [at for at, count in enumerate(unread) if count == min(unread)]
        column = Column(name, "date", readings[best])
        rivals = [at for at in others if not np.array_equal(readings[best], readings[at], equal_nan=True)]
        if rivals and formats[best] != given:
            offered = " or ".join(f"'{formats[at]}'" for at in (best, *rivals))
            column.problem = (
                f"holds {sample[0]!r}, which can be read in several ways. Set data.date_format to {offered}"
            )
        return column

    def _ends_in_totals(self) -> bool:
        if self.options.totals is not None:
            return self.options.totals
        query = f"SELECT {', '.join(self._sources.values())} FROM t WHERE rowid = {self.rows - 1}"
        last = dict(zip(self.names, self.database.sql(query).fetchall()[0], strict=True))
        if label := totals.label_of(last):
            _, counts, places = self.spellings(label[0])
            label = label if counts[places[-1]] == 1 else None  # Otherwise it is a label like the others.
        adds_up = totals.adds_up(last, self.column, labelled=bool(label))
        if label and not adds_up:
            raise InputError(
                f"{self.path}: the last row says {label[1]!r}, but does not add up. Set data.totals to true or false"
            )
        return adds_up

    def _drop_last_row(self) -> None:
        self.rows -= 1
        self.database.execute(f"DELETE FROM t WHERE rowid = {self.rows}")
        self._ahead, self._spellings = {}, {}
        self.notes.append("Left out: 1 row of totals at the end; data.totals = false keeps it")

    def _require_whole_rows(self) -> None:
        if "ragged" not in self._types:
            return
        if found := self.database.sql("SELECT rowid + 1, ragged FROM t WHERE ragged <> '' LIMIT 1").fetchall():
            [(row, text)] = found
            where = "below the header does not have the header's" if self.loaded.has_header else "does not have"
            raise InputError(
                f"{self.path}: row {row:,} {where} {len(self.names)} cells: {text[:80]!r}. "
                "Remove it, put quotes around cells that hold the separator, or set data.separator"
            )

    def _require_closed_quotes(self) -> None:
        """A stray quote at the start of a cell makes that cell of all the rows up to the next one."""
        separator = self.loaded.separator
        texts = [source for name, source in self._sources.items() if not self.holds_numbers(name)]
        if not separator or not texts or len(self.names) < 2:
            return
        broken = " OR ".join(f"contains({source}, chr(10))" for source in texts)
        query = f"SELECT rowid + 1, {', '.join(texts)} FROM t WHERE {broken} LIMIT 1000"
        for row, *found in self.database.sql(query).fetchall():
            for cell in found:
                inner = (cell or "").splitlines()[1:-1]
                if len(inner) > 1 and all(line.count(separator) == len(self.names) - 1 for line in inner):
                    raise InputError(
                        f"{self.path}: in row {row:,}, a quote before {cell[:30]!r} is not closed until "
                        f"{len(inner) + 1:,} rows later. Remove it, or put the cell in quotes and double it"
                    )


def unique_names(names: list[str]) -> list[str]:
    """A name that has come before gets a number, as in `lr (2)`."""
    found: dict[str, None] = {}
    last_numbers: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique in found:
            last_numbers[name] += 1
            unique = f"{name} ({last_numbers[name] + 1})"
        found[unique] = None
    return list(found)


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", labels.tidy(name).casefold())


@contextlib.contextmanager
def open_table(
    path: Path,
    options: Options = UNSET,
    expected: Collection[str] = (),
    usual: Options = UNSET,
    *,
    most_rows: int | None = None,
) -> Iterator[TableFile]:
    """`expected` has names that the user has given to columns. `usual` has the `habits` of a table like it."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    path = path.absolute()
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 2}
    with (
        tempfile.TemporaryDirectory() as scratch,
        duckdb.connect(config=settings | {"temp_directory": scratch}) as database,
    ):
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        loader = Loader(database, path, options, usual)
        yield TableFile(database, path, loader.load(Path(scratch), expected, most_rows), options)
