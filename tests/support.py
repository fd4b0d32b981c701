"""Small presets, and ways to run them."""

import csv
import functools
import io
import json
import operator
import os
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import numpy as np
import tomlkit
import torch

from tui_hpt.backend.checkpoints import Manifest
from tui_hpt.config.loading import build
from tui_hpt.engine import storage
from tui_hpt.hosting.host import Host
from tui_hpt.journal.runs import Run
from tui_hpt.outputs import exports
from tui_hpt.views.summary import summarize

ROOT = Path(__file__).parent.parent
PROGRAM = os.environ.get("HPT_TUI_TEST_PROGRAM") or str(Path(sys.executable).with_name("hpt-tui"))

NET = {"hidden": [8], "batch_size": 32, "dropout": 0.1}
SEARCH = NET | {"lr": "loguniform(1e-4, 0.3)"}
METHOD_TABLES = {
    "pbt": {"params": SEARCH, "method": {"population": 4, "window": 2, "confidence": 0.6}},
    "search": {"params": SEARCH, "method": {"trials": 8}},
    "random": {"params": SEARCH, "method": {"population": 3}},
    "train": {
        "params": NET | {"schedule": "warmup-cosine"},
        "method": {"changes": [{"at": 7, "params": {"lr": 0.02}}]},
    },
    "halving": {"params": SEARCH | {"hidden": "choices([[4], [8]])"}, "method": {"population": 4, "rung": 8}},
    "hyperband": {"params": SEARCH, "method": {"rung": 8}},
    "lr-find": {"params": NET, "method": {"seeds": 2, "lr_start": 1e-3, "lr_end": 0.5}},
    "compare": {"params": NET | {"optimizer": "choices(['sgd', 'adam'])"}, "method": {"seeds": 2}},
}


def table(method="pbt"):
    own = METHOD_TABLES[method]
    return {
        "data": {"source": "wine"},
        "params": own["params"],
        "train": {"steps": 24, "eval_every": 4},
        "method": own["method"] | {"name": method},
    }


def small(method="pbt", *assignments):
    return build(table(method), "test", assignments)


def preset_file(method="pbt", name="small.toml"):
    Path(name).write_text(tomlkit.dumps(table(method)))
    return name


def finish(preset):
    job = Host().start(preset, "test")
    job.ended.result(timeout=1200)
    return job.run


def resume(run, *assignments, force=False):
    Host().resume(run, assignments, force=force).ended.result(timeout=1200)
    return run


def summary(run):
    return summarize(run, run.read().view, live=False)


def exported(run, product):
    out = io.StringIO()
    exports.export(run, product, None, out)
    return out.getvalue()


def history(run):
    return list(csv.DictReader(io.StringIO(exported(run, "history"))))


def trials(run):
    return list(csv.DictReader(io.StringIO(exported(run, "trials"))))


def events(run, kind):
    return [event for event in map(strict_json, exported(run, "events").splitlines()) if event["type"] == kind]


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def cli(*arguments, status=0, **options):
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    assert "tui_hpt/" not in done.stderr, done.stderr
    return done


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def newest(run):
    """The newest checkpoint's manifest."""
    return msgspec.json.decode(max(run.checkpoints.glob("[0-9]*.json")).read_bytes(), type=Manifest)


def newest_file(run):
    return max((run.folder / file for file in newest(run).files()), key=lambda path: path.stat().st_mtime_ns)


def assert_same(first, second):
    for product in ("history", "events"):
        assert exported(first, product) == exported(second, product)
    for key in ("status", "best", "step", "member_steps"):
        assert summary(first)[key] == summary(second)[key]
    # A state that was lost after its member had finished is not made again until an extension needs it.
    ours, theirs = final_states(first), final_states(second)
    assert (both := ours.keys() & theirs.keys()) or not (ours and theirs)
    assert all(contents(ours[member]) == contents(theirs[member]) for member in both)
    if summary(first)["best"]:
        assert contents(storage.load(first.best_weights)) == contents(storage.load(second.best_weights))


def final_states(run):
    """By member, for those in training whose state is in the newest checkpoint."""
    saved, found = dict(newest(run).states), {}
    for member in run.read().view.members.alive():
        if place := saved.get(member.weights.state):
            found[member.id] = functools.reduce(operator.getitem, place.keys, storage.load(run.folder / place.file))
    return found


def contents(value):
    """Nested state, with each array as its bits."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return np.asarray(value).tobytes()
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    return [contents(item) for item in value] if isinstance(value, list | tuple) else value


def assert_survives_kills(preset_table):
    script = [sys.executable, ROOT / "tests" / "runner" / "killer.py", json.dumps(preset_table)]
    done = subprocess.run(script, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
    report = json.loads(done.stdout.splitlines()[-1])
    assert report["statuses"] == ["interrupted"] * 20
    assert report["in_checkpoint"] > 0
    unbroken, broken = (Run(Path(folder)) for folder in report["folders"])
    assert summary(broken)["status"] == "finished"
    assert_same(unbroken, broken)
    assert len(list(broken.checkpoints.glob("[0-9]*.json"))) == 2
