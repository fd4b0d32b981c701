"""The commands and their arguments."""

import enum
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from tui_hpt.cli import output
from tui_hpt.errors import InputError, suggest

app = typer.Typer(
    help="Tune neural networks from a terminal. With no command, or with a preset alone, it opens the console.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _preset_names() -> list[str]:
    from tui_hpt.config import library

    return _words([entry.name for entry in library.entries()] + [entry.path.name for entry in library.nearby()])


def _run_names() -> list[str]:
    from tui_hpt.journal import runs

    return _words(["latest", *(name or "" for run, created in runs.newest_first() for name in (created.name, run.id))])


def _words(names: list[str]) -> list[str]:
    """A name may hold anything, and a shell takes what it is offered as it comes."""
    return [name for name in names if re.fullmatch(r"[\w.-]+", name)]


PresetName = Annotated[
    str, typer.Argument(metavar="PRESET", help="A preset's name or path.", autocompletion=_preset_names)
]
RunName = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="An id, a unique prefix, a name, 'latest' or a folder.", autocompletion=_run_names
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as train.steps=2000. KEY= removes one."),
]
TableSettings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Say how to read the table, as in data.decimal=, or data.sheet=B."),
]
FrontMember = Annotated[int | None, typer.Option(help="A member on the Pareto front, in place of the winner.")]
FrontStep = Annotated[int | None, typer.Option(help="Which of its points, if it has several.")]
Name = Annotated[str | None, typer.Option(help="Name the run, or continue the run of this name.")]
Minimize = Annotated[bool, typer.Option("--minimize", help="Lower is better.")]
Maximize = Annotated[bool, typer.Option("--maximize", help="Higher is better.")]
Detach = Annotated[bool, typer.Option("--detach", help="Run in the background, and print the id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def with_command(arguments: list[str]) -> list[str]:
    """`hpt-tui` and `hpt-tui PRESET` mean `hpt-tui console …`."""
    names = [command.name or command.callback.__name__ for command in app.registered_commands if command.callback]
    if "_HPT_TUI_COMPLETE" in os.environ or (arguments and (arguments[0] in names or arguments[0].startswith("-"))):
        return arguments
    if arguments:
        from tui_hpt.config import library

        try:
            library.find(arguments[0])
        except InputError:
            if "/" in arguments[0] or arguments[0].endswith(".toml"):
                raise
            hint = suggest(arguments[0], names + [entry.name for entry in library.entries()])
            raise InputError(f"'{arguments[0]}' is neither a command nor a preset. {hint}") from None
    return ["console", *arguments]


def _maximizes(minimize: bool, maximize: bool) -> bool | None:
    if minimize and maximize:
        raise InputError("Give either --minimize or --maximize")
    return maximize if minimize or maximize else None


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        output.write(f"hpt-tui {version('hpt-tui')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command(context_settings={"allow_interspersed_args": False})
def tune(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: python train.py --lr~'loguniform(1e-5, 1)'")
    ],
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="The score that the script prints.")] = None,
    minimize: Minimize = False,
    maximize: Maximize = False,
    trials: Annotated[int | None, typer.Option(min=1, help="How many members: 50, unless --time is given.")] = None,
    time: Annotated[str | None, typer.Option(metavar="2h", help="How long the search may take.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="How many members run at once: by default 1.")] = None,
    assignments: Assignments = None,
    name: Name = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Tune a script as it is. NAME~PRIOR marks what to search."""
    from tui_hpt.api.searching import Search
    from tui_hpt.cli import tuning

    direction = {True: "max", False: "min", None: None}[_maximizes(minimize, maximize)]
    search = Search(metric, direction, trials, time, workers, assignments or [])
    raise typer.Exit(tuning.tune(command, search, name, detach=detach, as_json=as_json))


@app.command()
def console(preset: Annotated[str | None, typer.Argument(metavar="[PRESET]")] = None) -> None:
    """Open the console, with a preset selected."""
    from tui_hpt.cli.session import open_console
    from tui_hpt.config import library

    raise typer.Exit(open_console(preset=library.find(preset or library.DEFAULT)))


@app.command()
def attach(run: RunName) -> None:
    """Open the console on a live or finished run."""
    from tui_hpt.cli.session import open_console
    from tui_hpt.journal import runs

    raise typer.Exit(open_console(run=runs.find(run)))


@app.command()
def presets(name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None) -> None:
    """List the presets, or print one."""
    from tui_hpt.config import library, loading
    from tui_hpt.views.presets import presets_table

    if name is None:
        output.write_table(presets_table(), titled=False)
    else:
        output.write(loading.read_text(library.find(name).path).rstrip("\n"))


@app.command()
def check(preset: PresetName, assignments: Assignments = None) -> None:
    """Validate a preset, without importing any of your code."""
    from tui_hpt.config import library, loading, readiness, sizing

    entry = library.find(preset)
    loaded = readiness.ready(loading.load(entry.path, assignments or ()), str(entry.path))
    if loaded.trains_on_a_table:
        from tui_hpt.starting import table

        if faults := table.faults(loaded.data):
            raise loading.PresetError(str(entry.path), faults.items())
    output.write(f"{entry.path}: a valid {loaded.method.name} preset\n{sizing.describe(loaded)}")


@app.command()
def run(
    preset: PresetName,
    assignments: Assignments = None,
    name: Name = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Run a preset."""
    from tui_hpt.cli import follow
    from tui_hpt.config import library, loading

    entry = library.find(preset)
    loaded = loading.load(entry.path, assignments or ())
    job = follow.starter(detach=detach).start(loaded, str(entry.path), entry.name, name)
    raise typer.Exit(follow.follow(job, detach=detach, as_json=as_json))


@app.command()
def resume(
    run: RunName,
    assignments: Assignments = None,
    detach: Detach = False,
    as_json: AsJson = False,
    force: Annotated[bool, typer.Option("--force", help="Take the code and the data as they are now.")] = False,
) -> None:
    """Continue a run from its last checkpoint, or extend a finished one."""
    from tui_hpt.cli import follow
    from tui_hpt.journal import runs

    job = follow.starter(detach=detach).resume(runs.find(run), assignments or [], force=force)
    raise typer.Exit(follow.follow(job, detach=detach, as_json=as_json))


@app.command()
def branch(run: RunName, assignments: Assignments = None, detach: Detach = False, as_json: AsJson = False) -> None:
    """Start a run from another's preset, with other priors. It inherits the trials that lie inside them."""
    from tui_hpt.cli import follow
    from tui_hpt.journal import runs

    job = follow.starter(detach=detach).branch(runs.find(run), assignments or [])
    raise typer.Exit(follow.follow(job, detach=detach, as_json=as_json))


@app.command()
def confirm(
    run: RunName,
    top: Annotated[int, typer.Option(min=1, max=100, help="How many of the best members.")] = 3,
    seeds: Annotated[int, typer.Option(min=2, max=1000, help="Trainings of each.")] = 5,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Train the best few, or PBT's schedule, again under fresh seeds, and say which is really best."""
    from tui_hpt.cli import follow
    from tui_hpt.journal import runs

    job = follow.starter(detach=detach).confirm(runs.find(run), top, seeds)
    raise typer.Exit(follow.follow(job, detach=detach, as_json=as_json))


@app.command()
def predict(
    source: Annotated[
        str, typer.Argument(metavar="RUN|MODEL", help="A run, or an exported model.", autocompletion=_run_names)
    ],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The rows, in any form that training reads.")],
    out: Annotated[Path | None, typer.Option(help="Where to write the CSV. By default, standard output.")] = None,
    assignments: TableSettings = None,
    member: FrontMember = None,
    step: FrontStep = None,
) -> None:
    """Add the winner's predictions to the rows of a table."""
    from tui_hpt.cli import predicting

    predicting.predict(source, table, out, assignments or [], member, step)


@app.command()
def importance(
    source: Annotated[str, typer.Argument(metavar="RUN|FILE", help="A run, or another tool's history as a table.")],
    metric: Annotated[str | None, typer.Option(metavar="COLUMN", help="The objective.")] = None,
    minimize: Minimize = False,
    maximize: Maximize = False,
    prior: Annotated[
        list[str] | None, typer.Option(metavar="NAME=PRIOR", help="Trials outside it are left out.")
    ] = None,
    param: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="It is a hyperparameter.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="It is none.")] = None,
    settings: TableSettings = None,
    n_points: Annotated[int, typer.Option(min=2, max=200, help="Steps in the sweep across a prior.")] = 20,
    n_runs: Annotated[int, typer.Option(min=1, max=1000, help="Forests behind the error bars.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the forests.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Say which hyperparameters mattered."""
    from tui_hpt.analysis.histories import Said
    from tui_hpt.analysis.importance import Importance
    from tui_hpt.cli import analysis

    said = Said(metric, param or [], ignore or [])
    study = analysis.study(source, said, _maximizes(minimize, maximize), prior or [], settings or [])
    analysis.report(Importance(study, n_points, n_runs, seed), as_json=as_json)


@app.command()
def stop(
    run: RunName,
    force: Annotated[
        bool, typer.Option("--force", help="Kill its workers. A resume trains again what they held.")
    ] = False,
) -> None:
    """Stop a live run at a checkpoint, and wait until it has."""
    import time

    from tui_hpt.journal import commands, runs
    from tui_hpt.journal.lock import is_live
    from tui_hpt.outputs.listing import listed

    found = runs.find(run)
    if is_live(found):
        commands.send(found, "force-stop" if force else "stop")
        deadline = time.monotonic() + (5 if force else 60)
        while is_live(found) and time.monotonic() < deadline:
            time.sleep(0.05)
    status = listed(found)["status"]
    advice = {"running": ". It will stop when its current step ends, or at once with --force", "finished": ""}
    output.say(f"Run {found.id} is {status}" + advice.get(status, f". Go on with: hpt-tui resume {found.reference}"))


@app.command("runs")
def list_runs(as_json: AsJson = False) -> None:
    """List the runs, newest first."""
    import time

    from tui_hpt.outputs import listing
    from tui_hpt.views import runs

    found = listing.list_runs()
    if as_json:
        output.write_json(found)
    else:
        output.write_table(runs.table(found, time.time()), titled=False)


@app.command()
def show(run: RunName, as_json: AsJson = False) -> None:
    """Print a run's state and result."""
    from tui_hpt.journal import runs

    output.write_run(runs.find(run), as_json=as_json)


@app.command()
def logs(
    run: RunName,
    member: Annotated[int | None, typer.Argument(metavar="[MEMBER]", min=0, help="By default, all of them.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing until the run ends.")] = False,
) -> None:
    """Print what your code has printed, with its errors in full."""
    from tui_hpt.cli.logs import print_logs
    from tui_hpt.journal import runs

    print_logs(runs.find(run), member, follow=follow)


class Product(enum.StrEnum):
    history = "history"
    trials = "trials"
    events = "events"
    model = "model"
    preset = "preset"
    tensorboard = "tensorboard"
    report = "report"


@app.command()
def export(
    run: RunName,
    product: Annotated[Product, typer.Argument(metavar="WHAT", help=", ".join(Product))],
    out: Annotated[Path | None, typer.Option(help="Where to write it.")] = None,
    member: FrontMember = None,
    step: FrontStep = None,
) -> None:
    """Write out something of a run."""
    from tui_hpt.journal import runs
    from tui_hpt.outputs import exports

    if written := exports.export(runs.find(run), product, out, output.stdout(), member=member, step=step):
        output.say(written)
