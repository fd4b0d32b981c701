"""A closer look at one member, at the winner, or at one event."""

import statistics
from collections.abc import Callable
from dataclasses import replace

from tui_hpt import text
from tui_hpt.analysis.lineage import ancestry
from tui_hpt.journal import events as ev
from tui_hpt.journal.view import Happening, RunView
from tui_hpt.views import curves, figures, members, pbt, winner
from tui_hpt.views.parts import Cell, Chart, Column, Focus, MethodView, Styled, Table
from tui_hpt.views.single import history_table


def _schedule(view: RunView, focus: Focus) -> Chart:
    """Nothing, where no value has ever changed."""
    has_changes = len(view.configs) > len(view.members)
    return curves.hyperparameter(view, focus) if has_changes else Chart("", [])


def member_view(member: int) -> MethodView:
    def history(view: RunView, focus: Focus) -> Table:
        return history_table(view, f"History of #{member}", view.history.rows([member])[::-1].tolist())

    def concerns(event: Happening) -> bool:
        return member in (
            event.members if isinstance(event, ev.Retune) else (event.member, getattr(event, "donor", None))
        )

    def events(view: RunView, focus: Focus) -> Table:
        table = members.happenings(view, focus, list(filter(concerns, view.happenings)))
        return replace(table, empty="Nothing has happened to it")

    def following(chart: Callable[[RunView, Focus], Chart]) -> Callable[[RunView, Focus], Chart]:
        return lambda view, focus: chart(view, replace(focus, member=member))

    def values(view: RunView) -> list[str]:
        if member not in view.members:
            return []
        failure = error_of(view, member)
        lines = [
            failure and f"It failed: {failure.rpartition(chr(10))[2]}. L shows its log",
            winner.command(view, member),
        ]
        return list(filter(None, [lines[0], figures.settings(view, view.members[member].params), lines[1]]))

    charts = [following(chart) for chart in (curves.metric, curves.loss, _schedule)]
    return MethodView([history, events], charts, verdict=values)


def _winner_history(view: RunView, focus: Focus) -> Table:
    holders = view.history["member"]
    title = f"History of {winner.name(view.best)}, through its ancestors" if view.best else "History"
    table = history_table(view, title, ancestry(view, view.best_row)[::-1].tolist())
    table.columns.insert(1, Column("member", lambda row: members.label(int(holders[row])), holders.__getitem__))
    return table


def _winner_schedule(view: RunView, focus: Focus) -> Table:
    return pbt.schedule_table(view, pbt.winning_schedule(view), "The winner's schedule")


def _winner_lines(view: RunView) -> list[str]:
    if not view.best:
        return []
    return list(
        filter(None, [winner.headline(view, view.best, view.best_params), winner.command(view, view.best.member)])
    )


WINNER_VIEW = MethodView(
    [_winner_history, _winner_schedule],
    [curves.metric, curves.loss, _schedule],
    verdict=_winner_lines,
)


def event_lines(view: RunView, event: Happening) -> tuple[str, list[Cell]]:
    """A title, and all that is known of the event: for Welch's rule, both windows and the test."""
    if not isinstance(event, ev.Replace):
        error = error_of(view, getattr(event, "member", -1))
        return f"At step {event.step:,}", [members.describe(view, event), *filter(None, [error])]
    title = f"At step {event.step:,}, #{event.member} became a copy of #{event.donor} ({event.reason})"

    compared = [event.member_score, event.donor_score, *event.member_scores, *event.donor_scores]
    form = text.score_format(view.metric, compared)

    def row(name: str, *cells: str) -> str:
        return f"{name:<10}" + "".join(cell.rjust(14 + form.extra) for cell in cells)

    def scores(name: str, *values: float | None) -> str:
        return row(name, *map(form, values))

    lines: list[Cell] = [Styled(row(view.metric, f"member #{event.member}", f"donor #{event.donor}"), "strong")]
    if not event.member_scores:
        return title, [*lines, scores("last", event.member_score, event.donor_score), "", members.changes(view, event)]
    windows = event.member_scores, event.donor_scores
    pairs = list(zip(*windows, strict=True))
    lines += [scores(f"{len(pairs) - at} back" if at < len(pairs) else "last", *one) for at, one in enumerate(pairs, 1)]
    lines += [
        Styled(scores("mean", event.member_score, event.donor_score), "strong"),
        scores("deviation", *map(statistics.stdev, windows)),
    ]
    limit = 1 - getattr(view.preset.method, "confidence", 0)
    chance = text.Format(lambda value, extra: f"{value:.{2 + extra}g}", [limit, event.p or 0])
    test = (
        f"Welch's test: t = {event.t:.2f}, df = {event.df:.1f}, one-sided p = {chance(event.p)}, below {limit:.6g}"
        if isinstance(event.t, float) and isinstance(event.df, float)
        else "Both windows are constant, and the donor's is better"
    )
    return title, [test, members.changes(view, event) or "The values stay the same", "", *lines]


def error_of(view: RunView, member: int) -> str | None:
    return next((error for error, failed in view.errors.items() if member in failed), None)


def selection(view: RunView, member: int, row: int, *, is_winner: bool) -> tuple[str, list[Cell]]:
    """A title, and all that is known of a member at a row of the history, or before it has one."""
    params = view.params_at(row) if is_winner else view.members[member].params
    title = f"The winner, #{member}" if is_winner else f"#{member} {members.status_of(view)(view.members[member])}"
    lines: list[Cell] = []
    if not is_winner and (error := error_of(view, member)):
        lines.append(Styled(error.rpartition("\n")[2], "bad"))
    if is_winner and view.best:
        lines += winner.score_lines(view, view.best).values()
    elif row >= 0 and (scores := view.scores_at(row)):
        shown = ", ".join(f"{name} {text.score(name, value)}" for name, value in scores.items())
        lines.append(f"At step {int(view.history['step'][row]):,}: {shown}")
    searched = winner.searched(view, params)
    if searched:
        lines.append(Styled(figures.settings(view, searched), "strong"))
    if fixed := {name: value for name, value in params.items() if name not in searched}:
        lines.append(Styled(figures.settings(view, fixed), "dim"))
    if command := winner.command(view, member):
        lines.append(Styled(f"$ {command}", "shade1"))
    return title, lines
