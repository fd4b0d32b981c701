"""How a table's columns become inputs. Each choice is made from the training rows alone, and told."""

import re
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from tui_hpt.errors import InputError
from tui_hpt.tables.joined import Joined
from tui_hpt.tables.table import Column
from tui_hpt.text import size

MOST_CATEGORIES = 100
_ID = re.compile(r"(?i:(.*[_ .-])?(id|uuid|key|index|idx)|no\.?|row.?n(ame|umber)s?|column 1|unnamed: 0)|.*[a-z]I[dD]")

Rows = dict[str, NDArray[np.intp]]


def plan_for(column: Column, train: NDArray[np.intp], categorical: bool) -> dict[str, Any] | str:
    """How a column is encoded, or why it is left out."""
    if column.kind == "date":
        return "dates"
    column.require_sound(", or list the column in data.categorical or data.drop")
    values = column.values[train]
    known = values[np.isfinite(values)]
    if not len(known) or (known.min() == known.max() and (column.kind == "number" or len(known) == len(values))):
        return "constant" if len(known) else "empty"
    missing = int(np.isnan(column.values).sum())
    if column.kind == "label":
        counts = np.bincount(known.astype(int))
        if not categorical and np.count_nonzero(counts) > max(20, len(known) / 2):
            return "an id or free text"
        common = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))])
        return {"name": column.name, "categories": [column.labels[at] for at in common], "missing": missing}
    steps = np.diff(column.values)
    if len(steps) > 20 and np.mean(steps == 1) > 0.99:
        return "a row number"
    if _ID.fullmatch(column.name) and not (known % 1).any() and len(np.unique(known)) > max(20, len(known) / 2):
        return "an id"
    return {"name": column.name, "fill": float(np.median(known)), "missing": missing}


def matrices(
    tables: Joined, plans: list[dict[str, Any]], rows: Rows, *, scaled: bool
) -> tuple[dict[str, NDArray[np.float32]], list[float], list[float]]:
    """Numbers are centred while they are float64, since a large offset would swallow their differences."""
    width = sum(len(plan.get("categories", [0])) for plan in plans)
    if (need := 4 * width * sum(map(len, rows.values()))) > (have := psutil.virtual_memory().total):
        raise InputError(
            f"data: the table's {width:,} inputs take {size(need)}, and this machine has {size(have)}. "
            "Leave columns out with data.drop"
        )
    x = {name: np.zeros((len(part), width), np.float32) for name, part in rows.items()}
    means: list[float] = []
    stds: list[float] = []
    for plan in plans:
        column, at = tables.column(plan["name"]), len(means)
        if "categories" in plan:
            places = {label: place for place, label in enumerate(plan["categories"])}
            slots = column.renumbered([places.get(label, -1) for label in column.labels], -1)
            for name, part in rows.items():
                hit = np.flatnonzero(slots[part] >= 0)
                x[name][hit, at + slots[part][hit]] = 1
            means, stds = means + [0.0] * len(places), stds + [1.0] * len(places)
        else:
            values = np.nan_to_num(column.values, nan=plan["fill"], copy=False)
            train = values[rows["train"]]
            means.append(float(train.mean()) if scaled else 0.0)
            stds.append(float(train.std()) if scaled else 1.0)
            for name, part in rows.items():
                x[name][:, at] = (values[part] - means[-1]) / stds[-1]
    return x, means, stds


def told(plans: list[dict[str, Any]], apart: dict[str, str]) -> list[str]:
    def listed(title: str, parts: list[str]) -> list[str]:
        return [f"{title}: {', '.join(parts[:60])}" + f" and {len(parts) - 60:,} more" * (len(parts) > 60)] * bool(
            parts
        )

    def gaps(plan: dict[str, Any], form: str) -> str:
        return form.format(plan["missing"]) if plan["missing"] else ""

    numbers = [plan["name"] + gaps(plan, " ({:,} filled with the median)") for plan in plans if "fill" in plan]

    def count(plan: dict[str, Any]) -> str:
        return "the commonest " * (len(plan["categories"]) == MOST_CATEGORIES) + str(len(plan["categories"]))

    labels = [f"{plan['name']} ({count(plan)}{gaps(plan, '; {:,} missing')})" for plan in plans if "categories" in plan]
    left = [f"{name} ({why})" for name, why in apart.items()]
    return listed("Numbers", numbers) + listed("Categories, one input for each", labels) + listed("Left out", left)
