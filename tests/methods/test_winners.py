"""Who wins, and that no method quietly does nothing."""

import math
from pathlib import Path

import pytest
import torch
from support import cli, events, finish, history, sets, small, summary

from tui_hpt.errors import InputError
from tui_hpt.outputs import exports

TIED = "params.lr=loguniform(0.01, 0.1)", "train.steps=120"


def standing(row):
    return -float(row["valid_accuracy"]), float(row["valid_loss"])


@pytest.mark.parametrize("method", ["pbt", "random"])
def test_the_lowest_loss_wins_among_equal_accuracies(method):
    run = finish(small(method, *TIED))
    rows, best = history(run), summary(run)["best"]
    top = min(rows, key=standing)
    assert [row["valid_accuracy"] for row in rows].count(top["valid_accuracy"]) > 5
    assert (best["member"], best["step"]) == (int(top["member"]), int(top["step"]))


def test_halving_keeps_the_lower_losses_among_equal_accuracies():
    run = finish(small("halving", *TIED, "method.population=16", "method.rung=24"))
    for rung in summary(run)["result"]["rungs"]:
        rows = sorted((row for row in history(run) if int(row["step"]) == rung["step"]), key=standing)
        assert rung["kept"] == [int(row["member"]) for row in rows[: len(rows) // 2]]


@pytest.mark.parametrize("seed", range(5))
def test_a_comparison_exports_a_model_of_the_cell_that_its_verdict_names(seed):
    grid = "params.optimizer=adam", "params.lr=choices([0.003, 0.01, 0.03, 0.1])", "method.seeds=3"
    run = finish(small("compare", *grid, f"seed={seed}", "train.steps=60"))
    result = summary(run)["result"]
    exports.export(run, "model", Path("model.pt"))
    model = torch.load("model.pt")
    assert (model["params"], model["step"]) == (result["cells"][result["best"]]["params"], 60)


def test_a_batch_size_that_is_a_choice_of_one_sets_the_length_of_an_epoch():
    run = finish(small("compare", "params.batch_size=choices([8])", "train.epochs=2"))
    assert summary(run)["step"] == 2 * math.ceil(106 / 8)


@pytest.mark.parametrize(
    "length", ["train.steps=40", "train.steps=200", "train.steps=600", "train.steps=1000", "train.epochs=1"]
)
def test_default_pbt_replaces_a_hopeless_member_on_any_budget(length):
    defaults = "method.window=", "method.confidence=", "train.eval_every="
    pair = "method.population=2", "method.start=[{lr = 1e-4}, {lr = 0.3}]", "params.optimizer=sgd"
    run = finish(small("pbt", *defaults, *pair, length, "train.metric=loss", "params.batch_size=8"))
    assert (0, 1) in [(event["member"], event["donor"]) for event in events(run, "replace")]


@pytest.mark.parametrize(
    ("preset", "assignments", "cause"),
    [
        ("mnist-pbt", ["method.window=10", "train.steps=1000"], "method.window: is 10, but the run has 10"),
        ("digits-pbt", ["train.eval_every=100", "train.epochs=1"], "train.eval_every: members are scored only"),
        ("iris-halving", ["train.epochs=50"], "method.rung: the first rung is longer"),
    ],
)
def test_check_refuses_a_budget_in_which_the_method_cannot_act(preset, assignments, cause):
    assert cause in cli("check", preset, *sets(*assignments), status=2).stderr


def test_the_same_is_refused_once_the_rows_are_known():
    with pytest.raises(InputError, match=r"method\.window"):
        finish(small("pbt", "data.valid=0.3", "train.epochs=2", "method.window=5"))
