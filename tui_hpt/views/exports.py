"""A run's history and events in forms that other tools read. Neither holds a clock time."""

import csv
import io
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from tui_hpt.errors import InputError
from tui_hpt.journal import log
from tui_hpt.journal.events import Decision
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.text import plain


def export(run: Run, product: str, out: Path | None, stdout: TextIO | None = None) -> Path | None:
    """Write a product to `out`. Without one, text goes to `stdout` if given, and all else to the current folder."""
    view = run.read().view
    writers: dict[str, tuple[str, Callable[[TextIO], object]]] = {
        "history": (".csv", lambda file: history(view, file)),
        "events": (".jsonl", lambda file: events(run, file)),
    }
    suffix, write = writers.get(product, ("", None))
    if write and stdout and not out:
        write(stdout)
        return None
    path = Path(f"{run.id}-{product}{suffix}")
    path = out / path if out and write and out.is_dir() else out or path
    try:
        if write:
            buffer = io.StringIO()
            write(buffer)
            path.write_text(buffer.getvalue(), "utf-8")
        else:
            tensorboard(view, path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}") from None
    return path


def history(view: RunView, out: TextIO) -> None:
    table = view.history
    order = np.lexsort((table["member"], table["at"]))
    counts = {"step": "step", "member": "member"} | ({"epoch": "at"} if view.preset.counts_epochs else {})
    scores = list(dict.fromkeys(["train_loss", *table.names("train_"), *table.names("valid_")]))
    varied = view.preset.varied
    settings = [[_cell(params.get(name)) for name in varied] for params in view.configs]
    taken = {*counts, *scores}
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, [*counts, *scores, *(f"params.{name}" if name in taken else name for name in varied)]))
    columns: list[list[Any]] = [table[name][order].astype(int).tolist() for name in counts.values()]
    columns += [["" if math.isnan(value) else value for value in table[name][order].tolist()] for name in scores]
    configs = table["config"][order].astype(int).tolist()
    writer.writerows([*row, *settings[config]] for config, *row in zip(configs, *columns, strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # A spreadsheet would run text that starts like a formula.
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + plain(value)
    return json.dumps(value) if isinstance(value, list | dict | bool) else value


def events(run: Run, out: TextIO) -> None:
    out.writelines(log.encode([event]).decode() for event in log.events(run.journal) if isinstance(event, Decision))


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
