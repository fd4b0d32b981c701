"""A run's best few as a comparison under fresh seeds, which shows how much of their scores was luck."""

import numpy as np

from tui_hpt import text
from tui_hpt.analysis import comparison, contenders, trials
from tui_hpt.config.loading import build
from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.config.methods.pbt import PbtConfig
from tui_hpt.config.preset import Preset
from tui_hpt.config.space import identity
from tui_hpt.derivation import replay
from tui_hpt.errors import InputError
from tui_hpt.journal.ending import nobody_qualifies
from tui_hpt.journal.events import Origin
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.views import members, winner

TOP, SEEDS = 3, 5
_OTHER_SEED = 1_000_003
"""Added to the run's seed, from which the first weights and the data order follow. The split does not."""


def confirmation(run: Run, view: RunView, top: int, seeds: int) -> tuple[Preset, Origin]:
    """The preset and the origin of the run that confirms this one. Its first variant is the winner."""
    if not view.preset.method.ranks:
        raise InputError("A range test has no winner to confirm")
    if not winner.best(view) or not view.started:
        raise InputError(nobody_qualifies(view) or "The run has no winner to confirm")
    if top < 1 or seeds < 2:
        raise InputError("It takes at least 1 member and 2 seeds")
    run.refuse_links()
    candidates = _candidates(view, top)
    trainings = [replay.along(view, row) for row, _ in candidates]
    variants = [
        {"label": f"#{view.members.result(row).member}", "claimed": score}
        | {"params": training.params, "changes": training.stored()["method"]["changes"]}
        for (row, score), training in zip(candidates, trainings, strict=True)
    ]
    method = {"name": "compare", "seeds": seeds, "variants": variants, "take": "best"}
    if isinstance(config := view.preset.method, CompareConfig):
        method |= {"take": config.take, "score_on": config.score_on}
    table = trainings[0].stored() | {"params": {}, "method": method, "description": f"Confirms run {run.id}"}
    table["code"] = view.preset.code.for_names(name for row, _ in candidates for name in view.params_at(row))
    table["seed"] = (view.preset.seed + _OTHER_SEED) % 2**63
    what = "the winner's schedule" if variants[0]["changes"] else f"the best {len(variants)}"
    note = f"It trains {what} of run {run.id} again, under {text.counted(seeds, 'fresh seed')}"
    if view.preset.kind == "command" and "seed" not in view.preset.code.placeholders:
        note += ". The command has no {seed}, so the trainings differ only as far as the script leaves them to chance"
    origin = Origin(run.id, note, fingerprints=dict(view.started.fingerprints), confirms=True)
    return build(table, "the preset that confirms"), origin


def _candidates(view: RunView, top: int) -> list[tuple[int, float]]:
    """Each one's row of the history, and the score that the run reports for it."""
    scores = view.history["score"]
    if isinstance(view.preset.method, CompareConfig):
        cells = comparison.leading_cells(view, top)
        return [(cell.rows[0], cell.mean or 0.0) for cell in cells]
    if isinstance(view.preset.method, PbtConfig):  # Its best members share all but the end of one schedule.
        rows = [view.best_row]
    elif view.preset.further_objectives:
        rows = [point.row for point in view.front.points()]
    else:
        best = trials.best_rows(view, np.flatnonzero(view.shortfalls == 0))
        order = [one.id for one in members.ranking(view)] if contenders.has_rungs(view.preset) else best
        rows = [view.best_row, *(best[member] for member in order if member in best)]
    distinct: dict[str, int] = {}
    for row in rows:
        distinct.setdefault(identity(view.params_at(row)), row)
        if len(distinct) == top:
            break
    return [(row, float(scores[row])) for row in distinct.values()]
