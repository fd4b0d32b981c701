"""A run in forms that other tools read. The history and the events hold no clock time, so equal runs export alike."""

import csv
import io
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from tui_hpt.config.loading import to_toml
from tui_hpt.config.secrets import Redaction
from tui_hpt.derivation import replay
from tui_hpt.errors import InputError
from tui_hpt.journal import log, sharing, weights
from tui_hpt.journal.ending import nobody_qualifies
from tui_hpt.journal.events import Decision
from tui_hpt.journal.lock import is_live
from tui_hpt.journal.members import Result
from tui_hpt.journal.runs import Run, runs_folder
from tui_hpt.journal.view import RunView
from tui_hpt.outputs import records
from tui_hpt.text import as_cell, plain
from tui_hpt.views import front, report
from tui_hpt.views.inherited import inherited_lead

PRODUCTS = {
    "history": ".csv",
    "trials": ".csv",
    "events": ".jsonl",
    "model": ".pt",
    "preset": ".toml",
    "tensorboard": "",
    "report": ".html",
}
"""Each with the suffix of its file."""


def default_path(run: Run, product: str, point: Result | None = None) -> Path:
    whose = f"-member-{point.member}-step-{point.step}" if point else ""
    return Path(f"{run.id}-{product}{whose}{PRODUCTS[product]}")


def export(
    run: Run,
    product: str,
    out: Path | None,
    stdout: TextIO | None = None,
    *,
    member: int | None = None,
    step: int | None = None,
) -> str | None:
    """Write a product to `out`. Without one, it goes to the current folder or, if it is plain text, to `stdout`.

    Returns a sentence on what was written where, unless that was `stdout`. No product holds the preset's credentials.
    `member` and `step` choose a point of the Pareto front in place of the winner.
    """
    live, view = is_live(run), run.read().view
    if (member, step) != (None, None) and (member is None or product not in ("model", "preset")):
        raise InputError("--member chooses whose model or preset is exported, and --step goes with it")
    point = None if member is None else front.point_of(view, member, step)
    if product in ("model", "preset") and (nobody := nobody_qualifies(view)):
        raise InputError(nobody)
    texts: dict[str, Callable[[RunView, TextIO], object]] = {
        "history": history,
        "trials": trials,
        "events": lambda view, file: events(run, file),
        "preset": lambda view, file: file.write(
            to_toml(replay.along(view, point.row) if point else replay.best_preset(view))
        ),
        "report": lambda view, file: file.write(report.page(run, view)),
    }
    if stdout and not out and product in texts and product != "report":
        texts[product](sharing.redact(view), stdout)
        return None
    path = default_path(run, product, point)
    if product == "model" and view.preset.is_script:  # It is a folder.
        path = path.with_suffix("")
    path = out / path if out and PRODUCTS[product] and out.is_dir() else out or path
    refuse_loss(path, run, view)
    try:
        if product == "model":
            written = f"Wrote {path}: the weights of {weights.export(run, view, path, point, live=live)}"
            return f"{written}\n{lead}" if (lead := inherited_lead(sharing.redact(view))) else written
        if product in texts:
            texts[product](sharing.redact(view), buffer := io.StringIO())
            path.write_text(buffer.getvalue(), "utf-8")
        else:
            tensorboard(view, path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}") from None
    return f"Wrote {path}"


def refuse_loss(path: Path, run: Run | None = None, view: RunView | None = None) -> None:
    """Nothing is written over a stored run, or over a file that this run's preset names."""
    target = path.resolve()
    folders = [runs_folder(), run.folder] if run else [runs_folder()]
    is_stored = target.exists() and any(target.is_relative_to(folder.resolve()) for folder in folders)
    if is_stored or (view and target in [Path(name).resolve() for name in view.preset.files()]):
        raise InputError(f"{path} is one of a run's own files, and would be lost. Choose another name")


def history(view: RunView, out: TextIO) -> None:
    _write_csv(records.history(view), out)


def trials(view: RunView, out: TextIO) -> None:
    _write_csv(records.trials(view), out)


def _write_csv(table: records.Records, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, table.names))
    writer.writerows(map(_cell, row) for row in table.rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if isinstance(value, str):
        return plain(as_cell(value))
    return json.dumps(value) if isinstance(value, list | dict | bool) else value


def events(run: Run, out: TextIO) -> None:
    redaction = Redaction(log.read_created(run.journal)[0].preset)
    for event in log.events(run.journal):
        if isinstance(event, Decision):
            out.write(log.encode([sharing.redact_event(event, redaction)]).decode())


def tensorboard(view: RunView, folder: Path) -> None:
    """A TensorBoard run for each member, with its scores and its numeric hyperparameters by step."""
    try:
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.record_writer import RecordWriter
    except ImportError:
        raise InputError("This export needs tensorboardX: pip install tensorboardX") from None
    table = view.history
    scores = table.names("train_") + table.names("valid_")
    for member in view.members:
        rows = table.rows([member])
        columns = {name.replace("_", "/", 1): table[name][rows] for name in scores}
        columns |= {f"params/{name}": view.values(name, rows) for name in view.preset.varied}
        (folder / f"member-{member}").mkdir(parents=True, exist_ok=True)
        writer = RecordWriter(str(folder / f"member-{member}" / "events.out.tfevents.0.hpt-tui"))
        writer.write(Event(wall_time=view.created.time, file_version="brain.Event:2").SerializeToString())
        for index, step in enumerate(table["step"][rows]):
            event = Event(wall_time=view.created.time, step=int(step))
            for tag, values in columns.items():
                if math.isfinite(values[index]):
                    event.summary.value.add(tag=tag, simple_value=values[index])
            writer.write(event.SerializeToString())
        writer.close()
