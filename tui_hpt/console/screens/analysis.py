"""Which hyperparameters mattered in a run. The forests grow off the UI thread."""

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.worker import get_current_worker

from tui_hpt.analysis.branching import propose
from tui_hpt.analysis.importance import Factor, Importance
from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.chart import ChartPane
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.derivation.branch import branch_draft
from tui_hpt.errors import InputError
from tui_hpt.journal.runs import Run
from tui_hpt.views import importance as views
from tui_hpt.views.parts import Styled, Table


class AnalysisPage(Page):
    TAB = "Run"
    BINDINGS = [
        Binding("b", "branch", "branch"),
        Binding("h", "partner", "other pair"),
        Binding("i", "compute", "refresh"),
        Binding("escape", "app.pop_screen", "back"),
    ]

    def __init__(self, run: Run, *, then_branch: bool = False) -> None:
        super().__init__()
        self.run, self._then_branch = run, then_branch
        self.found: Importance | None = None
        self._partner = 0

    def body(self) -> ComposeResult:
        yield Prose(most=5, id="findings")
        yield TablePane(id="bars", classes="pane body")
        with Horizontal(id="dependence", classes="body"):
            yield ChartPane(classes="pane")
            yield TablePane(id="heat", classes="pane")

    def on_mount(self) -> None:
        self.set_caption(Styled("What mattered", "strong"), Styled(f" {self.run.id}", "dim"))
        self.action_compute()

    def action_compute(self) -> None:
        self.query_one("#findings", Prose).say(["Growing forests…"])
        self._compute()

    @work(thread=True, exclusive=True, group="importance")
    def _compute(self) -> None:
        try:
            outcome: Importance | str = Importance(views.study_of(self.run.read().view))
        except (InputError, OSError) as problem:
            outcome = str(problem)
        self.call_later(self._show, outcome)

    def _show(self, outcome: Importance | str) -> None:
        self.found = None if isinstance(outcome, str) else outcome
        self.query_one("#findings", Prose).say(views.sentences(self.found) if self.found else [str(outcome)])
        if self.found:
            (bars := self.query_one("#bars", TablePane)).set_table(views.bars(self.found))
            bars.fit()
            self.once_laid_out(self._follow)
        self.refresh_bindings()
        if self._then_branch and self.is_active:
            self._then_branch = False
            self.app.pop_screen()
            self.action_branch()

    def on_table_pane_moved(self) -> None:
        self._follow()

    def on_resize(self) -> None:
        self.once_laid_out(self._follow)

    def _follow(self) -> None:
        if self.found and (factor := self.query_one("#bars", TablePane).current):
            self.query_one(ChartPane).set_chart(views.dependence(self.found, factor))
            others = [other for other in self.found.ranked() if other is not factor]
            pane = self.query_one("#heat", TablePane)
            if others:
                self._heat(self.found, others[self._partner % len(others)], factor, pane)
            else:
                pane.set_table(Table("Heat map", [], [], "It takes two hyperparameters"))

    @work(thread=True, exclusive=True, group="heat")
    def _heat(self, found: Importance, down: Factor, across: Factor, pane: TablePane) -> None:
        width = pane.size.width - max(len(down.label), 9) - 5
        table = views.heat_map(found, down, across, width, pane.size.height - 1)
        if not get_current_worker().is_cancelled:
            self.call_later(pane.set_table, table)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "partner" or (self.found is not None and len(self.found.factors) > 2)

    def action_partner(self) -> None:
        self._partner += 1
        self._follow()

    def action_branch(self) -> None:
        def offer() -> None:
            view = self.run.read().view
            priors = propose(self.found, view.preset) if self.found else {}
            last = list(priors)[-1:]
            place = view.preset.space.places.get(last[0], last) if last else ()
            self.shell.edit(branch_draft(self.run, view, priors), ("params", *place))
            changes = [f"{name}: was {view.preset.space.priors[name]}" for name in priors]
            if self.found and not self.found.trusted:
                changes.append("The forest predicts too poorly to suggest other priors")
            self.shell.tell("\n".join(changes) or "The results suggest no other priors")

        self.attempt(offer)
