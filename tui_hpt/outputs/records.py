"""A run's scores as rows of plain values. What is missing is None, or NaN among scores."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tui_hpt.analysis.trials import best_rows
from tui_hpt.journal.members import Member
from tui_hpt.journal.view import RunView
from tui_hpt.views import members, winner


class Records(NamedTuple):
    names: list[str]
    rows: Iterator[list[Any]]


def history(view: RunView) -> Records:
    """A row for each member at each evaluation."""
    table, varied = view.history, view.preset.varied
    order = np.lexsort((table["member"], table["at"]))
    counts = {"step": "step", "member": "member"} | ({"epoch": "at"} if view.preset.counts_epochs else {})
    scores = list(dict.fromkeys(["train_loss", *table.names("train_"), *table.names("valid_")]))
    settings = [[params.get(name) for name in varied] for params in view.configs]
    columns: list[list[Any]] = [table[name][order].astype(int).tolist() for name in ("config", *counts.values())]
    columns += [table[name][order].tolist() for name in scores]
    rows = ([*row, *settings[config]] for config, *row in zip(*columns, strict=True))
    return Records([*counts, *scores, *_told_apart(varied, {*counts, *scores})], rows)


def trials(view: RunView) -> Records:
    """A row for each member, with the values and scores of its best evaluation."""
    table, varied = view.history, view.preset.varied
    scores = list(dict.fromkeys([f"valid_{view.metric}", *table.names("valid_"), *table.names("train_")]))
    best, seconds = best_rows(view, np.arange(len(table))), _member_seconds(view)
    shortfalls, statuses = view.shortfalls, members.statuses(view)
    on_front = {point.member: point.row for point in reversed(view.front.points())}
    applies = {"feasible": view.members.requirements, "on_front": view.preset.further_objectives}
    facts = [*(flag for flag in applies if applies[flag]), "best_step", "steps", "seconds"]
    if view.commands:
        facts.append("command")

    def record(member: Member) -> list[Any]:
        row = on_front.get(member.id, best.get(member.id))
        params = member.params if row is None else view.params_at(row)
        known = {
            "feasible": row is not None and not shortfalls[row],
            "on_front": member.id in on_front,
            "best_step": None if row is None else int(table["step"][row]),
            "steps": member.last.step,
            "seconds": round(seconds[member.id], 4),
            "command": winner.command(view, member.id),
        }
        values = [math.nan if row is None else float(table[name][row]) for name in scores]
        return [member.id, statuses[member.id], *map(params.get, varied), *values, *map(known.get, facts)]

    names = _told_apart(varied, {"member", "status", *scores, *facts})
    return Records(["member", "status", *names, *scores, *facts], map(record, view.members.values()))


def _told_apart(hyperparameters: list[str], other_columns: set[str]) -> list[str]:
    return [f"params.{name}" if name in other_columns else name for name in hyperparameters]


def _member_seconds(view: RunView) -> list[float]:
    """Members that trained together share their batch's time equally."""
    sizes = np.array([len(rows) for rows in view.members.batches.values()], np.intp)
    shares = np.repeat(np.array(view.batch_seconds) / sizes, sizes)
    return np.bincount(view.history["member"].astype(np.intp), shares, len(view.members)).tolist()
