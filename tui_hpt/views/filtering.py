"""A table's filter: words that a row must hold, and comparisons such as `lr>0.01` or `status=failed`."""

import math
import operator
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from tui_hpt.errors import InputError, suggest
from tui_hpt.views.parts import Column, Table, text_of

Test = Callable[[Any], bool]
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_COMPARISON = re.compile(r"([\w./\[\],-]+)(>=|<=|!=|==|=|>|<)(.*)")
_OPERATOR = re.compile(r"\s*(>=|<=|!=|==|=|>|<)\s*")


def parse(table: Table, typed: str) -> Test:
    """A test for the rows that meet every part of the filter."""
    tests, words = [], []
    for part in _OPERATOR.sub(r"\1", typed).split():
        if found := _COMPARISON.fullmatch(part):
            tests.append(_comparison(table, found[1], found[2], found[3].removesuffix(",")))
        elif part.lower() == "or":
            raise InputError("A row has to meet every part. For one of several values, write: status=failed|cut")
        elif part.lower() not in ("and", "&", "&&"):
            words.append(part.lower())

    def holds_the_words(row: Any) -> bool:
        line = " ".join(text_of(column.cell(row)) for column in table.columns).lower()
        return all(word in line for word in words)

    if words:
        tests.append(holds_the_words)
    return lambda row: all(test(row) for test in tests)


def _comparison(table: Table, name: str, sign: str, wanted: str) -> Test:
    readers = {_as_typed(column.name): _reader(column) for column in reversed(table.columns) if column.name.strip()}
    readers |= table.facts
    if (read := readers.get(_as_typed(name))) is None:
        raise InputError(f"There is no column '{name}'. {suggest(name, reversed(readers))}")
    number = _number(wanted)
    if number is not None and number > 1:
        shown = (text_of(one.cell(row)) for one in table.columns if one.key is read for row in islice(table.rows, 20))
        if any(cell.endswith("%") for cell in shown):  # It is meant as it is shown.
            number /= 100
    if sign in _ORDERINGS:
        if number is None:
            raise InputError(f"{name}{sign} needs a number after it, not '{wanted}'")
        return lambda row: _is_number(value := read(row)) and _ORDERINGS[sign](value, number)

    def is_equal(row: Any) -> bool:
        value = read(row)
        if number is not None and _is_number(value):
            return math.isclose(value, number, rel_tol=1e-9)
        return str(value).replace(" ", "").lower() in wanted.lower().split("|")

    return (lambda row: not is_equal(row)) if sign == "!=" else is_equal


def _as_typed(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _reader(column: Column) -> Callable[[Any], Any]:
    return column.key or (lambda row: text_of(column.cell(row)))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _number(text: str) -> float | None:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text.removeprefix("#"))
    except ValueError:
        return None
