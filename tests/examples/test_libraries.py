"""The presets in examples/scripts, against the real libraries. `make examples-check` installs those and runs this."""

import csv
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli, events, history, sets, summary, trials

from tui_hpt.journal import runs

SPY = """
import json as _json, pathlib as _pathlib, sys as _sys
with open("../starts.jsonl", "a") as _file:
    print(_json.dumps(list(_sys.modules)), file=_file)

def _record(optimizer, *_):
    workdir = next(word for word in _sys.argv if "/work/member-" in word or "/work/again-" in word)
    with _pathlib.Path(workdir, "rates.txt").open("a") as file:
        print(*{{group["lr"] for group in optimizer.param_groups}}, file=file)

if {records_rates}:
    from torch.optim.optimizer import register_optimizer_step_pre_hook as _register
    _register(_record)
"""
"""It goes before a script, and records which modules were loaded at its start, and the rate of each update."""


@pytest.fixture(autouse=True)
def our_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def run_example(name, *assignments, preset="preset.toml"):
    shutil.copytree(ROOT / "examples" / "scripts" / name, ".", dirs_exist_ok=True)
    if name != "sklearn":
        script = Path("train.py")
        script.write_text(SPY.format(records_rates=preset == "pbt.toml") + script.read_text())
    cli("run", preset, *sets(*assignments))
    run = runs.find("latest")
    assert summary(run)["status"] == "finished" and not run.read().view.errors
    assert not re.search("same files|change nothing", notes(run))
    return run


def notes(run):
    return "\n".join(summary(run)["notes"])


def starts_with(module):
    """For each launch, whether the module was loaded before the script's first line."""
    return [module in json.loads(line) for line in Path("../starts.jsonl").read_text().splitlines()]


def longest_warm_member(run, metric):
    """Its command and its scores. The first member starts cold."""
    trial = max(trials(run)[1:], key=lambda trial: int(trial["steps"]))
    return trial["command"], [float(row[f"valid_{metric}"]) for row in history(run) if row["member"] == trial["member"]]


def alone(command):
    return subprocess.run(shlex.split(command), capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "metric", "printed", "epochs", "good", "module"),
    [
        ("transformers", "eval_loss", r"'eval_loss': '?([\d.e-]+)", 4, (0, 0.5), "transformers.trainer"),
        ("argparse", "val_loss", r"Val loss: ([\d.]+)", 8, (0, 0.5), "torch._dynamo"),
        ("hydra", "val_loss", r"val_loss=([\d.]+)", 8, (0, 0.5), "hydra"),
        ("keras", "val_accuracy", r"val_accuracy: ([\d.]+)", 5, (0.8, 1), "keras"),
    ],
    ids=["transformers", "argparse", "hydra", "keras"],
)
def test_a_script_learns_starts_warm_and_scores_what_it_prints_alone(name, metric, printed, epochs, good, module):
    run = run_example(name, "method.trials=4")
    assert good[0] < summary(run)["score"] <= good[1]
    assert max(int(row["step"]) for row in history(run)) == epochs
    assert starts_with(module) == [False, True, True, True]
    command, scores = longest_warm_member(run, metric)
    assert [float(score) for score in re.findall(printed, alone(command))][: len(scores)] == scores


def test_lightning_starts_warm_and_scores_what_it_logs_alone():
    run = run_example("lightning", "method.trials=4")
    assert summary(run)["score"] < 0.5 and "read from metrics.csv" in notes(run)
    assert max(int(row["step"]) for row in history(run)) == 6
    assert starts_with("lightning") == [False, True, True, True]
    command, scores = longest_warm_member(run, "val_loss")
    alone(f"{command} --out alone")
    with next(Path("alone").rglob("metrics.csv")).open() as file:
        logged = [float(row["val_loss"]) for row in csv.DictReader(file) if row["val_loss"]]
    assert logged[: len(scores)] == scores


def test_without_a_workdir_lightnings_bar_gives_the_score_of_each_epoch():
    run = run_example("lightning", "code.command=python train.py", "method.name=random", "method.population=1")
    with next(Path("out").rglob("metrics.csv")).open() as file:
        logged = [float(row["val_loss"]) for row in csv.DictReader(file) if row["val_loss"]]
    assert len(logged) == 6 and "read from a progress bar" in notes(run)
    assert [float(row["valid_val_loss"]) for row in history(run)] == pytest.approx(logged, abs=0.001)


@pytest.mark.parametrize(("name", "rate", "updates"), [("transformers", "learning_rate", 4), ("lightning", "lr", 22)])
def test_pbt_reports_the_rates_that_the_optimizer_used(name, rate, updates):
    """`updates` are those of an epoch. A workdir is copied with its record, which so covers the member's ancestors."""
    run = run_example(name, "method.population=2", "train.steps=3", "train.eval_every=1", preset="pbt.toml")
    view, schedules = run.read().view, []
    for member in view.members.alive():
        reported = [view.params_at(row)[rate] for row in view.members.line(member.row)][::-1]
        used = (run.folder / "work" / f"member-{member.id}" / "rates.txt").read_text().splitlines()
        assert [float(one) for one in used] == [one for one in reported for _ in range(updates)]
        schedules.append(reported)
    assert events(run, "replace") and any(len(set(schedule)) > 1 for schedule in schedules)
    assert starts_with(name) == [False] + [True] * 5


def test_a_function_scores_what_it_returns_alone():
    best = summary(run_example("sklearn", "method.trials=5"))["best"]
    assert best["valid"] == runpy.run_path("train.py")["score"](best["params"])
    assert best["valid"]["accuracy"] > 0.95
