"""Conditional spaces: `[when]`."""

import itertools
from pathlib import Path
from random import Random

import pytest
from console_support import console
from formula_support import formula
from hypothesis import given
from hypothesis import strategies as st
from support import cli, events, exported, finish, history, small, summary

from tui_hpt.analysis.importance import Importance
from tui_hpt.analysis.trials import Study
from tui_hpt.config import loading
from tui_hpt.config.conditions import parse_condition
from tui_hpt.errors import InputError
from tui_hpt.journal import steering
from tui_hpt.journal.events import Steer, Trial
from tui_hpt.views import importance

PARAMS = {
    "booster": "choices(['tree', 'linear', 'dart'])",
    "depth": "uniform(1, 6, discrete=True)",
    "lambda": "loguniform(1e-3, 1)",
    "use-bn": "choices([true, false])",
    "drop": {"rate": "uniform(0, 1)", "kind": "fixed"},
}


def preset(when, **method):
    code, train = {"trainer": "t.py:T"}, {"metric": "loss"}
    method = {"name": "random", "population": 2} | method
    return loading.build({"code": code, "params": PARAMS, "when": when, "train": train, "method": method}, "test")


COMPARISONS = st.builds(
    "{} {} {}".format, st.sampled_from("ab"), st.sampled_from(["==", "!=", "<", ">="]), st.integers(0, 2)
)
CONDITIONS = st.recursive(
    COMPARISONS | st.sampled_from(["0 < a <= 2", "1 > b", "a in [0, 2]", "b not in (1,)"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner) | inner.map("not {}".format)
    ),
    max_leaves=5,
)


@given(CONDITIONS)
def test_a_condition_means_what_it_does_in_python(text):
    condition = parse_condition(text, ["a", "b"])
    for a, b in itertools.product(range(3), repeat=2):
        assert condition.truth({"a": a, "b": b}) == eval(text)


def test_inactive_names_are_absent_and_so_are_those_that_depend_on_them():
    when = {"depth": "booster != linear", "drop": "booster == 'dart'", "use-bn": "not depth < 3", "lambda": "use-bn"}
    built = preset(when)
    drawn = built.space.sample(Random(0), 200)
    for params in drawn:
        assert ("depth" in params) == (params["booster"] != "linear")
        assert ("drop" in built.for_code(params)) == ("drop.kind" in params) == (params["booster"] == "dart")
        assert ("use-bn" in params) == (params.get("depth", 0) >= 3)
        assert ("lambda" in params) == (params.get("use-bn") is True)
    assert sum(params == {"booster": "linear"} for params in drawn) == 1, "no configuration is drawn twice"


@pytest.mark.parametrize(
    ("when", "words"),
    [
        ({"dept": "use-bn"}, "when.dept: is not under [params]. Did you mean 'depth'?"),
        ({"depth": "boster == 'tree'"}, "'boster' is not under [params]. Did you mean 'booster'?"),
        ({"depth": "booster == 'tre'"}, "booster is never 'tre'. Did you mean 'tree'?"),
        ({"depth": "booster > 1"}, "booster is no number"),
        ({"depth": "booster = 'tree'"}, "cannot read this condition"),
        ({"depth": "__import__('os').system('true')"}, "cannot read this condition"),
        ({"depth": "booster in 'tree'"}, "in needs a list"),
        ({"depth": "lambda < drop.rate"}, "'drop.rate' is a hyperparameter"),
        ({"depth": "(" * 900 + "use-bn" + ")" * 900}, "cannot read this condition"),
        ({"depth": 3}, "when.depth: should be a valid string"),
        ({"depth": "depth > 2"}, "goes in a circle: depth needs depth"),
        ({"depth": "use-bn", "use-bn": "lambda < 0.1", "lambda": "depth > 1"}, "goes in a circle"),
        ({"lambda": "depth > 6"}, "when.lambda: can never hold"),
        ({"lambda": "2 < depth < 3"}, "can never hold"),
        ({"depth": "lambda == 0.1"}, "can never hold"),
        ({"depth": "lambda > 0.5 and lambda < 0.2"}, "can never hold"),
        ({"depth": "booster == 'tree'", "lambda": "depth > 1 and booster == 'dart'"}, "when.lambda: can never hold"),
    ],
)
def test_a_bad_condition_is_refused(when, words):
    with pytest.raises(InputError) as refusal:
        preset(when)
    assert words in str(refusal.value)


