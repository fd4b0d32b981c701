"""A start for newcomers: pick a script, a table or an example, answer a question or two, and train."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding

from tui_hpt.config import library, loading
from tui_hpt.config.data import form_of
from tui_hpt.config.marked import DEFAULT_TRIALS
from tui_hpt.config.readiness import ready
from tui_hpt.console.paths import typed_path
from tui_hpt.console.screens.base import Page
from tui_hpt.console.screens.fill import Blank, Fill
from tui_hpt.console.widgets.dialogs import Ask, Choose
from tui_hpt.console.widgets.lines import Prose
from tui_hpt.console.widgets.table import TablePane
from tui_hpt.editing.draft import Draft
from tui_hpt.errors import InputError
from tui_hpt.starting import flags, nearby, script, table
from tui_hpt.views.parts import Cell, Column, Styled, Table

EXAMPLES = ("digits-search", "digits-pbt", "digits-optimizers")
_MOST_FLAGS = 80


class Way(NamedTuple):
    kind: str
    name: str
    about: str


class _Step(Page):
    TAB = "Presets"
    BINDINGS = [Binding("escape", "app.pop_screen", "back")]

    def train(self, name: str, settings: loading.Table) -> None:
        """It stays among the presets, unsaved, to be edited or run again."""
        preset = ready(loading.build(settings, "The answers"), "The answers")
        self.shell.start_draft(Draft.new(name, loading.to_toml(preset)))


class StartPage(_Step):
    def body(self) -> ComposeResult:
        yield Prose(id="findings")
        yield TablePane(classes="pane body")

    def on_mount(self) -> None:
        self.set_caption(Styled("Start", "strong"))
        self.query_one("#findings", Prose).say(
            [Styled("What do you want to tune? Choose with ↑↓ and Enter.", "accent")]
        )
        ways = [
            Way("script", str(path), "Search over its flags. It stays as it is")
            if path.suffix == ".py"
            else Way("table", str(path), "Find a net that predicts one of its columns")
            for path in nearby.files()
        ]
        ways.append(Way("path", "Another file…", "Type the path of a script or a table"))
        ways += [Way("example", name, library.find(name).headline()[1]) for name in EXAMPLES]
        columns = [
            Column("kind", lambda way: Styled(way.kind, "dim"), left=True),
            Column("name", lambda way: Styled(way.name, "strong"), left=True),
            Column("", lambda way: way.about, left=True),
        ]
        self.query_one(TablePane).set_table(Table("In this folder, and examples", columns, ways))

    def on_table_pane_opened(self, event: TablePane.Opened) -> None:
        way = event.row
        if way.kind == "path":
            ask = Ask("The script or the table", lambda typed: self._take(typed_path(typed)), is_path=True)
            self.app.push_screen(ask)
        elif way.kind == "example":
            self.attempt(lambda: self.shell.start_draft(Draft(library.find(way.name))))
        else:
            self.attempt(lambda: self._take(Path(way.name)))

    def _take(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        if path.suffix == ".py":
            self._ask_about_script(path)
        elif form_of(str(path)) == "table":
            self.app.push_screen(TablePage(path))
        else:
            raise InputError(f"{path.name} is neither a Python script nor a table. `hpt-tui tune` takes any command")

    def _ask_about_script(self, path: Path) -> None:
        source = flags.read(path)
        if not source.flags:
            raise InputError(
                f"{path.name} shows no flags of argparse, Click, Abseil or Hydra. Name them yourself, as in: "
                f"hpt-tui tune -- python {path.name} --lr~'loguniform(1e-5, 1)'"
            )
        offered = sorted(source.flags, key=lambda flag: not (script.is_usually_searched(flag) or flag.is_required))
        offered = offered[:_MOST_FLAGS]
        seen = f" It seems to print: {', '.join(source.scores[:8])}" if source.scores else ""
        blanks = [
            Blank("score", next(iter(source.scores), ""), "such as val_loss", f"The score to tune.{seen}"),
            Blank("trials", str(DEFAULT_TRIALS), help="How many settings to try. Poor ones are stopped early"),
            Blank("at once", "1", help="How many copies of the script run at a time"),
            *map(_blank_for, offered),
        ]

        def start(values: list[str]) -> None:
            self.train(path.stem, script.table_for(path, dict(zip(offered, values[3:], strict=True)), *values[:3]))

        self.app.push_screen(Fill(f"Tune {path.name}: Enter starts the search", blanks, start))


def _blank_for(flag: flags.Flag) -> Blank:
    value = script.prior_for(flag) if script.is_usually_searched(flag) else ""
    unset = "needed" if flag.is_required else "its default" if flag.default is None else f"{flag.default} (its default)"
    try:
        how = f"Type {script.SEARCH} for {script.prior_for(flag)}, another prior, or a value. {flag.help}"
    except InputError:
        how = f"Type a prior such as choices(['a', 'b']), or a value. {flag.help}"
    return Blank(flag.word, value, unset, how)


class TablePage(_Step):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._columns: list[table.Glimpse] = []

    def body(self) -> ComposeResult:
        yield Prose(id="findings", most=4)
        yield TablePane(id="columns", classes="pane body")
        yield TablePane(id="rows", classes="pane body")

    def on_mount(self) -> None:
        self.set_caption(Styled(self._path.name, "strong"))
        self.query_one("#findings", Prose).say(["Reading the first rows…"])
        self._read()

    @work(thread=True)
    def _read(self) -> None:
        try:
            self.call_later(self._show, table.preview(self._path))
        except (InputError, OSError) as problem:
            words: list[Cell] = [Styled(str(problem), "bad"), "Such settings go in a preset: press 1, then n"]
            self.call_later(lambda: self.query_one("#findings", Prose).say(words))

    def _show(self, found: list[table.Glimpse]) -> None:
        self._columns = found
        question = "Which column is to be predicted? Choose with ↑↓, and Enter starts the search."
        self.query_one("#findings", Prose).say([Styled(question, "accent")])
        about = [
            Column("column", lambda one: Styled(one.name, "strong"), left=True),
            Column("kind", lambda one: one.kind, left=True),
            Column(f"in the first {len(found[0].cells)} rows", lambda one: one.about, left=True),
        ]
        pane = self.query_one("#columns", TablePane)
        pane.set_table(Table("Columns", about, found, identity=lambda one: one.name))
        pane.point_at(found[-1].name)
        cells = [Column(one.name[:24], partial(_cell, one), left=one.kind != "number") for one in found]
        self.query_one("#rows", TablePane).set_table(Table("Rows", cells, range(len(found[0].cells)), frozen=0))

    def on_table_pane_opened(self, event: TablePane.Opened) -> None:
        if not isinstance(target := event.row, table.Glimpse):
            return

        def start(**split: str) -> None:
            self.train(self._path.name.partition(".")[0], table.table_for(self._path, target.name, split))

        if times := [one.name for one in self._columns if one.kind == "date" and one is not target]:
            options = [
                (
                    "t",
                    f"By time: test on the latest rows of {times[0]}",
                    partial(start, split="time", split_by=times[0]),
                ),
                ("r", "At random, since order does not matter", partial(start, split="random")),
            ]
            self.app.push_screen(Choose("The table has dates. How should it be split?", options))
        else:
            self.attempt(start)


def _cell(column: table.Glimpse, row: int) -> str:
    return column.cells[row][:24]
