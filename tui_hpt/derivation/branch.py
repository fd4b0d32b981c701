"""A branch: a new run from another's preset, which inherits its trials."""

from collections.abc import Mapping

from tui_hpt.analysis import inheritance
from tui_hpt.config.loading import to_toml
from tui_hpt.config.preset import Preset
from tui_hpt.editing.draft import Draft
from tui_hpt.journal.events import Origin
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.views.importance import study_of
from tui_hpt.views.parts import method_view


def origin(parent: Run, view: RunView, child: Preset) -> Origin:
    """What a branch records of its parent."""
    if not method_view(view).trials:
        return Origin(parent.id, "It inherits no trials, since its parent searched nothing")
    return inheritance.inherit(parent, view, study_of(view), child)


def branch_draft(run: Run, view: RunView, priors: Mapping[str, str]) -> Draft:
    preset = view.preset.model_copy(update={"description": f"A branch of {run.id}"})
    draft = Draft.new(f"{view.created.title.removesuffix('-branch')}-branch", to_toml(preset), str(run.folder))
    for name, prior in priors.items():
        draft.mark()
        draft.set(("params", *view.preset.places.get(name, (name,))), prior)
    return draft