def test_a_narrow_condition_holds_and_start_keeps_its_values_active():
    built = preset({"depth": "0.1 < lambda < 0.101", "drop": "booster == 'dart'"}, start=[{"drop": {"rate": 0.5}}])
    assert all(built.space.draw(Random(seed), {"drop.rate": 0.5})["booster"] == "dart" for seed in range(20))
    with pytest.raises(InputError, match=r"method.start.0.drop.rate: would be ignored"):
        preset({"drop": "booster == 'dart'"}, start=[{"booster": "tree", "drop": {"rate": 0.5}}])


WIDE = "params.activation=choices(['relu', 'tanh'])", "params.dropout=choices([0.1, 0.2])"
WHEN = "when.dropout=activation == 'relu'"


@pytest.mark.parametrize("method", ["search", "random", "pbt", "halving", "hyperband", "compare"])
def test_every_method_leaves_inactive_names_out(method):
    run = finish(small(method, *WIDE, WHEN))
    rows = history(run)
    assert {(row["activation"], bool(row["dropout"])) for row in rows} == {("relu", True), ("tanh", False)}
    assert ("dropout" in exported(run, "preset")) == (summary(run)["best"]["params"]["activation"] == "relu")


def test_pbt_draws_a_value_that_a_perturbation_makes_active():
    rates = "params.dropout=uniform(0, 0.5)", "when.dropout=lr > 0.01", "method.exploit=truncation"
    run = finish(small("pbt", *rates, "method.explore=resample", "method.population=8", "train.steps=60"))
    copies = events(run, "replace")
    assert {"dropout" in copy["params"] for copy in copies} == {True, False}
    assert all(bool(row["dropout"]) == (float(row["lr"]) > 0.01) for row in history(run))
    view = run.read().view
    with pytest.raises(InputError, match="would switch dropout on or off"):
        steering.check(view, Steer("retune", 0, params={"lr": 0.2 if view.members[0].params["lr"] < 0.01 else 1e-3}))
    with pytest.raises(InputError, match="activation itself cannot change"):
        small("pbt", WIDE[0], "when.activation=lr > 0.01")


def test_a_trainer_does_not_get_an_inactive_name():
    rows = history(finish(formula("params.rate=0.125", "when.rate=x > 0.5", "train.steps=1")))
    assert {round(float(row["valid_reward"]) + 1 - float(row["x"]), 9) for row in rows if float(row["x"]) > 0.5} == {
        0.125
    }
    assert {round(float(row["valid_reward"]) + 1 - float(row["x"]), 9) for row in rows if float(row["x"]) < 0.5} == {0}


def test_importance_reads_a_conditional_value_only_where_it_was_used():
    space = preset({"depth": "booster == 'tree'", "drop": "booster == 'dart'"}).space

    def loss(params):
        return {"tree": params.get("depth", 0) / 6, "dart": 1 + params.get("drop.rate", 0), "linear": 1}[
            params["booster"]
        ]

    trials = [Trial(params, loss(params)) for params in space.sample(Random(0), 400)]
    found = Importance(Study(trials, dict(space.priors), "loss", False, space=space))
    factors = {factor.name: factor for factor in found.factors}
    assert factors["drop.rate"].mean == 0 < 0.1 < factors["depth"].mean
    depths = factors["depth"].dependence
    assert depths[-1] - depths[0] == pytest.approx(5 / 6, abs=0.1)
    assert any("drop.rate is used only when booster == 'dart'" in str(line) for line in importance.sentences(found))


@pytest.mark.slow
def test_a_branch_inherits_trials_that_lack_an_inactive_name():
    run = finish(formula("params.rate=uniform(0, 0.1)", "when.rate=x > 0.5", "train.steps=1"))
    assert "inherits 8 of 8 trials" in cli("branch", run.id, "--set", "seed=1").stdout


async def test_the_editor_adds_a_condition_and_shows_its_fault():
    Path("mine.toml").write_text(loading.to_toml(small("random", *WIDE)))
    async with console("mine.toml") as ui:
        await ui.press("e", "v")
        ui.page.form.point_at(("when",))
        await ui.press("a")
        await ui.enter("dropout = activation == 'rel'")
        await ui.see("activation is never 'rel'")
        await ui.press("enter")
        await ui.enter("activation == 'relu'")
        assert ui.page.draft.preset().when == {"dropout": "activation == 'relu'"}
