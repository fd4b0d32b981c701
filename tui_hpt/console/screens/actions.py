"""What can be done with a run, from its own page or from the list of runs."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from textual import work
from textual.binding import Binding

from tui_hpt.config.loading import to_toml
from tui_hpt.config.methods import METHODS
from tui_hpt.config.methods.lr_find import LrFindConfig
from tui_hpt.config.preset import Preset
from tui_hpt.console.paths import typed_path
from tui_hpt.console.screens.base import Page
from tui_hpt.console.widgets.dialogs import Ask, Choose, Tell
from tui_hpt.derivation import range_test, replay
from tui_hpt.derivation.branch import branch_draft
from tui_hpt.derivation.confirmation import SEEDS, TOP, confirmation
from tui_hpt.editing.draft import Draft
from tui_hpt.errors import InputError, Problem
from tui_hpt.journal import commands, steering
from tui_hpt.journal.log import read_created
from tui_hpt.journal.members import Result
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.outputs import exports
from tui_hpt.views import winner
from tui_hpt.views.parts import view_of

_EXPORTS = {
    "m": ("model", "Model: the best weights, for plain PyTorch"),
    "p": ("preset", "Preset that trains the best again"),
    "r": ("report", "Report: one HTML page"),
    "h": ("history", "History: every score, as CSV"),
    "a": ("trials", "Trials: a row for each member, as CSV"),
    "e": ("events", "Events, as JSON lines"),
    "t": ("tensorboard", "TensorBoard folder"),
}


class Subject(NamedTuple):
    run: Run
    status: str
    method: str | None
    """None for a run that cannot be opened."""
    point: Result | None = None
    """The selected point of its Pareto front."""
    row: Any = None
    """The selected row on its own page."""


def _searching(run: Run) -> Run:
    """The run that tried the values. A confirmation only repeats a few of its parent's."""
    origin = read_created(run.journal)[0].origin
    parent = Run(run.folder.with_name(origin.parent)) if origin and origin.confirms else run
    return parent if parent.journal.exists() else run


def ask_budget(view: RunView, opening: str, use: Callable[[list[str]], object]) -> Ask:
    """It offers twice the budget. `use` gets assignments; a bare number is the budget, in the unit that it had."""
    key, twice = steering.doubled_budget(view)

    def read(typed: str) -> None:
        use([word if "=" in word else f"{key}={word}" for word in re.sub(r"\s*=\s*", "=", typed).split()])

    keys = "train.steps, train.epochs, train.patience"
    if view.preset.method.recruits:
        keys = "method.trials, method.member_steps"
    return Ask(f"{opening} {keys} or train.max_time", read, f"{key}={twice}")


