"""The view of a random search."""

from tui_hpt.analysis import trials
from tui_hpt.views import curves, members, trials_charts
from tui_hpt.views.parts import MethodView, sheet_of

VIEW = MethodView(
    [members.population],
    [trials_charts.against_chosen_value, curves.metric, trials_charts.best_by_trial],
    printed=members.leaders,
    trials=trials.members,
    sheets=trials_charts.SHEETS | {"curves": sheet_of(curves.metric, curves.loss)},
)
