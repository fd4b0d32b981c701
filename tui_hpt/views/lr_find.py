"""The view of a range test: loss against log rate, the band over seeds, and the rates that it suggests."""

from typing import Any

import numpy as np

from tui_hpt import text
from tui_hpt.analysis.range_test import RangeTestCurve, divisor, read
from tui_hpt.config.hyperparameters import rule_name, with_defaults
from tui_hpt.config.methods.lr_find import LrFindConfig
from tui_hpt.journal.view import RunView
from tui_hpt.views.parts import Chart, Column, Focus, MethodView, Series, Styled, Table

MARKS = {
    "suggested": ("suggested", "{share} the rate at the minimum"),
    "lr_min_loss": ("minimum", "lowest smoothed loss; too high to train at"),
    "steepest": ("steepest", "fastest fall against log rate"),
    "tenth": ("tenth", "a tenth of the minimum; the cautious choice"),
    "valley": ("valley", "middle of the longest fall"),
}
SHARES = {2: "half", 10: "a tenth of"}


def _rule(view: RunView) -> str | None:
    """The optimizer's update rule, which a user's own loop does not tell."""
    if view.preset.kind == "trainer":
        return None
    return rule_name(with_defaults(view.preset.space.complete({})))


def reading(view: RunView) -> RangeTestCurve:
    config, history = view.preset.method, view.history
    assert isinstance(config, LrFindConfig)
    steps, sweeps = history["step"].astype(int) - 1, history["member"].astype(int)
    rates = np.zeros(view.step)
    rates[steps] = view.values("lr", np.arange(len(history)))
    begun = np.unique(sweeps, return_inverse=True)[1]
    losses = np.full((begun.max(initial=0) + 1, view.step), np.nan)
    losses[begun, steps] = history["train_loss"]
    return read(rates, losses, config.smoothing, _rule(view))


def _shown(found: RangeTestCurve) -> list[str]:
    """The marks, without the tenth where that is the suggestion."""
    keys = [key for key in MARKS if key in found.marks]
    return [key for key in keys if key != "tenth" or found.marks[key] != found.marks["suggested"]]


def curve(view: RunView, focus: Focus) -> Chart:
    found = reading(view)
    series = [Series(found.rates, found.median, 0, "median")]
    if len(view.members) > 1:
        series.insert(0, Series(found.rates, found.high, "dim", "range over seeds", faint=True, low=found.low))
    marks = [(found.marks[key], MARKS[key][0]) for key in _shown(found)]
    return Chart("Smoothed training loss", series, "learning rate", log_x=True, marks=marks)


def suggestions(view: RunView, focus: Focus) -> Table:
    found = reading(view)
    meanings = {key: meaning.format(share=SHARES[divisor(_rule(view))]) for key, (_, meaning) in MARKS.items()}
    if found.fitted:
        meanings["lr_min_loss"] = "the loss is next to zero from here on"
    columns = [
        Column("mark", lambda key: Styled(MARKS[key][0], "good" if key == "suggested" else "plain"), left=True),
        Column("rate", lambda key: text.setting("lr", found.marks[key]), found.marks.get),
        Column("meaning", lambda key: meanings[key], left=True),
    ]
    empty = found.problem if view.ended and found.problem else "The rates appear once the loss has turned up"
    return Table("Rates", columns, _shown(found), empty)


def result(view: RunView) -> dict[str, Any]:
    found = reading(view)
    return {key: found.marks.get(key) for key in MARKS} | {"problem": found.problem}


def verdict(view: RunView) -> list[str]:
    found = reading(view)
    if found.problem:
        return [f"No rate is suggested. {found.problem}"] if view.ended else []
    suggested, lowest = (text.setting("lr", found.marks[key]) for key in ("suggested", "lr_min_loss"))
    where = "at which the training rows were fitted" if found.fitted else "with the lowest loss"
    return [f"Suggested learning rate: {suggested}, {SHARES[divisor(_rule(view))]} the {lowest} {where}"]


VIEW = MethodView(
    [suggestions],
    [curve],
    result,
    verdict,
    printed=lambda view: [suggestions(view, Focus())] if reading(view).marks else [],
)
