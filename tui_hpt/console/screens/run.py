"""A run's own page: its method's view, and the keys that command it."""

from textual.binding import Binding

from tui_hpt.console.screens.actions import RunActions, Subject
from tui_hpt.console.screens.live import TICK, LivePage
from tui_hpt.console.screens.predicting import Predicting
from tui_hpt.console.screens.steering import Steering
from tui_hpt.console.widgets.dialogs import Tell
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.journal import commands
from tui_hpt.journal.ending import ending
from tui_hpt.journal.members import Result
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.views import fit, lineage, members, result, summary
from tui_hpt.views.parts import Cell, Styled, method_view


class RunPage(LivePage, RunActions):
    TAB = "Run"
    BINDINGS = [
        Binding("e", "steer", "steer", tooltip="Steer the selected member, or the budget"),
        Binding("t", "lineage", "tree", tooltip="Lineage: who descended from whom"),
        Binding("v", "cycle('statistic')", "Statistic: mean, minimum or range", show=False),
        Binding("F", "fit", "fit", tooltip="Fit: the confusion matrix and scores by class, or the residuals"),
        Binding("P", "predict", "Predict: add the winner's predictions to a table's rows", show=False),
        Binding("C", "copy_command", "Copy the selected member's command", show=False),
        Binding("n", "notes", "Notes: how the data was read, and more", show=False),
    ]

    def __init__(self, run: Run) -> None:
        reader = run.read()
        super().__init__(run, reader, method_view(reader.view), reader.view.preset.method.name)

    def subject(self) -> Subject:
        row = next((table.current for table in self.query(TablePane)), None)
        point = row if isinstance(row, Result) else None
        return Subject(self.run, self.status or "running", self.view.preset.method.name, point, row)

    def read(self, run: Run) -> RunView:
        return self.view

    def leave(self) -> None:
        self.shell.action_tab("Runs")

    def findings(self) -> list[Cell]:
        view = self.view
        if self.live and not len(view.history):
            return [Styled(note, "dim") for note in summary.notes(view)]
        lines = result.banner(view, self.app.size.width)
        if self.live or self.status == "finished":
            return lines
        why = ending(view) or "The run's process has gone"
        return [Styled(f"{why}. Press r to resume", summary.TONES.get(self.status, "bad")), *lines]

    def draw(self) -> None:
        super().draw()
        origin = self.view.created.origin
        steps = ["c trains with this or starts PBT"] if self.view.preset.method.name == "lr-find" else []
        if self.view.commands:
            steps.append("C copies the command")
        if self.check_action("predict", ()):
            steps.append("P predicts")
        if self.parts.trials and not (origin and origin.confirms):
            steps += ["f confirms the winner", "b branches"]
        steps.append("n has the notes")
        hint = [Styled(f"Next: {', '.join(steps)}", "dim")] if self.status == "finished" else []
        self.query_one("#next", Prose).say(hint)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match (action, *parameters):
            case ("steer",):
                return self.live
            case ("fit",):
                return fit.of(self.view) is not None
            case ("predict",):
                return not self.live and self.view.preset.trains_on_a_table and self.view.best is not None
            case ("copy_command",):
                return bool(self.view.commands)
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
        elif not isinstance(row, members.PopulationRow):
            steering = Steering(self, None)
        elif row.is_winner:  # That row is the past, and its member may hold other weights by now.
            steering = Steering(self, members.leader(view), "the present leader")
        else:
            steering = Steering(self, row.member)
        self.app.push_screen(steering.menu())

    def action_copy_command(self) -> None:
        self.copy_command(self.view, self.logged_member())

    def action_lineage(self) -> None:
        self.look_closer(lineage.VIEW, "lineage")

    def action_fit(self) -> None:
        if found := fit.of(self.view):
            self.look_closer(fit.parts(found), "confusion" if found.confusion else "residuals")

    def action_predict(self) -> None:
        self.app.push_screen(Predicting(self, self.subject()).ask_for_table())

    def action_notes(self) -> None:
        view = self.view
        lines = [*summary.notes(view), ending(view), *summary.findings(view), f"Folder: {self.run.folder}"]
        self.app.push_screen(Tell(f"Run {self.run.id}", [line for line in lines if line]))
