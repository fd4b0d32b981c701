"""Importance as bars, curves, a heat map and sentences."""

import math
from typing import Any

import numpy as np

from tui_hpt import text
from tui_hpt.analysis.importance import MATTERS, Factor, Importance, left_out
from tui_hpt.analysis.trials import Study
from tui_hpt.errors import InputError
from tui_hpt.journal.view import RunView
from tui_hpt.views.parts import Chart, Column, Series, Styled, Table, method_view

BAR = 16
_SHADES = "█▓▒░"


def study_of(view: RunView) -> Study:
    if not (count := method_view(view).trials):
        raise InputError(f"A {view.preset.method.name} run searches nothing, so it has no trials to explain")
    return count(view)


def best_near(found: Importance, factor: Factor) -> str:
    if (value := found.best_near(factor)) is None:
        # Beside a budget that explains nearly all, a small share does not show that a value is of no account.
        is_overshadowed = any(other.name is None and other.mean > 0.5 for other in found.factors)
        return "any" if found.trusted and not is_overshadowed else "unknown"
    if not isinstance(value, float):
        return text.setting("", value)
    if factor.prior.log:
        return np.format_float_scientific(value, trim="-", exp_digits=1).replace("e+0", "")
    return f"{value:.12g}"


def bars(found: Importance) -> Table:
    def bar(factor: Factor) -> Styled:
        """Solid up to one deviation below the mean, and light from there to one above."""
        low, high = (round(BAR * min(1, max(0, factor.mean + sign * factor.std))) for sign in (-1, 1))
        return Styled(("█" * low + "░" * (high - low)).ljust(BAR), factor.column if found.trusted else "dim")

    def curve(factor: Factor) -> str:
        merit = found.merit(factor)
        merit = merit[np.unique(np.linspace(0, len(merit) - 1, 10).astype(int))]
        widest = max(float(np.ptp(one.dependence)) for one in found.factors if one.dependence is not None) or 1
        return "".join("▁▂▃▄▅▆▇█"[round(7 * (value - merit.min()) / widest)] for value in merit)

    columns = [
        Column("hyperparameter", lambda factor: factor.label, left=True),
        Column("importance", lambda factor: f"{factor.mean:.2f} ± {factor.std:.2f}", lambda factor: factor.mean),
        Column("", bar, left=True),
        Column("best near", lambda factor: best_near(found, factor)),
        Column("tall is good", curve, left=True),
    ]
    return Table(
        f"Importance for {found.study.objective}", columns, found.ranked(), identity=lambda factor: factor.label
    )


def _format(factor: Factor) -> text.Format:
    def show(value: Any, extra: int) -> str:
        return "None" if value is None else text.setting(factor.name or "", value, extra)

    return text.Format(show, factor.values)


def dependence(found: Importance, factor: Factor) -> Chart:
    assert factor.dependence is not None
    names = list(map(_format(factor), factor.values)) if factor.prior.options else []
    x = factor.grid if names else np.array(factor.values, float)
    series = [Series(x, factor.dependence, factor.column)]
    return Chart(f"Partial dependence: {factor.label}", series, factor.label, log_x=factor.prior.log, x_names=names)


def heat_map(found: Importance, down: Factor, across: Factor, width: int = 40, height: int = 10) -> Table:
    values = found.pair(down, across)
    merit = values if found.study.maximize else -values
    # By rank, since one bad corner would otherwise leave all the rest in one shade.
    levels = np.searchsorted(np.quantile(-merit, [0.1, 0.35, 0.65]), -merit)
    rows = np.unique(np.linspace(0, len(down.grid) - 1, max(2, height)).round().astype(int))[::-1].tolist()
    places = np.unique(np.linspace(0, len(across.grid) - 1, max(2, width)).round().astype(int)).tolist()
    wide = max(1, width // len(places))
    first, last = (_format(across)(across.values[end]) for end in (0, -1))

    def line(row: int) -> str:
        return "".join(_SHADES[levels[row, place]] * wide for place in places)

    columns = [
        Column(down.label, lambda row: _format(down)(down.values[row])),
        Column(f"{first} {last:>{max(1, wide * len(places) - len(first) - 1)}}", line, left=True),
    ]
    if not found.trusted:
        key = "not to be trusted"
    elif max(down.mean, across.mean) < MATTERS:
        key = "neither matters"
    else:
        key = f"█ best, about {_roughly(float(values.flat[merit.argmax()]), float(np.ptp(values)))}"
    return Table(f"By {across.label}; {key}", columns, rows)


def _roughly(value: float, span: float) -> str:
    """A prediction, down to the first digit that is a tenth or less of the span of all predictions."""
    if not span:
        return text.number(value)
    return f"{round(value, 1 - math.floor(math.log10(span))):.12g}"


def sentences(found: Importance) -> list[str | Styled]:
    study = found.study
    counted = f"{len(study.trials):,} trials"
    if len(study.own) == len(study.trials) > (members := len({trial.member for trial in study.own})):
        counted = f"{len(study.trials):,} scores of {text.counted(members, 'member')}"
    fit = f"{counted}{left_out(study)}. On held-out trials the forest reaches R² {found.r2:.2f}"
    lines: list[str | Styled] = [fit if found.trusted else Styled(f"{fit}: too poor to trust the bars", "bad")]
    if study.why_failed:
        lines.append(Styled(f"{study.why_failed}. The bars do not show that", "shade2"))
    if count := int(found.diverged.sum()):
        worst = f"{study.objective} {text.number(found.worst)}"
        lines.append(f"{count:,} diverged or exploded. Each counts as the worst, with {worst}")
    lines += [
        f"The best values of {factor.label} press against its {factor.presses} bound: widen its prior"
        for factor in found.ranked()
        if factor.presses
    ]
    for factor in found.ranked():
        if factor.active is not None and study.space and factor.name and not factor.element:
            condition, count = study.space.activity.texts[factor.name], factor.active.sum()
            unused = "" if factor.active[found.anchors].any() else ". The best is not among them, so its bar is empty"
            lines.append(f"{factor.name} is used only when {condition}, in {count:,} trials{unused}")
    return lines + [Styled(note, "dim") for note in study.notes]


def as_json(found: Importance) -> dict[str, Any]:
    study = found.study
    return {
        "trials": len(study.trials),
        "importance": {factor.label: {"mean": factor.mean, "std": factor.std} for factor in found.factors},
        "objective": study.objective,
        "direction": "max" if study.maximize else "min",
        "left_out": {reason: count for reason, count in study.left_out.items() if count},
        "diverged": int(found.diverged.sum()),
        "held_out_r2": found.r2,
        "trusted": found.trusted,
        "best_near": {factor.label: found.best_near(factor) for factor in found.factors},
        "priors": {factor.label: str(factor.prior.element) for factor in found.factors},
        "presses": {factor.label: factor.presses for factor in found.factors if factor.presses},
        "partial_dependence": {
            factor.label: {"values": factor.values, "objective": np.asarray(factor.dependence).tolist()}
            for factor in found.factors
        },
        "notes": [study.why_failed, *study.notes] if study.why_failed else study.notes,
    }
