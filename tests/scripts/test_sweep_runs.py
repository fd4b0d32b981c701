"""Whole runs of sweep files."""

import os
import sys
from pathlib import Path

import pytest
from console_support import console
from support import cli, finish, resume, summary

from tui_hpt.config import loading, readiness
from tui_hpt.errors import Problem
from tui_hpt.journal import runs

SCRIPT = """
import sys, wandb
with wandb.init(config={"x": -1, "net": {"kept": 1}, "steps": 6}) as run:
    open("seen.txt", "a").write(repr((sys.argv[1:], run.config.as_dict())) + "\\n")
    for step in range(1, run.config.steps + 1):
        loss = run.config.x + 1 / 3 / min(step, 5)
        print(f"val loss {loss:.1f}")
        wandb.log({"batch": step})
        wandb.log({"val": {"loss": loss}, "rate": 10.0**-step})
"""
GRID = "method: grid\nparameters: {x: {min: 1, max: 8}}\n"


@pytest.fixture(autouse=True)
def script(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    Path("train.py").write_text(SCRIPT)


def sweep(text, *assignments, metric="{name: val.loss}"):
    Path("sweep.yaml").write_text(f"program: train.py\nmetric: {metric}\n{text}")
    return readiness.ready(loading.load(Path("sweep.yaml"), assignments), "sweep.yaml")


def lengths(run):
    """In the order in which the members started."""
    return [(member.params["x"], member.last.step) for member in run.read().view.members.values()]


def test_a_grid_runs_whole_with_the_scores_that_were_logged():
    sweep("method: grid\nparameters: {x: {values: [1, 2, 3]}, net: {parameters: {depth: {values: ['1', {a: 2}]}}}}")
    assert "6 trials" in cli("check", "sweep.yaml").stdout and not Path("seen.txt").exists()
    assert "Scores are read from wandb.log" in cli("run", "sweep.yaml").stdout
    assert summary(run := runs.find("latest"))["best"]["valid"]["val.loss"] == 1 + 1 / 3 / 5
    assert sorted(lengths(run)) == [(x, 6) for x in (1, 1, 2, 2, 3, 3)]
    expected = [
        ([f"--x={x}", f"--net={ {'depth': depth} }"], {"x": x, "net": {"depth": depth, "kept": 1}, "steps": 6})
        for x in (1, 2, 3)
        for depth in ("1", {"a": 2})
    ]
    assert sorted(Path("seen.txt").read_text().splitlines()) == sorted(map(repr, expected))


def test_hyperband_stops_members_at_its_bands_and_nowhere_else():
    found = lengths(finish(sweep(GRID + "early_terminate: {type: hyperband, min_iter: 2, eta: 2}")))
    bands = {2: [], 4: []}
    for x, length in found:
        expected = 6
        for band, earlier in bands.items():
            earlier.append(x)
            if x > sorted(earlier)[len(earlier) // 2]:
                expected = band
                break
        assert length == expected
    assert len(found) == 8 and {length for _, length in found} > {6}


def test_bayes_learns_and_stops_nobody():
    values = "{x: {distribution: q_log_uniform_values, min: 1, max: 10000, q: 8}, y: {distribution: beta, a: 2}}"
    run = finish(sweep(f"method: bayes\nrun_cap: 15\nparameters: {values}", "train.max_time=1h"))
    found = lengths(run)
    assert [length for _, length in found] == [6] * 15
    assert max(x for x, _ in found[10:]) < sorted(x for x, _ in found[:10])[5]


def test_a_target_ends_the_sweep_for_good():
    run = finish(sweep(GRID, metric="{name: val.loss, target: 1.5}"))
    found = lengths(run)
    assert found[-1] == (1, 6) and len(found) < 8
    assert lengths(resume(run, "method.trials=9")) == found


def test_a_metric_that_is_only_printed_is_not_taken():
    Path("train.py").write_text("print('val loss 0.5')")
    with pytest.raises(Problem, match=r"It passed no number to wandb\.log"):
        finish(sweep(GRID))
    run = finish(sweep(GRID, "code.pattern=loss (.*)", "method.trials=1"))
    assert summary(run)["best"]["valid"] == {"val.loss": 0.5}


async def test_the_console_runs_a_sweep_file_and_edits_it_as_a_new_preset():
    preset, text = sweep(GRID + "run_cap: 2"), Path("sweep.yaml").read_text()
    async with console("sweep.yaml") as ui:
        await ui.press("e")
        await ui.see("2 trials")
        await ui.press("s", "escape", "down")
        assert loading.load(Path("sweep.toml")).stored() == preset.stored()
        assert Path("sweep.yaml").read_text() == text
    async with console("sweep.yaml") as ui:
        await ui.press("r")
        await ui.see("finished")
        assert len(lengths(ui.page.run)) == 2
