"""The parts that a view is made of. None knows how it will be drawn."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tui_hpt.config.methods import METHODS
from tui_hpt.text import Format

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from tui_hpt.analysis.trials import Study
    from tui_hpt.journal.view import RunView

Values: TypeAlias = "NDArray[np.float64]"


class Styled(NamedTuple):
    text: str
    tone: str | int
    """A number is a member's or a series' own colour. Words: good, bad, dim, strong, and shade0 (best) to shade3."""


Cell = str | Styled


class Digits(NamedTuple):
    """The format that a column's cells use, and what it has to tell apart in each row."""

    form: Format
    value: Callable[[Any], Any]


@dataclass
class Column:
    name: str
    cell: Callable[[Any], Cell]
    """Called only for the rows on screen."""
    key: Callable[[Any], Any] | None = None
    """What it sorts by, where that is not its text."""
    left: bool = False
    digits: Digits | None = None


def number_column(name: str, form: Format, value: Callable[[Any], Any]) -> Column:
    """A column with the digits that the rows on show need. Columns that share a format share their digits."""
    return Column(name, lambda row: form(value(row)), value, digits=Digits(form, value))


@dataclass
class Table:
    title: str
    columns: list[Column]
    rows: Sequence[Any]
    empty: str = ""
    """Shown in place of no rows."""
    identity: Callable[[Any], Any] = lambda row: row
    """What a row is known by when the table is made again."""
    frozen: int = 1
    """The first columns, which stay in view while the others scroll."""
    leading: int = 0
    """The first rows, which stay first in any order."""
    facts: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    """What a filter can ask of a row besides its columns, by name."""
    legend: list[Cell] = field(default_factory=list)

    def fit_digits(self, rows: Sequence[Any]) -> None:
        """Whoever draws the table calls this first, with the rows that will be seen together."""
        values: dict[Format, list[Any]] = {}
        for column in self.columns:
            if column.digits:
                values.setdefault(column.digits.form, []).extend(map(column.digits.value, rows))
        for form, shown in values.items():
            form.tell_apart(shown)

    @contextlib.contextmanager
    def digits_for(self, rows: Sequence[Any]) -> Iterator[None]:
        """Fit the digits for a while: a copy of all rows may need more than the screen has use for."""
        before = {column.digits.form: column.digits.form.extra for column in self.columns if column.digits}
        self.fit_digits(rows)
        try:
            yield
        finally:
            for form, extra in before.items():
                form.extra = extra

    def keep_digits(self, earlier: Table) -> None:
        """Print no fewer digits than the table that this one replaces on the screen."""
        extras = {column.name: column.digits.form.extra for column in earlier.columns if column.digits}
        for column in self.columns:
            if column.digits:
                column.digits.form.extra = max(column.digits.form.extra, extras.get(column.name, 0))


@dataclass
class Series:
    x: Values
    y: Values
    tone: str | int
    label: str = ""
    faint: bool = False
    """Background, such as the edge of a band: it does not set the limits."""
    dots: bool = False
    """Its points are not joined."""
    low: Values | None = None
    """It is a band, from these values up to `y`."""
    thick: bool = False
    """Its lines are bars."""
    members: Sequence[int] = ()
    """Whose each point is, where a point stands for a member."""
    texts: Sequence[str] = ()
    """What the cursor says at each point, where that is not its `y`."""


@dataclass
class Chart:
    title: str
    series: list[Series]
    x_label: str = "step"
    log_x: bool = False
    log_y: bool = False
    percent: bool = False
    marks: list[tuple[float, str]] = field(default_factory=list)
    """Places on the x axis, with their labels."""
    x_names: list[str] = field(default_factory=list)
    """Labels for x = 0, 1, …, where x is a category."""
    y_names: list[str] = field(default_factory=list)
    settle: bool = False
    """A learning curve: its first steep stretch may leave the frame, so that the rest can be read."""

    @property
    def is_empty(self) -> bool:
        return not any((series.y == series.y).any() for series in self.series)


@dataclass
class Focus:
    """What the user has chosen to look at."""

    member: int | None = None
    """Without one, the charts follow the winner's line of ancestors."""
    pinned: list[int] = field(default_factory=list)
    """Members that are drawn whichever is chosen."""
    row: Any = None
    """The first table's row under the cursor."""
    width: int = 80
    """The room that the first table has."""
    metric: int = 0
    param: int = 0
    statistic: int = 0
    """Each counts presses of a key, and picks from what there is, round and round."""


Drawing: TypeAlias = "Callable[[RunView, Focus], Chart]"
Sheet: TypeAlias = "Callable[[RunView, Focus], Iterable[Chart]]"
"""Charts that are seen together. Where there is no room for all, the first are taken."""


@dataclass
class MethodView:
    """Each module of `tui_hpt.views` that is named after a method has one, as `VIEW`."""

    tables: list[Callable[[RunView, Focus], Table]]
    charts: list[Drawing]
    """Those that it opens on."""
    result: Callable[[RunView], dict[str, Any]] = lambda view: {}
    """The summary's `result`."""
    verdict: Callable[[RunView], list[str]] = lambda view: []
    """The result in plain sentences."""
    best_score: Callable[[RunView], float | None] = lambda view: view.best.valid.get(view.metric) if view.best else None
    """The one figure that a status line or a list gives."""
    printed: Callable[[RunView], list[Table]] = lambda view: []
    """The tables that `show` prints."""
    trials: Callable[[RunView], Study] | None = None
    """What importance is computed from, if the method searches."""
    contest_start: Callable[[RunView], float] = lambda view: 0
    """The place on the run's clock before which no score could have won."""
    sheets: dict[str, Sheet] = field(default_factory=dict)
    """Other sets of charts, by name."""
    opened: Callable[[Any], MethodView] | None = None
    """A closer look at a row of the first table, where that is not a member."""

    def all_sheets(self) -> dict[str, Sheet]:
        return {"overview": sheet_of(*self.charts)} | self.sheets


def sheet_of(*drawings: Drawing) -> Sheet:
    return lambda view, focus: (drawing(view, focus) for drawing in drawings)


def method_view(view: RunView) -> MethodView:
    parts = view_of(view.preset.method.name)
    if view.preset.further_objectives:
        from tui_hpt.views import front

        return front.in_front_of(parts)
    return parts


def view_of(method: str) -> MethodView:
    return importlib.import_module(f"tui_hpt.views.{METHODS[method].module}").VIEW


def meter(share: float, width: int) -> list[Styled]:
    filled = min(width, max(0, int(width * share)))
    return [Styled("━" * filled, "good"), Styled("─" * (width - filled), "dim")]


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text
