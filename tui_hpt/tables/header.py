"""Where a table's header is, if it has one, from its first rows."""

import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tui_hpt.tables import cells, dates

Row = Sequence[str | None]
"""A cell is None where the row had ended."""
_MOST_TITLE_ROWS = 20


@dataclass
class Header:
    names: list[str]
    """Blank for a column that has none."""
    titles: int
    """The rows above the table."""
    is_present: bool | None
    """None if the first row could be names as well as data."""


def find(top: Sequence[Row], expected: Collection[str]) -> Header:
    """`expected` has names that the user has given to columns, in lower case."""
    titles = _first_row(top)
    first, *body = ([" ".join((cell or "").split()) for cell in row] for row in top[titles:])
    body = [row for row in body if any(row)]
    first[0] = re.sub(r"^# (?=\S+$)", "", first[0])  # NumPy writes its header as a comment.
    width = _length(top[titles])
    if _lacks_index_name(width, top[titles + 1 :]):
        first, width = ["", *first], width + 1
    while width > 1 and not first[width - 1] and not any(row[width - 1] for row in body):
        width -= 1
    columns = [[row[at] for row in body if not cells.is_no_number(row[at])] for at in range(width)]
    return Header(first[:width], titles, _holds_names(first[:width], columns, expected))


def titles_above_data(sparse: Sequence[Row], width: int) -> int:
    """Where there is no header, how many of the sparse rows at the top are titles, and not data with gaps."""
    for at, row in enumerate(sparse):
        if _length(row) >= width and any(cells.looks_like_a_number(cell or "") for cell in row):
            return at
    return len(sparse)


def _length(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _first_row(top: Sequence[Row]) -> int:
    """The first that is about as full as the table. Titles and notes above it have only a cell or two."""
    filled = [[at for at, cell in enumerate(row) if cell and cell.strip()] for row in top]
    last = [places for places in filled if places][-40:]
    if not last:
        return 0
    usual = statistics.median_high(map(len, last))
    end = max(places[-1] for places in last)
    for at, places in enumerate(filled[:_MOST_TITLE_ROWS]):
        # pandas leaves the cells above its index blank.
        is_after_index = bool(places) and places == list(range(places[0], end + 1))
        if len(places) >= max(min(2, end + 1), usual * 0.7) or is_after_index:
            return at
    return 0


def _lacks_index_name(width: int, body: Sequence[Row]) -> bool:
    """R, and pandas if asked to, leave out the header's cell above the names of the rows."""
    rows = [row for row in body if any(row)]
    are_longer = all(_length(row) == width + 1 for row in rows) and 2 * sum(bool(row[width]) for row in rows) > len(
        rows
    )
    return len(rows) > 1 and are_longer and len({row[0] for row in rows}) == len(rows)


def _holds_names(first: list[str], columns: list[list[str]], expected: Collection[str]) -> bool | None:
    pairs = list(zip(first, columns, strict=True))
    amounts = {at for at, column in enumerate(columns) if 2 * sum(map(_is_amount, column[:50])) > len(column[:50])}
    words = [at for at, cell in enumerate(first) if not cells.is_no_number(cell) and not _is_amount(cell)]
    new_words = [at for at in words if first[at] not in columns[at]]
    if amounts & {*words} or any(first[at].casefold() in expected for at in new_words):
        return True
    numbers = [cell for cell in first if cells.looks_like_a_number(cell)]
    if not numbers and not amounts:
        return None if 0 < len(new_words) <= len(words) / 2 else bool(new_words)
    fits = [_fits(cell, column) for cell, column in pairs if not cells.is_no_number(cell) and column]
    if not first[0] and columns[0] and _counts(columns[0]):
        return True  # The index that pandas writes.
    if _counts(numbers):  # The names that pandas gives by default, or years.
        return None if all(fits) else True
    return False if sum(fits) >= 0.8 * len(fits) else None


def _is_amount(cell: str) -> bool:
    return cells.looks_like_a_number(cell) or dates.looks_like_a_date(cell)


def _counts(texts: list[str]) -> bool:
    return len(texts) > 1 and all(map(str.isdecimal, texts)) and all(int(b) - int(a) == 1 for a, b in pairwise(texts))


def _fits(cell: str, column: list[str]) -> bool:
    """Whether a cell could be one more of this column's."""
    if cell in column or len(column) < 5:
        return True
    point = "," if cells.decimal_votes(column[:50]) == {","} else "."
    values = [found[0] for text in column if (found := cells.number(text, point))]
    if not values or not (own := cells.number(cell, point)):
        return 2 * len({*column}) > len(column)
    if cell.isdecimal() and not any(map(str.isdecimal, column)):
        return False
    reach = 2 * (max(values) - min(values))
    return min(values) - reach <= own[0] <= max(values) + reach
