"""The `predict` command."""

import contextlib
import importlib
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tui_hpt.cli import output
from tui_hpt.config import loading
from tui_hpt.errors import InputError
from tui_hpt.journal import runs
from tui_hpt.journal.ending import nobody_qualifies
from tui_hpt.journal.lock import is_live
from tui_hpt.outputs import exports
from tui_hpt.prediction import rows, trained
from tui_hpt.prediction.output import chunks
from tui_hpt.text import counted, plain
from tui_hpt.views import front


def predict(
    source: str, path: Path, out: Path | None, assignments: list[str], member: int | None, step: int | None
) -> None:
    """Write the rows of the table at `path` with predictions, from a run or an exported model."""
    settings, build = loading.for_one_table(assignments, takes_model=True)
    if out and out.exists() and any(one.exists() and out.samefile(one) for one in (path, Path(source))):
        raise InputError(f"{out} is what the predictions are made from, and would be lost. Choose another name")
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        chosen = _choose(source, build, member, step, out, scratch)
        # Parsing the table leaves the interpreter free to import torch meanwhile.
        importing = stack.enter_context(ThreadPoolExecutor(1)).submit(
            importlib.import_module, "tui_hpt.prediction.model"
        )
        table = stack.enter_context(rows.open_rows(path, chosen.preprocessing, settings))
        batches, notes = rows.encode(table, chosen.preprocessing)
        columns = importing.result().predictions(chosen, batches)
        _write(chunks(table, columns, chosen.saved["classes"]), out)
    whose = f"member {chosen.saved['member']} at step {chosen.saved['step']:,}"
    done = f"Predicted {counted(table.rows, 'row')} with {whose}" + (f", in {out}" if out else "")
    output.say("\n".join(map(plain, [done, *table.notes, *notes])))


def _choose(
    source: str, build: str | None, member: int | None, step: int | None, out: Path | None, scratch: Path
) -> trained.Trained:
    if step is not None and member is None:
        raise InputError("--step goes with --member")
    file = Path(source[:4000])
    if len(file.name) < 250 and (file.is_file() or file.suffix == ".pt"):
        if not file.is_file():
            raise InputError(f"{file}: no such file")
        if member is not None:
            raise InputError("--member chooses among a run's members, and a model file holds one")
        if out:
            exports.refuse_loss(out)
        return trained.of_file(file, build)
    if build:
        raise InputError("code.model: a run predicts with its own copy of the code")
    run = runs.find(source)
    live, view = is_live(run), run.read().view
    if nobody := nobody_qualifies(view):
        raise InputError(nobody)
    if out:
        exports.refuse_loss(out, run, view)
    point = None if member is None else front.point_of(view, member, step)
    return trained.of_run(run, view, point, scratch, live=live)


def _write(pieces: Iterable[str], out: Path | None) -> None:
    if not out:
        stdout = output.stdout()
        stdout.writelines((plain(piece, multiline=True) for piece in pieces) if stdout.isatty() else pieces)
        stdout.flush()
        return
    try:
        with out.open("w", encoding="utf-8", newline="") as file:
            file.writelines(pieces)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}") from None
