"""The list of runs, and a preview of one, from their summaries."""

from collections.abc import Sequence

from tui_hpt import text
from tui_hpt.views.parts import Cell, Column, Digits, Styled, Table
from tui_hpt.views.summary import TONES, Summary

_BARS = "▁▂▃▄▅▆▇█"
_NAME_WIDTH = 20


def table(summaries: list[Summary], now: float, *, narrow: bool = False) -> Table:
    """Where it is `narrow`, long names are cut."""

    def outcome(summary: Summary, extra: int) -> str:
        if rate := summary["result"].get("suggested"):
            return f"lr {text.setting('lr', rate, extra)}"
        return text.score(summary["metric"] or "", summary["score"], extra)

    def name(summary: Summary) -> Styled:
        whole = summary["name"] or summary["preset"] or summary["message"]
        return Styled(f"{whole[: _NAME_WIDTH - 1]}…" if narrow and len(whole) > _NAME_WIDTH else whole, "strong")

    def age(summary: Summary) -> str:
        return text.duration(now - summary["created"]) if summary["created"] else text.MISSING

    outcomes = text.Format(outcome)
    columns = [
        Column("id", lambda one: one["id"], left=True),
        Column("status", lambda one: Styled(one["status"], TONES.get(one["status"], "bad")), left=True),
        Column("best", outcomes, lambda one: one["score"], digits=Digits(outcomes, lambda one: one)),
        Column("step", lambda one: str(one["step"]), lambda one: one["step"]),
        Column("age", age, lambda one: -one["created"]),
        Column("method", lambda one: one["method"] or text.MISSING, left=True),
        Column("name", name, left=True),
        Column("metric", lambda one: Styled(one["metric"] if one["score"] is not None else "", "dim"), left=True),
    ]
    if narrow:
        order = ("name", "status", "best", "metric", "method", "age", "id", "step")
        columns.sort(key=lambda column: order.index(column.name))
    return Table("Runs", columns, summaries, "There are no runs yet", lambda one: one["id"])


def sparkline(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return "".join(_BARS[round((len(_BARS) - 1) * (value - low) / (high - low or 1))] for value in values)


def preview(summary: Summary) -> list[Cell]:
    """How it ended, who won and with what, and what it trained on."""
    metric, lines = summary["metric"] or "", list[Cell]()
    if summary["status"] == "failed":
        lines.append(Styled(summary["message"] or "It failed", "bad"))
    if best := summary["best"]:
        scores = [
            f"{title} {metric} {text.score(metric, best[split][metric])}"
            for split, title in (("valid", "validation"), ("test", "test"))
            if metric in (best[split] or {})
        ]
        lines.append(Styled(" · ".join([f"Best: #{best['member']} at step {best['step']:,}", *scores]), "winner"))
    if len(curve := summary["best_so_far"]) > 1 and best:
        ends = text.score_format(metric, [curve[0], curve[-1]])
        lines.append(Styled(f"{ends(curve[0])} {sparkline(curve)} {ends(curve[-1])}", "shade1"))
    if best:
        lines.append(", ".join(f"{name} {text.brief(name, value)}" for name, value in best["params"].items()))
    lines += [Styled(note, "dim") for note in summary["notes"][:1]]
    if summary["method"]:
        took = f"{summary['member_steps']:,} member-steps in {text.duration(summary['seconds'])}"
        lines.append(Styled(f"{summary['method']} on {summary['device'] or 'no device yet'}: {took}", "dim"))
    if best and "command" in best:
        lines.append(Styled(f"$ {best['command']}", "shade1"))
    return lines
