"""Training the best few again under fresh seeds."""

import json
import statistics
from pathlib import Path

import pytest
import torch
from console_support import console
from formula_support import METHODS, formula
from support import cli, events, finish, history, small, summary

from tui_hpt.derivation.confirmation import confirmation
from tui_hpt.errors import InputError
from tui_hpt.hosting.host import Host
from tui_hpt.journal import runs
from tui_hpt.views.summary import findings


def confirm(run, top=3, seeds=5):
    preset, origin = confirmation(run, run.read().view, top, seeds)
    job = Host().start(preset, "confirm", origin=origin, twin=run)
    job.ended.result(300)
    return job.run


@pytest.mark.slow
def test_a_lucky_winner_is_found_out():
    run = finish(formula("data.luck=0.5", "train.steps=2", "method.population=12"))
    last = sorted((row for row in history(run) if row["step"] == "2"), key=lambda row: -float(row["valid_reward"]))
    result = json.loads(cli("confirm", run.id, "--top", 4, "--seeds", 40, "--json").stdout)["result"]
    assert [cell["label"] for cell in result["cells"]] == [f"#{row['member']}" for row in last[:4]]
    for cell, row in zip(result["cells"], last, strict=False):
        assert cell["claimed"] == float(row["valid_reward"]) and cell["claimed"] not in cell["values"]
        assert cell["flattered"] == pytest.approx(cell["claimed"] - statistics.mean(cell["values"]))
        assert cell["mean"] == pytest.approx(float(row["x"]) - 0.5, abs=3 * cell["standard_error"])
    truly_best = max(range(4), key=lambda index: float(last[index]["x"]))
    assert result["best"] == truly_best != 0 and result["cells"][0]["flattered"] > 0.3
    assert "was flattered by" in cli("show", "latest").stdout


def test_pbt_s_schedule_is_trained_again():
    run = finish(formula(*METHODS["pbt"], "params.x=0.5", "params.rate=uniform(0, 0.1)"))
    assert len({one["params"]["rate"] for one in summary(run)["result"]["schedule"]}) > 1
    again = confirm(run, seeds=2)
    [cell] = summary(again)["result"]["cells"]
    assert cell["values"] == pytest.approx([summary(run)["score"]] * 2)
    assert "the winner's schedule" in summary(again)["notes"][0]


@pytest.mark.parametrize("method", ["search", "halving", "train", "compare"])
def test_the_seeds_are_fresh_and_each_training_counts_with_its_best_score(method):
    run = finish(small(method))
    again = confirm(run, top=2, seeds=3)
    for key in ("seed", "data_seed"):
        assert not {one[key] for one in events(run, "add")} & {one[key] for one in events(again, "add")}
    result = summary(again)
    assert result["result"]["cells"][0]["claimed"] == summary(run)["score"]
    scores = [float(row["valid_accuracy"]) for row in history(again) if row["member"] == "0"]
    assert result["result"]["cells"][0]["values"][0] == (scores[-1] if method == "compare" else max(scores))
    assert torch.load(again.best_weights)["step"] == result["best"]["step"] and result["best"]["test"]
    assert any("The earlier winner" in line for line in findings(again.read().view))


def test_it_trains_the_code_that_the_run_had():
    run = finish(formula())
    Path("formula.py").write_text("raise SystemExit")
    result = summary(confirm(run, seeds=2))
    assert result["score"] == summary(run)["score"]
    assert any("own copy of the code" in note for note in result["notes"])


def test_other_data_is_refused():
    Path("rows.csv").write_text("a,y\n" + "".join(f"{row * 7 % 13},{'uv'[row % 2]}\n" for row in range(40)))
    run = finish(small("random", "data.source=rows.csv", "data.target=y"))
    Path("rows.csv").write_text(Path("rows.csv").read_text() + "3,u\n")
    with pytest.raises(InputError, match=r"cannot be confirmed now: .*rows.csv"):
        confirm(run)
    assert runs.all_runs() == [run]


def test_a_range_test_is_refused():
    assert "no winner to confirm" in cli("confirm", finish(small("lr-find")).id, status=2).stderr


async def test_the_console_has_a_key_for_it():
    async with console(run=finish(small("random"))) as ui:
        await ui.see("f confirms the winner")
        await ui.press("f")
        await ui.enter("top 2, seeds 3")
        await ui.see("finished")
        await ui.see("The earlier winner")
        assert len(ui.page.view.members) == 6
