"""The view of a random search."""

from tui_hpt.analysis import trials
from tui_hpt.views import curves, members
from tui_hpt.views.parts import MethodView

VIEW = MethodView(
    [members.population, members.happenings],
    [curves.loss, curves.metric, curves.hyperparameter],
    printed=members.leaders,
    trials=trials.members,
)
