"""Which columns tell the time, and SQL that reads their dates."""

import re
from collections.abc import Sequence

import duckdb
import numpy as np
from numpy.typing import NDArray

from tui_hpt.errors import InputError

_DAYS = ["%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"]
_DAYS += ["%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%a, %d %b %Y", "%A, %B %d, %Y", "%Y%m%d", "%d %b %y", "%Y_%m_%d"]
_DAYS += [sep.join((*order, year)) for sep in "/.-" for year in ("%y", "%Y") for order in (("%d", "%m"), ("%m", "%d"))]
_DAYS += [sep.join(("%y", "%m", "%d")) for sep in "/.-"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S %Z", " %I:%M %p", " %I:%M:%S %p"]
_OTHERS = [
    "%Y-%m",
    "%Y/%m",
    "%m/%Y",
    "%m-%Y",
    "%m.%Y",
    "%b %Y",
    "%B %Y",
    "%b-%Y",
    "%b-%y",
    "%Y-%b",
    "%a %b %d %H:%M:%S %Y",
]
_OTHERS += ["%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M", "%Y%m%d_%H%M%S", "%Y%m%d-%H%M%S"]
_FORMATS = [day + time for day in _DAYS for time in _TIMES] + _OTHERS
_ISO = "ISO"
_QUARTERS = {
    "2024-Q1": r"regexp_extract({0}, '^(\d\d\d\d)[-/ ]?Q([1-4])$', ['year', 'quarter'])",
    "Q1 2024": r"regexp_extract({0}, '^Q([1-4])[-/ ]?(\d\d\d\d)$', ['quarter', 'year'])",
}

_YEAR = r"(1[89]|2[01])\d\d"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_LIKE_A_DATE = re.compile(
    rf"""(?ix) ([a-z]{{2,9}}\.?,?\ )?(
        \d{{1,4}}([-/._])\d{{1,2}}\3\d{{1,4}}(?![\d.])  # 2024-03-01, 1.3.24
        | {_YEAR}[-/](0\d|1[0-2])$ | (0\d|1[0-2])[-/]{_YEAR}$  # 2024-03, 03/2024
        | {_YEAR}[01]\d[0-3]\d[-T_\ ]\d\d  # 20240301T12
        | {_YEAR}[-/\ ]?(Q[1-4]|[WM]\d\d?|{_MONTH})\b | Q[1-4][-/\ ]?{_YEAR}  # 2024-Q1, 2024-W09, Q1 2024
        | (\d\d?(st|nd|rd|th|\.)?[-/\ ]?)?{_MONTH}([-\ ]\d\d$|.{{0,22}}(?<!\d){_YEAR}(?!\d))  # 1-Mar-24, May 1st, 2024
        | \d\d?\.?\ [^\W\d]{{3,10}}\.?\ {_YEAR} | {_YEAR}[年년]  # 1. März 2024
    )"""
)
_DATE_WORDS = {"date", "datum", "fecha", "datetime", "timestamp"}
_TIME_WORDS = _DATE_WORDS | {"time", "ts", "dt", "at", "created", "updated", "day", "month", "period"}
_UNIX_SECONDS = 6e8, 4.2e9
_SPREADSHEET_DAYS = 20_000, 60_000


def words_of(name: str) -> set[str]:
    """Those of `order_date`, `OrderDate` or `order date`, in lower case."""
    return {word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)}


def is_named_like_a_date(name: str) -> bool:
    return not words_of(name).isdisjoint(_DATE_WORDS)


def has_year_and_month(names: Sequence[str]) -> bool:
    """Whether a date is spread over two of these columns."""
    words = set().union(*map(words_of, names))
    return bool(words & {"year", "yr"} and words & {"month", "mnth", "mo", "quarter"})


def looks_like_a_date(text: str) -> bool:
    return _LIKE_A_DATE.match(text) is not None


def are_dates(sample: Sequence[str]) -> bool:
    """Whether these cells tell the time, in a form that can be read or not."""
    return 2 * sum(map(looks_like_a_date, sample)) > len(sample)


def are_times(name: str, values: NDArray[np.float64]) -> bool:
    """Whether these numbers tell the time: as 20240301 does or, under such a name, a count of seconds or days."""
    known = values[np.isfinite(values)]
    if not len(known) or (low := known.min()) < _SPREADSHEET_DAYS[0]:
        return False
    high = known.max()
    for clock in (1, 10**4, 10**6):  # No time of day, HHMM or HHMMSS.
        if 1900_00_00 * clock < low and high < 2100_00_00 * clock:
            days = known // clock
            if _within(days // 100 % 100, 1, 12) and _within(days % 100, 1, 31) and not (known % 1).any():
                return True
    if words_of(name).isdisjoint(_TIME_WORDS):
        return False
    are_months = _within(known, 1900_01, 2100_12) and _within(known % 100, 1, 12)
    are_days = _within(known, *_SPREADSHEET_DAYS) and (is_named_like_a_date(name) or "day" in words_of(name))
    return are_months or are_days or any(_within(known / 1000**power, *_UNIX_SECONDS) for power in range(4))


def _within(values: NDArray[np.float64], low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high)


def best_formats(database: duckdb.DuckDBPyConnection, sample: Sequence[str], given: str | None) -> list[str]:
    """Those that read the most of these cells, the user's own first. None of them unless that is over half."""
    formats = [given] if given else []
    if are_dates(sample):
        formats += [_ISO, *_FORMATS, *_QUARTERS]
    if not formats or not sample:
        return []
    hits = ", ".join(f"count({seconds(form, 'cell')})" for form in formats)
    try:
        [counts] = database.execute(f"SELECT {hits} FROM (SELECT unnest(?) AS cell)", [list(sample)]).fetchall()
    except duckdb.Error as error:
        raise InputError(f"data.date_format: {error}") from None
    return [form for form, count in zip(formats, counts, strict=True) if count == max(counts) > len(sample) / 2]


def seconds(form: str, text: str) -> str:
    """SQL for the seconds since 1970, from SQL for the text."""
    if form == _ISO:
        moment = rf"CASE WHEN regexp_matches({text}, '^\s*\d{{4}}-') THEN try_cast(trim({text}) AS TIMESTAMPTZ) END"
    elif form in _QUARTERS:
        parts = _QUARTERS[form].format(f"trim({text})")
        moment = f"make_date(try_cast(({parts}).year AS INT), try_cast(({parts}).quarter AS INT) * 3 - 2, 1)"
    else:
        quoted = form.replace("'", "''")
        moment = f"try_strptime(trim({text}), '{quoted}')"
        if "%Y" in form:  # It would take 25 for the year 25.
            moment = f"CASE WHEN year({moment}) >= 1000 THEN {moment} END"
    return f"epoch_us({moment}) / 1e6"
