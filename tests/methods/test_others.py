import json

import numpy as np
import pandas
import pytest
from scipy import stats
from support import events, exported, finish, history, resume, small, summary

from tui_hpt.analysis import range_test
from tui_hpt.analysis.comparison import Cell, judge
from tui_hpt.config import library, loading
from tui_hpt.config.methods import METHODS
from tui_hpt.derivation.range_test import onward
from tui_hpt.derivation.replay import best_preset
from tui_hpt.views.summary import findings


def shipped(name, *assignments):
    return loading.load(library.find(name).path, assignments)


def test_iris_halving_trains_8_4_and_2_members_and_prints_the_winners_hidden():
    run = finish(shipped("iris-halving"))
    result = summary(run)
    rungs = result["result"]["rungs"]
    assert [(rung["step"], len(rung["members"])) for rung in rungs] == [(100, 8), (200, 4), (300, 2)]
    assert result["member_steps"] == 1400
    assert f"hidden {result['best']['params']['hidden']}" in findings(run.read().view)[0]
    for rung in rungs:
        losses = {
            int(row["member"]): float(row["valid_loss"]) for row in history(run) if int(row["step"]) == rung["step"]
        }
        assert rung["kept"] == sorted(losses, key=losses.get)[: len(losses) // 2]


def test_the_finalist_wins_even_if_an_early_loser_scored_better():
    # These nets overfit, so that their validation loss rises from the first rung to the second.
    net = "data.source=diabetes", "params.hidden=[64]", "params.dropout=0", "params.lr=uniform(0.01, 0.02)"
    run = finish(
        small("halving", *net, "train.metric=loss", "method.rung=600", "train.steps=1200", "train.eval_every=600")
    )
    best, rows = summary(run)["best"], history(run)
    assert best["step"] == 1200
    losers = {event["member"] for event in events(run, "drop") if event["step"] == 600}
    assert min(float(row["valid_loss"]) for row in rows if int(row["member"]) in losers) < best["valid"]["loss"]


def test_growing_rungs_and_a_diverged_member_never_survives():
    space = "params.optimizer=sgd", "params.lr=loguniform(1e-3, 1e31)", "method.population=9"
    start = "method.start=[{lr = 1e30}, {lr = 0.1}, {lr = 0.01}, {lr = 0.02}]"
    run = finish(small("halving", *space, start, "method.eta=3", "method.grow=true"))
    rungs = summary(run)["result"]["rungs"]
    assert [(rung["step"], len(rung["kept"])) for rung in rungs] == [(8, 3), (24, 1)]
    assert 0 not in rungs[0]["kept"]


def test_hyperband_has_the_brackets_of_the_papers_formula():
    preset = small("hyperband", "train.steps=243", "method.rung=1")
    assert [members for members, _ in preset.method.brackets(243, 1, preset.space)] == [243, 98, 41, 18, 9, 6]
    result = summary(finish(small("hyperband", "train.steps=27", "method.rung=1")))
    brackets = [
        [(len(rung["members"]), rung["step"]) for rung in result["result"]["rungs"] if rung["bracket"] == bracket]
        for bracket in range(4)
    ]
    assert brackets == [[(27, 1), (9, 3), (3, 9), (1, 27)], [(12, 3), (4, 9), (1, 27)], [(6, 9), (2, 27)], [(4, 27)]]
    assert result["best"]["step"] == 27


def test_train_stops_early_and_tests_its_best_weights():
    options = (
        "data.source=diabetes",
        "params.schedule=constant",
        "method.changes=[]",
        "params.lr=0.02",
        "train.metric=loss",
    )
    long = summary(finish(small("train", *options, "train.steps=5000", "train.patience=40")))
    assert long["step"] == long["best"]["step"] + 44
    exact = summary(finish(small("train", *options, f"train.steps={long['best']['step']}")))
    assert exact["best"] == long["best"]


def test_eval_train_scores_the_whole_training_split():
    rows = history(finish(small("train", "train.eval_train=true")))
    assert all(
        float(row["train_accuracy"]) * 106 == pytest.approx(round(float(row["train_accuracy"]) * 106)) for row in rows
    )
    assert [row["lr"] for row in rows[:3]] == ["", "", "0.02"]


def test_smoothing_is_free_of_the_bias_of_starting_from_zero():
    values = np.random.default_rng(0).normal(5, 1, 200)
    np.testing.assert_allclose(range_test.smooth(values, 0.98), pandas.Series(values).ewm(alpha=0.02).mean())


RATES = np.geomspace(1e-4, 10, 400)
VALLEY = 2 - 1.5 / (1 + 1e-2 / RATES) + np.maximum(0, np.log(RATES)) * 3


@pytest.mark.parametrize("shift", [0, -10], ids=["positive", "negative"])
def test_the_marks_of_a_known_curve(shift):
    marks = range_test.read(RATES, VALLEY[None] + shift, 0).marks
    assert marks["lr_min_loss"] == pytest.approx(1, rel=0.05)
    assert marks["steepest"] == pytest.approx(1e-2, rel=0.05)
    assert (marks["suggested"], marks["tenth"]) == (marks["lr_min_loss"] / 2, marks["lr_min_loss"] / 10)


def test_the_divergence_rule_holds_for_a_negative_loss():
    assert not range_test.has_diverged(-1.9, best=-2, first=-1)
    assert not range_test.has_diverged(0.01, best=0, first=1)
    assert range_test.has_diverged(9, best=-2, first=-1)


def test_the_curve_ends_where_the_loss_turns_nan_and_the_suggestion_lies_before():
    reading = range_test.read(RATES, np.where(RATES < 0.1, VALLEY, np.nan)[None], 0.9)
    assert reading.marks["suggested"] < reading.rates[-1] < 0.1


@pytest.mark.parametrize(("part", "problem"), [(slice(0, 250), "never turned up"), (slice(330, None), "never fell")])
def test_a_curve_with_no_valley_gets_no_suggestion(part, problem):
    reading = range_test.read(RATES[part], VALLEY[None, part], 0.9)
    assert problem in reading.problem
    assert not reading.marks


def test_a_range_test_leads_on_to_presets_and_leaves_later_runs_unchanged():
    before = exported(finish(small("train")), "history")
    run = finish(shipped("digits-lr-find", "method.factor=1.05"))
    result, view = summary(run)["result"], run.read().view
    rates = [float(row["lr"]) for row in history(run) if row["member"] == "0"]
    np.testing.assert_allclose(rates, 1e-4 * 1.05 ** np.arange(len(rates)))
    assert onward(view, "train").params["lr"] == pytest.approx(result["suggested"], rel=0.05)
    assert onward(view, "pbt").space.priors["lr"].contains(result["suggested"])
    assert exported(finish(small("train")), "history") == before


@pytest.mark.slow
def test_mnist_lr_find_puts_the_minimum_where_it_was_measured(outside_data):
    result = summary(finish(shipped("mnist-lr-find", f"data.path={outside_data / 'mnist'}")))["result"]
    assert 0.25 < result["lr_min_loss"] < 0.9


def test_compare_reports_each_seeds_last_score_and_counts_divergence():
    variants = "method.variants=[{label='wild', params={optimizer='sgd', lr='choices([0.1, 1e30])'}}, {label='both'}]"
    run = finish(small("compare", variants, "train.metric=loss"))
    cells = summary(run)["result"]["cells"]
    assert [(cell["label"], cell["diverged"]) for cell in cells] == [("wild", 0), ("wild", 2), ("both", 0), ("both", 0)]
    last = [float(row["valid_loss"]) for row in history(run) if row["step"] == "24"]
    assert [value for cell in cells for value in cell["values"]] == [*last[:2], None, None, *last[2:]]
    assert cells[0]["params"]["hidden"] == [8]
    assert summary(run)["score"] == pytest.approx(min(np.reshape(last, (-1, 2)).mean(1)))
    assert all(cell["epoch_seconds"] > 0 for cell in cells)
    assert "2 of 8 trainings diverged" in findings(run.read().view)[-2]


def test_repeats_share_neither_weights_nor_order_but_cells_do():
    seeds = [(event["seed"], event["data_seed"]) for event in events(finish(small("compare")), "add")]
    assert seeds[:2] == seeds[2:]
    assert len({*seeds[0], *seeds[1]}) == 4


@pytest.mark.parametrize("method", ["compare", "random", "halving", "pbt"])
def test_waves_give_the_same_results(method):
    whole, waves = (history(finish(small(method, *options))) for options in ((), ["compute.resident=1"]))
    pandas.testing.assert_frame_equal(
        *(pandas.DataFrame(rows).filter(regex="_|step|member").astype(float) for rows in (whole, waves)), rtol=1e-5
    )


def test_compare_on_the_test_split_says_so():
    result = summary(finish(small("compare", "method.score_on=test")))
    assert result["result"]["split"] == "test"
    assert "training uses all 142" in " ".join(result["notes"])


def test_the_verdict_corrects_for_the_number_of_comparisons():
    best, near, far = [1.0, 1.1, 0.9], [1.4, 1.5, 1.3], [3.0, 3.1, 2.9]
    assert stats.ttest_ind(best, near, equal_var=False).pvalue < 0.01

    def verdict(*samples):
        return judge([Cell("", {"lr": at}, {}, values) for at, values in enumerate(samples)], maximize=False)

    assert (verdict(best, near).worse, verdict(best, near).edges) == ([1], ["lr"])
    assert (verdict(near, best, near, far).worse, verdict(near, best, near, far).edges) == ([3], [])


def test_a_cell_with_a_diverged_training_is_not_the_best():
    assert judge([Cell("a", {}, {}, [0.1, None], 1), Cell("b", {}, {}, [0.5, 0.6])], maximize=False).best == 1


@pytest.mark.parametrize("method", [name for name in METHODS if name != "lr-find"])
def test_every_methods_best_becomes_a_train_preset(method):
    run = finish(small(method))
    preset = best_preset(run.read().view)
    assert preset.method.name == "train"
    assert not preset.space.priors
    if method not in ("pbt", "train", "compare"):
        assert json.dumps(preset.params) == json.dumps(summary(run)["best"]["params"])
    assert summary(resume(finish(preset)))["status"] == "finished"
