"""The `importance` command."""

from pathlib import Path

from tui_hpt.analysis.histories import Said
from tui_hpt.analysis.importance import Importance
from tui_hpt.analysis.trials import Study
from tui_hpt.cli import output
from tui_hpt.config import loading
from tui_hpt.config.data import TABLE_SUFFIXES
from tui_hpt.config.priors import Prior, parse_prior
from tui_hpt.errors import InputError, suggest
from tui_hpt.journal import runs
from tui_hpt.tables.options import Options
from tui_hpt.text import plain
from tui_hpt.views import importance as views
from tui_hpt.views.parts import text_of


def study(source: str, said: Said, maximize: bool | None, assignments: list[str], settings: list[str]) -> Study:
    """`assignments` are priors, and `settings` say how to read a file."""
    priors, metric = dict(map(_prior, assignments)), said.metric
    path = Path(source[:4000])
    if len(path.name) < 250 and (path.is_file() or path.suffix.lower() in TABLE_SUFFIXES):
        from tui_hpt.analysis.histories import reading

        return reading.read(path, said, maximize, priors, Options.among(loading.for_one_table(settings)[0]))
    if said.params or said.ignored or settings:
        raise InputError("--param, --ignore and --set are for a history in a file. A run knows its hyperparameters")
    view = runs.find(source).read().view
    if metric or maximize is not None:
        view.rank_by(metric.removeprefix("valid_") if metric else view.metric, maximize)
    found = views.study_of(view)
    for name, prior in priors.items():
        if name not in found.priors:
            raise InputError(f"--prior: the run did not search '{name}'. {suggest(name, found.priors)}")
        found.restrict(name, prior)
    return found


def report(found: Importance, *, as_json: bool) -> None:
    if as_json:
        output.say("\n".join(plain(text_of(line)) for line in views.sentences(found)))
        return output.write_json(views.as_json(found))
    output.write("\n".join(plain(text_of(line)) for line in views.sentences(found)))
    output.write_table(views.bars(found))
    if len(found.factors) > 1:
        first, second, *_ = found.ranked()
        output.write_table(views.heat_map(found, second, first))
    return None


def _prior(assignment: str) -> tuple[str, Prior]:
    name, equals, text = assignment.partition("=")
    try:
        if not equals or "(" in name:
            raise ValueError("write NAME=PRIOR, such as 'lr=loguniform(1e-5, 0.1)'")
        return name.strip(), parse_prior(text)
    except ValueError as error:
        raise InputError(f"--prior {assignment}: {error}") from None
