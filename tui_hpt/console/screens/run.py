"""A run's own page: its method's view, and the keys that command it."""

from textual.binding import Binding

from tui_hpt.console.screens.acts import RunActs, Subject
from tui_hpt.console.screens.dialogs import Tell
from tui_hpt.console.screens.live import TICK, LivePage
from tui_hpt.console.screens.log import LogPage
from tui_hpt.console.screens.predicting import Predicting
from tui_hpt.console.screens.steering import Steering
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal import commands
from tui_hpt.journal.members import Result
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.views import fit, lineage, members, summary
from tui_hpt.views.parts import Cell, Styled, method_view


class RunPage(LivePage, RunActs):
    TAB = "Run"
    BINDINGS = [
        Binding("e", "steer", "steer", tooltip="Steer the selected member, or the budget"),
        Binding("L", "member_log", "log", tooltip="What the selected member has printed, with its errors"),
        Binding("t", "lineage", "tree", tooltip="Lineage: who descended from whom"),
        Binding("v", "cycle('statistic')", "statistic", tooltip="Mean, minimum or range"),
        Binding("F", "fit", "fit", tooltip="Fit: the confusion matrix and scores by class, or the residuals"),
        Binding("P", "predict", "predict", tooltip="Predict: add the winner's predictions to a table's rows"),
        Binding("n", "notes", "Notes: how the data was read, and more", show=False),
    ]

    def __init__(self, run: Run) -> None:
        reader = run.read()
        super().__init__(run, reader, method_view(reader.view), reader.view.preset.method.name)

    def subject(self) -> Subject:
        row = next((table.current for table in self.query(TablePane)), None)
        point = row if isinstance(row, Result) else None
        return Subject(self.run, self.status or "running", self.view.preset.method.name, point)

    def read(self, run: Run) -> RunView:
        return self.view

    def leave(self) -> None:
        self.shell.action_tab("Runs")

    def findings(self) -> list[Cell]:
        view = self.view
        if self.live:
            return super().findings() or [Styled(note, "dim") for note in summary.notes(view) if not len(view.history)]
        findings = summary.findings(view, short=self.is_short)
        if self.status != "finished":
            ending = summary.ending(view) or "The run's process has gone"
            tone = summary.TONES.get(self.status, "bad")
            return [Styled(f"{ending}. Press r to resume", tone), *findings]
        return [*findings]

    def draw(self) -> None:
        super().draw()
        steps = ["c trains with this" + " or starts PBT" * bool(self.parts.onward)]
        if self.parts.trials:
            steps += ["f confirms it", "i shows what mattered"]
        steps.append("x exports")
        if len(", ".join(steps)) < 56:
            steps.append("n has the notes")
        self.query_one("#next", Prose).say([Styled(f"Next: {', '.join(steps)}", "good")] * (self.status == "finished"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match (action, *parameters):
            case ("steer",):
                return self.live
            case ("member_log",):
                return self.view.preset.has_own_code
            case ("fit",):
                return fit.of(self.view) is not None
            case ("predict",):
                return not self.live and self.view.preset.trains_on_a_table and self.view.best is not None
            case ("lineage",):
                return "replace" in self.view.preset.method.steering
            case ("cycle", "statistic"):
                return self.view.preset.method.name == "compare"
        return super().check_action(action, parameters)

    def action_command(self, action: commands.Action) -> None:
        super().action_command(action)
        self.set_timer(2 * TICK, self.on_screen_resume)

    def action_steer(self) -> None:
        self.draw()
        view, row = self.view, self.chosen.row
        if len(view.members) == 1:
            steering = Steering(self, view.members[0])
        elif not isinstance(row, members.Standing):
            steering = Steering(self, None)
        elif row.is_winner:  # That row is the past, and its member may hold other weights by now.
            steering = Steering(self, members.leader(view), "the present leader")
        else:
            steering = Steering(self, row.member)
        self.app.push_screen(steering.menu())

    def action_member_log(self) -> None:
        self.draw()
        view, row = self.view, self.chosen.row
        if isinstance(row, members.Standing):
            member = row.member.id
        elif isinstance(row, Result):
            member = row.member
        else:  # The table lists no members, so it is the first that has failed, or else the winner.
            member = next((failed[0] for failed in view.errors.values()), view.best.member if view.best else 0)
        self.attempt(lambda: self.app.push_screen(LogPage(self.run, member)))

    def action_lineage(self) -> None:
        self.look_closer(lineage.VIEW, "lineage")

    def action_fit(self) -> None:
        if found := fit.of(self.view):
            self.look_closer(fit.parts(found), "confusion" if found.confusion else "residuals")

    def action_predict(self) -> None:
        self.app.push_screen(Predicting(self, self.subject()).ask_for_table())

    def action_notes(self) -> None:
        view = self.view
        lines = [*summary.notes(view), summary.ending(view), *summary.findings(view), f"Folder: {self.run.folder}"]
        self.app.push_screen(Tell(f"Run {self.run.id}", [line for line in lines if line]))
