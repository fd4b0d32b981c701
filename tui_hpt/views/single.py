"""The view of one training."""

from tui_hpt.journal.view import RunView
from tui_hpt.views import curves, members
from tui_hpt.views.parts import Chart, Column, Focus, MethodView, Series, Styled, Table


def evaluations(view: RunView, focus: Focus) -> Table:
    return history_table(view, "Evaluations", range(len(view.history) - 1, -1, -1))


def history_table(view: RunView, title: str, rows: range | list[int]) -> Table:
    history = view.history

    columns = [
        Column("step", lambda row: str(int(history["step"][row])), int),
        *(members.score_column(view, column, int) for column in members.score_columns(view)),
        *(members.setting_column(name, view.params_at) for name in view.preset.varied),
        Column("    ", lambda row: Styled("best" if row == view.best_row else "", "good"), left=True),
    ]
    return Table(title, columns, rows, "Waiting for the first scores")


def losses(view: RunView, focus: Focus) -> Chart:
    at = view.history["at"]
    chart = curves.score_chart(
        view,
        "train_loss",
        lambda read: [
            Series(at, view.history[f"{split}_loss"], tone, split) for tone, split in enumerate(("valid", "train"))
        ],
    )
    chart.title = "Loss"
    return chart


def metric(view: RunView, focus: Focus) -> Chart:
    chart = curves.metric(view, Focus(0, metric=focus.metric))
    chart.marks = curves.winner_marks(view)
    return chart


VIEW = MethodView([evaluations], [losses, metric])
