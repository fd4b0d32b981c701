"""A table file as typed columns: numbers, dates and labels."""

import contextlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from tui_hpt.errors import InputError, suggest
from tui_hpt.tables import cells, loading

_DAYS = ["%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y", "%Y-%m"]
_DAYS += [sep.join((*order, year)) for sep in "/.-" for year in ("%y", "%Y") for order in (("%d", "%m"), ("%m", "%d"))]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_CELLS_AHEAD = 1_000_000
_LIKE_A_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}-\d\d$|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4}"
)


@dataclass
class Column:
    name: str
    kind: str
    """number, date or label."""
    values: NDArray[np.float64]
    """The number, the seconds since 1970, or the place in `labels`; NaN where the cell is missing."""
    labels: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why it cannot be used as what it seems to be."""

    def renumbered(self, places: Sequence[float], missing: float) -> NDArray[Any]:
        """For each row, the entry of `places` for its label."""
        return np.array([*places, missing])[np.nan_to_num(self.values, nan=-1).astype(int)]

    def require_sound(self, advice: str = "") -> None:
        if self.problem:
            raise InputError(f"The column '{self.name}' {self.problem}{advice}")


class Table:
    def __init__(
        self, database: duckdb.DuckDBPyConnection, path: Path, decimal: str | None, date_format: str | None
    ) -> None:
        self._database, self._date_format = database, date_format
        names, self._point = loading.load(database, path, decimal)
        self.names = [name or f"column {at}" for at, name in enumerate(names, 1)]
        self._sources = {name: f"c{at}" for at, name in enumerate(self.names)}
        self._ahead: dict[str, NDArray[np.float64]] = {}
        if len(self._sources) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"{path}: two columns are called '{twice}'. Rename one")
        self._types = {name: kind.lower() for name, kind, *_ in database.sql("DESCRIBE t").fetchall()}
        [(self.rows,)] = database.sql("SELECT count(*) FROM t").fetchall()
        if not self.rows:
            raise InputError(f"{path} has a header, but no rows")

    def find(self, name: str, key: str) -> str:
        """A column by its name as typed in the setting `key`, in any letter case or spacing."""

        def loose(text: str) -> str:
            return re.sub(r"[\s_-]+", " ", text.strip().casefold())

        matches = [name] if name in self._sources else [one for one in self.names if loose(one) == loose(name)]
        if len(matches) != 1:
            raise InputError(f"{key}: the table has no column '{name}'. {suggest(name, matches or self.names)}")
        return matches[0]

    def holds_numbers(self, name: str) -> bool:
        """Known without reading the column. Numbers that people have dressed up show only in `column`."""
        stored = self._types[self._sources[name]]
        return re.fullmatch(r"u?(tiny|small|big|huge)?int(eger)?|double|float|decimal.*", stored) is not None

    def column(self, name: str, *, as_labels: bool = False) -> Column:
        """Read when asked for and not kept, so that a large table is never in memory twice."""
        source = self._sources[name]
        stored = self._types[source]
        if not as_labels and self.holds_numbers(name):
            return Column(name, "number", self._numbers(name))
        if not as_labels and stored.startswith(("date", "timestamp")):
            return Column(name, "date", self._fetch(f"epoch_us({source}) / 1e6")[0])
        text = f"coalesce({source}::VARCHAR, '')"
        text = f"regexp_replace({text}, '\\.0$', '')" if stored == "double" else text
        self._database.execute(
            f"CREATE OR REPLACE TABLE d AS SELECT {text} AS text, count(*) FROM t GROUP BY 1 ORDER BY 1"
        )
        if not as_labels and (dates := self._dates(name, text)):
            return dates
        texts, counts = zip(*self._database.table("d").fetchall(), strict=True)
        joined = self._database.sql(f"SELECT d.rowid AS at FROM t JOIN d ON {text} = d.text ORDER BY t.rowid")
        which = np.asarray(joined.fetchnumpy()["at"])
        numbers, problem = (None, None) if as_labels else cells.numbers(texts, counts, self._point)
        if numbers is not None:
            return Column(name, "number", np.array(numbers)[which])
        spelled = cells.labels(texts, counts)
        labels = sorted({label for label in spelled if label is not None})
        places: dict[str | None, int] = {label: at for at, label in enumerate(labels)}
        return Column(
            name, "label", np.array([places.get(label, np.nan) for label in spelled], float)[which], labels, problem
        )

    def _numbers(self, name: str) -> NDArray[np.float64]:
        """A query's cost grows with the table's width, so one brings the following columns too if they are short."""
        if name not in self._ahead:
            following = self.names[self.names.index(name) :][: max(1, _CELLS_AHEAD // self.rows)]
            names = list(filter(self.holds_numbers, following[:500]))
            self._ahead = dict(zip(names, self._fetch(*map(self._sources.__getitem__, names)), strict=True))
        return self._ahead.pop(name)

    def _fetch(self, *expressions: str) -> list[NDArray[np.float64]]:
        wanted = ", ".join(f"coalesce(({one})::DOUBLE, 'nan') AS v{at}" for at, one in enumerate(expressions))
        found = (
            np.asarray(one, np.float64) for one in self._database.sql(f"SELECT {wanted} FROM t").fetchnumpy().values()
        )
        return [np.where(np.isfinite(values), values, np.nan) for values in found]

    def _dates(self, name: str, text: str) -> Column | None:
        sample = self._database.sql("SELECT trim(text) FROM d ORDER BY hash(text) LIMIT 200").fetchall()
        present = [cell for (cell,) in sample if not cells.is_missing(cell, among_numbers=True)]
        alike = [cell for cell in present if _LIKE_A_DATE.match(cell)]
        forms = [day + time for day in _DAYS for time in _TIMES] if 2 * len(alike) > len(present) else []
        readings = (
            {"ISO": "try_cast(trim({0}) AS TIMESTAMPTZ)"} if any(re.match(r"\d{4}-", cell) for cell in alike) else {}
        )
        for form in [self._date_format] * bool(self._date_format) + forms:
            readings[str(form)] = "try_strptime(trim({0}), '" + str(form).replace("'", "''").replace("{", "") + "')"
        if not readings or not present:
            return None
        hits = ", ".join(f"count({reading.format('cell')})" for reading in readings.values())
        try:
            [counts] = self._database.execute(f"SELECT {hits} FROM (SELECT unnest(?) AS cell)", [present]).fetchall()
        except duckdb.Error as error:
            raise InputError(f"data.date_format: {error}") from None
        if 2 * max(counts) <= len(present):
            return None
        fitting = [form for form, count in zip(readings, counts, strict=True) if count == max(counts)]
        candidates = self._fetch(*(f"epoch_us({readings[form].format(text)}) / 1e6" for form in fitting[:2]))
        column = Column(name, "date", min(candidates, key=lambda values: np.isnan(values).sum()))
        swapped = len(fitting) > 1 and fitting[1].translate(str.maketrans("dm", "md")) == fitting[0]
        undecided = swapped and len({np.isnan(values).sum() for values in candidates}) == 1
        if (
            undecided
            and fitting[0] != self._date_format
            and not np.array_equal(candidates[0], candidates[1], equal_nan=True)
        ):
            column.problem = (
                f"holds {present[0]!r}, which may be day or month first. "
                f"Set data.date_format to '{fitting[0]}' or '{fitting[1]}'"
            )
        return column


@contextlib.contextmanager
def open_table(path: Path, decimal: str | None = None, date_format: str | None = None) -> Iterator[Table]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: save the sheet as CSV UTF-8; spreadsheets are not read")
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 2}
    with (
        tempfile.TemporaryDirectory() as spill,
        duckdb.connect(config=settings | {"temp_directory": spill}) as database,
    ):
        database.execute("SET TimeZone = 'UTC'")
        yield Table(database, path.absolute(), decimal, date_format)
