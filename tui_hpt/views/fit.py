"""Where the winner is right and wrong: its confusion matrix and scores by class, or its residuals."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from tui_hpt import text
from tui_hpt.views.parts import Cell, Chart, Column, Focus, MethodView, Series, Styled, Table, number_column
from tui_hpt.work import Confusion, Fit, Residuals

if TYPE_CHECKING:
    from tui_hpt.journal.view import RunView

WHOLE_MATRIX = 50
"""With more classes than this, the commonest mistakes are listed in place of a matrix."""
_PRINTED_CLASSES = 20
_NAME_WIDTH = 24


def of(view: RunView) -> Fit | None:
    return view.ended.fit if view.ended and view.best else None


def class_scores(confusion: Confusion, at: int) -> dict[str, float | None]:
    """None where there is nothing to divide by."""
    right, actual, predicted = confusion.right[at], confusion.actual[at], confusion.predicted[at]
    return {
        "precision": right / predicted if predicted else None,
        "recall": right / actual if actual else None,
        "f1": 2 * right / (actual + predicted) if actual + predicted else None,
    }


def matrix(confusion: Confusion) -> list[list[float]]:
    """A row for each actual class, and a column for each predicted one."""
    cells = [[0.0] * len(confusion.classes) for _ in confusion.classes]
    for at, right in enumerate(confusion.right):
        cells[at][at] = right
    for actual, predicted, rows in confusion.mistakes:
        cells[actual][predicted] = rows
    return cells


def as_json(view: RunView) -> dict[str, Any] | None:
    if not (fit := of(view)):
        return None
    found: dict[str, Any] = {"split": fit.split, "rows": fit.rows}
    if not (confusion := fit.confusion):
        keys = [f"{level:g}" for level in Residuals.LEVELS]
        return found | {
            "residuals": {
                one.target: {
                    "mean": one.mean,
                    "rmse": one.rmse,
                    "quantiles": dict(zip(keys, one.quantiles, strict=True)),
                }
                for one in fit.residuals
            }
        }
    found["classes"] = [
        {"class": name, "rows": confusion.actual[at], **class_scores(confusion, at)}
        for at, name in enumerate(confusion.classes)
    ]
    return found | {"confusion": matrix(confusion) if len(confusion.classes) <= WHOLE_MATRIX else None}


def printed(view: RunView) -> list[Table]:
    """The tables for `show`, which stay short."""
    if not (fit := of(view)):
        return []
    if not (confusion := fit.confusion):
        return [_residuals_table(fit)]
    scores = _scores_table(fit, confusion)
    if len(confusion.classes) <= _PRINTED_CLASSES:
        return [scores, _matrix_table(confusion)]
    present = [at for at in scores.rows if confusion.actual[at]]
    scores.rows = sorted(present, key=lambda at: class_scores(confusion, at)["f1"] or 0)[:10]
    scores.title += ": the worst"
    mistakes = _mistakes_table(confusion)
    mistakes.rows = mistakes.rows[:10]
    return [scores, mistakes]


def parts(fit: Fit) -> MethodView:
    def headline(view: RunView) -> list[str]:
        from tui_hpt.views import winner

        lines = winner.score_lines(view, view.best) if view.best else {}
        return [f"The winner, {winner.name(view.best)}", lines[fit.split]] if view.best and fit.split in lines else []

    if not (confusion := fit.confusion):
        return MethodView([lambda view, focus: _residuals_table(fit)], [partial(_scatter, fit)], verdict=headline)
    second = _matrix_table if len(confusion.classes) <= WHOLE_MATRIX else _mistakes_table
    tables = [lambda view, focus: _scores_table(fit, confusion), lambda view, focus: second(confusion)]
    return MethodView(tables, [], verdict=headline)


def _where(fit: Fit) -> str:
    return f"on {text.counted(fit.rows, 'test row' if fit.split == 'test' else 'validation row')}"


def _short(name: str, width: int = _NAME_WIDTH) -> str:
    return name if len(name) <= width else f"{name[: width - 1]}…"


def _amount(rows: float) -> str:
    """Weighted rows need not be whole."""
    return f"{rows:,.0f}" if rows.is_integer() else f"{rows:,.1f}"


def _scores_table(fit: Fit, confusion: Confusion) -> Table:
    def share_column(name: str) -> Column:
        def value(at: int) -> float | None:
            return class_scores(confusion, at)[name]

        return Column(name, lambda at: text.MISSING if value(at) is None else f"{value(at):.1%}", value)

    columns = [
        Column("class", lambda at: _short(confusion.classes[at]), left=True),
        Column("rows", lambda at: _amount(confusion.actual[at]), confusion.actual.__getitem__),
        *map(share_column, ("precision", "recall", "f1")),
    ]
    return Table(f"Scores by class, {_where(fit)}", columns, range(len(confusion.classes)))


def _matrix_table(confusion: Confusion) -> Table:
    cells, names = matrix(confusion), confusion.classes

    def cell(predicted: int, actual: int) -> Cell:
        rows = cells[actual][predicted]
        return Styled(_amount(rows), "dim" if not rows else "good" if actual == predicted else "bad")

    def column(predicted: int) -> Column:
        return Column(_short(names[predicted], 12), partial(cell, predicted), lambda actual: cells[actual][predicted])

    columns = [Column("actual", lambda at: _short(names[at]), left=True), *map(column, range(len(names)))]
    return Table("Confusion matrix, with a column for each predicted class", columns, range(len(names)))


def _mistakes_table(confusion: Confusion) -> Table:
    names = confusion.classes
    columns = [
        Column("actual", lambda mistake: _short(names[mistake[0]]), left=True),
        Column("predicted", lambda mistake: _short(names[mistake[1]]), left=True),
        Column("rows", lambda mistake: _amount(mistake[2]), lambda mistake: mistake[2]),
    ]
    return Table("The commonest mistakes", columns, confusion.mistakes, "It made none")


def _residuals_table(fit: Fit) -> Table:
    def column(name: str, value: Any) -> Column:
        return number_column(name, text.Format(partial(text.brief, "")), value)

    def quantile(at: int, one: Residuals) -> float:
        return one.quantiles[at]

    names = {0: "least", 0.5: "median", 1: "most"}
    columns = [
        Column("target", lambda one: _short(one.target), left=True),
        column("rmse", lambda one: one.rmse),
        column("mean", lambda one: one.mean),
        *(column(names.get(level, f"{level:.0%}"), partial(quantile, at)) for at, level in enumerate(Residuals.LEVELS)),
    ]
    title = f"Residuals, actual minus predicted, {_where(fit)}"
    return Table(title, columns, fit.residuals, identity=lambda one: one.target)


def _scatter(fit: Fit, view: RunView, focus: Focus) -> Chart:
    import numpy as np

    chosen = focus.row if isinstance(focus.row, Residuals) else fit.residuals[0]
    predicted, residuals = np.array(chosen.points).T
    zero = Series(np.array([predicted.min(), predicted.max()]), np.zeros(2), "dim", faint=True)
    points = Series(predicted, residuals, 0, dots=True)
    return Chart(f"Residuals of {chosen.target}", [zero, points], x_label="predicted")