class RunActions(Page):
    BINDINGS = [
        Binding("p", "command('pause')", "pause"),
        Binding("p", "command('continue')", "continue"),
        Binding("s", "command('stop')", "stop", tooltip="Stop at a checkpoint"),
        Binding("r", "resume", "resume"),
        Binding("r", "extend", "extend", tooltip="Extend: train for longer"),
        Binding("i", "importance", "importance", tooltip="Importance: which hyperparameters mattered"),
        Binding("b", "branch", "Branch: a new run with priors that the results suggest", show=False),
        Binding("x", "export", "export"),
        Binding("f", "confirm", "Confirm: train the best few again under fresh seeds", show=False),
        # The footer of a live run has no room for it.
        Binding("c", "carry_on('ended')", "carry on", tooltip="Carry the result into a new preset"),
        Binding("c", "carry_on('live')", "Carry the result into a new preset", show=False),
    ]

    def subject(self) -> Subject | None:
        """The run that the keys act on, or None if there is none."""
        raise NotImplementedError

    def read(self, run: Run) -> RunView:
        return run.read().view

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("command", "resume", "extend", "importance", "branch", "export", "carry_on", "confirm"):
            return True
        if not (subject := self.subject()) or not subject.method:
            return False
        live = subject.status in ("running", "paused")
        match (action, *parameters):
            case ("command", "pause"):
                return subject.status == "running"
            case ("command", "continue"):
                return subject.status == "paused"
            case ("command", _):
                return live
            case ("resume",):
                return not live and subject.status != "finished"
            case ("extend",):
                return subject.status == "finished"
            case ("carry_on", when):
                return live == (when == "live")
            case ("confirm",):
                return not live and METHODS[subject.method].ranks
            case ("importance",):
                return view_of(subject.method).trials is not None
        return True

    def _with_view(self, act: Callable[[Run, RunView], object]) -> None:
        if subject := self.subject():
            self.attempt(lambda: act(subject.run, self.read(subject.run)))

    def action_command(self, action: commands.Action) -> None:
        if subject := self.subject():
            self.attempt(lambda: commands.send(subject.run, action))

    def action_resume(self) -> None:
        if subject := self.subject():
            self.attempt(lambda: self.shell.resume(subject.run))

    def action_extend(self) -> None:
        def ask(run: Run, view: RunView) -> None:
            self.app.push_screen(ask_budget(view, "Extend the run: a new", partial(self.shell.resume, run)))

        self._with_view(ask)

    def action_importance(self, then_branch: bool = False) -> None:
        from tui_hpt.console.screens.analysis import AnalysisPage

        if subject := self.subject():
            self.attempt(lambda: self.app.push_screen(AnalysisPage(_searching(subject.run), then_branch=then_branch)))

    def action_branch(self) -> None:
        if self.check_action("importance", ()):
            self.action_importance(then_branch=True)
        else:
            self._with_view(lambda run, view: self.shell.edit(branch_draft(run, view, {})))

    def action_carry_on(self, when: str = "") -> None:
        def edit(view: RunView, make: Callable[[RunView], Preset]) -> None:
            preset = make(view)
            self.shell.edit(Draft.new(f"{view.created.title}-{preset.method.name}", to_toml(preset)))

        def offer(run: Run, view: RunView) -> None:
            ways: dict[str, Callable[[RunView], Preset]] = {"Train with what this run found": replay.best_preset}
            if isinstance(view.preset.method, LrFindConfig):
                subject = self.subject()
                ways = range_test.ways_onward(subject.row if subject else None)
            options = [(label[0].lower(), label, partial(edit, view, make)) for label, make in ways.items()]
            if len(options) > 1:
                self.app.push_screen(Choose("Open a new preset", options))
            else:
                edit(view, replay.best_preset)

        self._with_view(offer)

    def action_confirm(self) -> None:
        def ask(run: Run, view: RunView) -> None:
            def start(typed: str) -> None:
                numbers = [int(word) for word in re.findall(r"\d{1,9}", typed)]
                if len(numbers) != 2:
                    raise InputError("Give two numbers, such as: top 3, seeds 5")
                preset, origin = confirmation(run, view, *numbers)
                self.shell.start(preset, f"{view.created.title}-confirm", origin, twin=run)

            question = "Train the best few again under fresh seeds"
            self.app.push_screen(Ask(question, start, f"top {TOP}, seeds {SEEDS}"))

        self._with_view(ask)

    def action_export(self) -> None:
        def ask(subject: Subject, product: str) -> None:
            point = subject.point if product in ("model", "preset") else None

            def write(typed: str) -> None:
                path = typed_path(typed)
                go = partial(self._export, subject.run, product, path, point)
                if path.is_file():
                    self.app.push_screen(Choose(f"{path} exists", [("o", "Overwrite it", go)]))
                else:
                    go()

            whose = f" of #{point.member} at step {point.step:,}" if point else ""
            offered = exports.default_path(subject.run, product, point)
            self.app.push_screen(Ask(f"Write the {product}{whose} to", write, str(offered), is_path=True))

        def offer(subject: Subject) -> None:
            view = self.read(subject.run)
            options = [
                (key, label, partial(ask, subject, product))
                for key, (product, label) in _EXPORTS.items()
                if product != "model" or view.preset.can_pause  # Any other script keeps its model to itself.
            ]
            if view.best and view.best.member in view.commands:
                options.insert(
                    0, ("c", "Command of the winner: copy it", partial(self.copy_command, view, view.best.member))
                )
            self.app.push_screen(Choose("Export", options))

        if subject := self.subject():
            self.attempt(lambda: offer(subject))

    def copy_command(self, view: RunView, member: int) -> None:
        if command := winner.command(view, member):
            self.app.copy_to_clipboard(command)
            whose = f"#{member}"
            if view.best:
                whose += ", the winner" if view.best.member == member else f", not of the winner #{view.best.member}"
            self.shell.tell(f"Copied the command of {whose}: {command}")

    @work(thread=True)
    def _export(self, run: Run, product: str, path: Path, point: Result | None) -> None:
        shell, app = self.shell, self.app
        member, step = (point.member, point.step) if point else (None, None)
        try:
            if product == "report":
                shell.tell("Writing the report, once its forests have grown")
            shell.tell(str(exports.export(run, product, path.absolute(), member=member, step=step)))
        except (Problem, OSError) as problem:
            words = str(problem)
            app.call_later(lambda: app.push_screen(Tell("That did not work", [words], "bad")))
