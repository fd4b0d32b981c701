"""A closer look at one member, or at one event."""

import statistics
from collections.abc import Callable
from dataclasses import replace

from tui_hpt import text
from tui_hpt.journal import events as ev
from tui_hpt.journal.view import Happening, RunView
from tui_hpt.views import curves, members
from tui_hpt.views.parts import Cell, Chart, Focus, MethodView, Styled, Table
from tui_hpt.views.single import history_table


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
        return [text.settings(view.params(view.members[member]))] if member in view.members else []

    charts = [following(chart) for chart in (curves.loss, curves.metric, curves.hyperparameter)]
    return MethodView([history, events], charts, verdict=values)


def event_lines(view: RunView, event: Happening) -> tuple[str, list[Cell]]:
    """A title, and all that is known of the event: for Welch's rule, both windows and the test."""
    if not isinstance(event, ev.Replace):
        error = [error for error, failed in view.errors.items() if getattr(event, "member", None) in failed]
        return f"At step {event.step:,}", [members.describe(view, event), *error]
    title = f"At step {event.step:,}, #{event.member} became a copy of #{event.donor} ({event.reason})"

    def row(name: str, *cells: str) -> str:
        return f"{name:<10}" + "".join(f"{cell:>14}" for cell in cells)

    def scores(name: str, *values: float | None) -> str:
        return row(name, *(text.score(view.metric, value) for value in values))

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
    test = (
        f"Welch's test: t = {event.t:.2f}, df = {event.df:.1f}, one-sided p = {event.p:.2g}, below {limit:.3g}"
        if isinstance(event.t, float) and isinstance(event.df, float)
        else "Both windows are constant, and the donor's is better"
    )
    return title, [test, members.changes(view, event) or "The values stay the same", "", *lines]
