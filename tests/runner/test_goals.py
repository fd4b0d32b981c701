"""Requirements, several objectives, and members that end by themselves."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from console_support import console
from formula_support import METHODS, TWO_OBJECTIVES, formula
from hypothesis import given
from hypothesis import strategies as st
from made_up import reported, shown
from optuna.study._multi_objective import _is_pareto_front
from support import cli, finish, history, resume, small, summary, trials
from torch import nn

from tui_hpt.config.goals import Objective, parse_requirement
from tui_hpt.errors import InputError
from tui_hpt.journal.front import Front
from tui_hpt.journal.members import Result
from tui_hpt.outputs import exports


@pytest.mark.parametrize("method", METHODS)
def test_only_a_member_that_meets_the_requirements_wins(method):
    run = finish(formula(*METHODS[method], "train.require=['cost <= 0.2']"))
    rows, best = history(run), summary(run)["best"]
    meeting = [float(row["valid_reward"]) for row in rows if float(row["valid_cost"]) <= 0.2]
    assert best["valid"]["cost"] <= 0.2 and len(meeting) < len(rows)
    assert best["valid"]["reward"] == max(meeting)
    assert torch.load(run.best_weights)["state_dict"]["step"] == best["step"]


@pytest.mark.parametrize("method", METHODS)
def test_if_no_member_meets_them_there_is_no_winner(method):
    run = finish(formula(*METHODS[method], "train.require='cost < 0'"))
    result = summary(run)
    assert (result["status"], result["best"], result["score"]) == ("finished", None, None)
    assert "No member met cost < 0, so there is no winner" in result["message"]
    nearest = min(history(run), key=lambda row: float(row["valid_cost"]))
    assert f"Nearest to the requirements: member {nearest['member']} at step 1" in shown(run)
    assert {row["feasible"] for row in trials(run)} == {"false"}
    with pytest.raises(InputError, match="No member met"):
        exports.export(run, "model", None)


def test_a_requirement_on_a_score_that_the_code_lacks_is_refused_with_the_names():
    with pytest.raises(InputError, match=r"train.require: your code gives no 'costs'. Did you mean 'cost'"):
        finish(formula(*METHODS["search"], "train.require=['costs <= 1']"))


@pytest.mark.parametrize(
    ("assignments", "words"),
    [
        (["train.require=['loss = 1']"], "train.require: should be a score, one of <"),
        (["train.require=['los < 1']"], "train.require: this data has no 'los'. Did you mean 'loss'"),
        (["train.metric=['loss', 'loss']"], "names a score twice"),
        (["train.metric=[]"], "should list from 1"),
        (["train.metric=['loss', 3]"], "should be a score's name"),
        (["train.metric=['loss', 'accuracy']", "train.direction=min"], "a direction for each of: loss, accuracy"),
        (["train.metric=['loss', 'accuracy']", "train.direction=['min', 'min']"], "would choose the worst accuracy"),
        (["train.metric=['loss', 'accuracy']", "method.name=pbt"], "pbt ranks by one score"),
        (["method.trials="], "the search has no end"),
    ],
)
def test_bad_goals_are_refused(assignments, words):
    with pytest.raises(InputError) as refusal:
        small("search", *assignments)
    assert words in str(refusal.value)


def test_a_strict_requirement_is_missed_on_its_bound_and_a_missing_score_misses_any():
    assert parse_requirement("val/top 1 ≥ 2e-1").shortfall(0.2) == 0 < parse_requirement("a>0.2").shortfall(0.2)
    assert parse_requirement("a <= -10").shortfall(-5) == 0.5
    assert parse_requirement("a <= 1").shortfall(math.nan) == math.inf


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=30))
def test_the_front_agrees_with_optuna(points):
    front = Front([Objective("a", True), Objective("b", False), Objective("c", False)])
    front.add(Result(row, None, row, 1, 1, a, 0.0, 0.0, (b, c)) for row, (a, b, c) in enumerate(points))
    on_front = _is_pareto_front(np.array(points, float) * [-1, 1, 1], assume_unique_lexsorted=False)
    expected = {point for point, is_on in zip(points, on_front, strict=True) if is_on}
    assert sorted(points[point.row] for point in front.points()) == sorted(expected)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_every_point_of_the_front_has_its_own_weights_and_a_resume_makes_lost_ones_again(workers):
    run = finish(formula(*METHODS["search"], *TWO_OBJECTIVES, f"compute.workers={workers}"))
    rows, front = history(run), summary(run)["result"]["front"]
    costs = np.array([[-float(row["valid_reward"]), float(row["valid_cost"])] for row in rows])
    on_front = [row for row, is_on in zip(rows, _is_pareto_front(costs, False), strict=True) if is_on]
    assert {(one["member"], one["step"]) for one in front} == {(int(r["member"]), int(r["step"])) for r in on_front}
    assert len(front) > 3 and summary(run)["best"]["valid"] == front[0]["valid"]
    for _ in range(2):
        assert len(list((run.folder / "front").iterdir())) == len(front)
        for point in front:
            exports.export(run, "model", Path("point.pt"), member=point["member"], step=point["step"])
            state = torch.load("point.pt")["state_dict"]
            assert (state["x"], state["step"]) == (point["params"]["x"], point["step"])
        shutil.rmtree(run.folder / "front")
        resume(run)
    assert {row["member"] for row in trials(run) if row["on_front"] == "true"} == {row["member"] for row in on_front}
    assert f"Pareto front ({len(front)})" in shown(run) and "Pareto front" in reported(run)


def test_a_net_s_size_can_be_an_objective_and_any_point_is_exported():
    sizes = "params.hidden=choices([[1], [4], [32]])", "params.lr=0.03", "train.metric=['loss', 'parameters']"
    run = finish(small("random", *sizes))
    smallest = summary(run)["result"]["front"][-1]
    plain = nn.Sequential(nn.Linear(13, 1), nn.Linear(1, 3))
    assert smallest["valid"]["parameters"] == sum(weights.numel() for weights in plain.parameters())
    cli("export", run.id, "model", "--member", smallest["member"], "--out", "small.pt")
    assert torch.load("small.pt")["params"]["hidden"] == [1]
    assert "hidden = [1]" in cli("export", run.id, "preset", "--member", smallest["member"]).stdout
    assert "is not on the Pareto front" in cli("export", run.id, "model", "--member", 7, status=2).stderr


async def test_the_console_opens_on_the_front_and_exports_the_selected_point():
    run = finish(formula(*TWO_OBJECTIVES))
    second = summary(run)["result"]["front"][1]
    async with console(run=run) as ui:
        await ui.see("Pareto front (")
        await ui.press("down")
        await ui.press("x", "m")
        await ui.enter("point.pt")
        await ui.until(Path("point.pt").exists)
    assert [torch.load("point.pt")[key] for key in ("member", "step")] == [second["member"], second["step"]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ends", [1, 4])
def test_members_end_by_themselves_at_different_lengths(method, ends):
    run = finish(formula(*METHODS[method], f"data.ends={ends}"))
    rows, result = history(run), summary(run)
    assert result["status"] == "finished" and "valid_done" not in rows[0]
    assert all(int(row["step"]) <= ends + 3 * (float(row["x"]) < 0.5) for row in rows)
    assert result["best"]["valid"]["reward"] == max(float(row["valid_reward"]) for row in rows)
    assert "ended" in {row["status"] for row in trials(run)}


def test_trials_have_a_row_for_each_member_with_its_best_scores_and_its_time():
    run = finish(small("halving"))
    rows, scored = trials(run), history(run)
    assert [row["status"] for row in rows].count("cut") == 3 and len(rows) == 4
    for row in rows:
        own = [one for one in scored if one["member"] == row["member"]]
        assert row["valid_accuracy"] == max((one["valid_accuracy"] for one in own), key=float)
        assert (row["steps"], row["lr"], row["hidden"]) == (own[-1]["step"], own[-1]["lr"], own[-1]["hidden"])
    assert 0 < sum(float(row["seconds"]) for row in rows) <= summary(run)["seconds"] + 0.01
