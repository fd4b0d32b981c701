"""A divergence is the worst score, and importance claims no more than it knows."""

import math
from pathlib import Path
from random import Random

import numpy as np
import pytest
from support import finish, history, small

from tui_hpt.analysis.branching import propose
from tui_hpt.analysis.importance import Importance
from tui_hpt.analysis.trials import Study
from tui_hpt.config.loading import build
from tui_hpt.config.priors import parse_prior
from tui_hpt.derivation import branch
from tui_hpt.hosting.host import Host
from tui_hpt.journal import events as ev
from tui_hpt.journal.view import RunView
from tui_hpt.views import importance as views
from tui_hpt.views.parts import text_of

METHODS = {
    "random": {"population": 32},
    "halving": {"population": 32, "rung": 20},
    "pbt": {"population": 16, "exploit": "truncation"},
    "compare": {"seeds": 2},
}
CLIFF = """
class Trainer:
    def __init__(self, params, context):
        self.rate = params["lr"]

    def train(self, steps, params):
        pass

    def evaluate(self):
        return {"loss": 1 - self.rate if self.rate < 0.5 else float("nan")}

    def state_dict(self):
        return {"rate": self.rate}

    def load_state_dict(self, state):
        self.rate = state["rate"]
"""


def diabetes(method="random", seed=0, lr="loguniform(1e-4, 10)"):
    table = {
        "seed": seed,
        "data": {"source": "diabetes"},
        "params": {"hidden": [16], "optimizer": "sgd", "lr": lr},
        "train": {"steps": 100, "eval_every": 20},
        "method": {"name": method} | METHODS[method],
    }
    return build(table, "test")


def importance(run):
    return Importance(views.study_of(run.read().view), n_runs=2)


def wrecked_rates(run):
    return [float(row["lr"]) for row in history(run) if not float(row["valid_rmse"] or "inf") < 1e4]


def synthetic(priors, objective, count=200):
    rng, priors = Random(0), {name: parse_prior(text) for name, text in priors.items()}
    drawn = [{name: prior.sample(rng) for name, prior in priors.items()} for _ in range(count)]
    return Study([ev.Trial(params, objective(**params)) for params in drawn], priors, "loss", False)


def searching(priors):
    return build({"data": {"source": "iris"}, "params": priors, "method": {"name": "random"}}, "test")


def best_near(found):
    table = views.bars(found)
    [column] = [column for column in table.columns if column.name == "best near"]
    return {factor.label: text_of(column.cell(factor)) for factor in table.rows}


@pytest.mark.parametrize(("method", "seed"), [*(("random", seed) for seed in range(5)), ("halving", 0), ("pbt", 2)])
def test_sgd_on_diabetes_proposes_no_rate_that_diverged(method, seed):
    run = finish(preset := diabetes(method, seed))
    found = importance(run)
    proposed = parse_prior(propose(found, preset)["lr"])
    assert proposed.high < min(wrecked_rates(run)) < 1
    assert proposed.contains(run.read().view.best_params["lr"])
    assert found.factors[0].dependence[-1] == pytest.approx(found.factors[0].dependence.max())


def test_a_cell_that_diverged_is_the_worst_and_stays_so_in_a_branch():
    parent = finish(preset := diabetes("compare", lr="choices([1e-3, 0.01, 0.05, 10, 30])"))
    origin = branch.origin(parent, parent.read().view, child := preset.model_copy(update={"seed": 1}))
    (job := Host().start(child, "test", origin=origin)).ended.result(60)
    for run, trials in ((parent, 10), (job.run, 20)):
        found = importance(run)
        assert len(found.study.trials) == trials
        assert min(found.factors[0].dependence[3:]) > max(found.factors[0].dependence[:3])
        assert max(parse_prior(propose(found, preset)["lr"]).options) == 0.05


def test_a_branch_does_not_widen_back_to_where_its_parent_diverged():
    Path("cliff.py").write_text(CLIFF)
    table = {"code": {"trainer": f"{Path('cliff.py').absolute()}:Trainer"}, "params": {"lr": "uniform(0, 1)"}}
    table |= {"train": {"steps": 1, "metric": "loss"}, "method": {"name": "random", "population": 60}}
    parent = finish(build(table, "test"))
    child = build(table, "test", ["params.lr=uniform(0, 0.45)"])
    (job := Host().start(child, "test", origin=branch.origin(parent, parent.read().view, child))).ended.result(60)
    assert 0.45 < parse_prior(propose(importance(job.run), child)["lr"]).high < 0.5


@pytest.mark.parametrize("edge", [-1, -4.4], ids=["a few", "most"])
def test_exploded_scores_do_not_hide_the_differences_among_the_rest(edge):
    def loss(lr, dropout):
        return 10 ** (8 + 4 * (math.log10(lr) - edge)) if math.log10(lr) > edge else 50 + 40 * dropout

    priors = {"lr": "loguniform(1e-5, 1)", "dropout": "uniform(0, 0.5)"}
    found = Importance(synthetic(priors, loss, 400), n_runs=2)
    assert found.r2 > 0.9
    assert max(max(factor.dependence) for factor in found.factors) < 75
    assert found.factors[1].mean > 0.1
    assert parse_prior(propose(found, searching(priors))["lr"]).high < 1.1 * 10**edge


def test_divergence_at_high_rates_leaves_another_prior_free_to_widen():
    priors = {"lr": "loguniform(1e-5, 1)", "eps": "uniform(0.1, 0.2)"}
    study = synthetic(priors, lambda lr, eps: 1e30 if lr > 0.01 else 5 - 20 * eps)
    proposed = propose(Importance(study, n_runs=2), searching(priors))
    assert parse_prior(proposed["eps"]).high > 0.2 and parse_prior(proposed["lr"]).high < 0.011


def test_only_a_divergence_counts_and_the_others_are_told_apart():
    view = RunView(ev.Created(1, 0, "test", small("random").stored()))
    view.apply(ev.Started("host", "cpu", 1, "accuracy", True, 100))
    for member in range(5):
        view.apply(ev.Add(member, {"lr": 0.01 * (member + 1)}, 0, 0))
    view.apply(ev.Scores([0, 1, 2, 3, 4], [4] * 5, {}, {"accuracy": [0.5, None, None, 0.9, 0.9]}, 0, 0, {2: "Bug"}))
    for member, reason in ((1, "diverged"), (2, "failed"), (3, "dropped")):
        view.apply(ev.Drop(4, member, reason))
    view.apply(ev.Retune(4, [4], {"lr": 0.2}, "steered"))
    view.apply(ev.Scores([0, 4], [8, 8], {}, {"accuracy": [0.6, 0.1]}, 0, 0))
    study = views.study_of(view)
    assert study.left_out == {"failed": 1, "dropped": 1, "steered": 1}
    assert [(trial.member, trial.diverged) for trial in study.trials] == [(0, False), (1, True)]


def test_best_near_has_the_digits_of_its_grid_and_none_for_a_value_of_no_importance():
    priors = {"lr": "loguniform(1e-6, 1)", "momentum": "uniform(0, 0.9)", "a": "uniform(0, 1)", "b": "uniform(0, 1)"}
    study = synthetic(priors, lambda lr, momentum, a, b: abs(math.log10(lr / 7e-4)) + 6 * abs(momentum - 0.62), 600)
    found = Importance(study, n_runs=2)
    assert best_near(found) == {"lr": "7e-4", "momentum": "0.6", "a": "any", "b": "any"}
    assert views.as_json(found)["best_near"] == {"lr": 7e-4, "momentum": 0.6, "a": None, "b": None}
    lr, momentum, a, b = found.factors
    assert views.heat_map(found, a, b).title == "By b; neither matters"
    assert float(views.heat_map(found, momentum, lr).title.split()[-1]) == round(found.pair(momentum, lr).min(), 1)


def test_a_forest_of_noise_names_no_best_value_and_proposes_nothing():
    rng, priors = np.random.default_rng(0), {"lr": "loguniform(1e-5, 1)", "dropout": "uniform(0.1, 0.5)"}
    found = Importance(synthetic(priors, lambda lr, dropout: rng.normal() + dropout), n_runs=2)
    assert propose(found, searching(priors)) == {}
    assert set(best_near(found).values()) == {"unknown"}
    assert not any(factor.presses for factor in found.factors)
    assert "best" not in views.heat_map(found, *found.factors).title


def test_a_prior_at_its_hyperparameters_own_limit_is_not_called_too_narrow():
    decay = "params.weight_decay=uniform(0, 0.3)", "params.lr=0.05", "train.metric=loss", "params.dropout=0"
    found = importance(finish(small("random", *decay, "method.population=40", "train.steps=60")))
    assert found.trusted and found.factors[0].dependence.argmin() < 2
    assert found.factors[0].presses is None


def test_the_order_of_tied_trials_does_not_decide_what_matters():
    study = synthetic({"a": "uniform(0, 1)", "b": "uniform(0, 1)"}, lambda a, b: float(a > 0.3 and b > 0.3), 300)
    shares = []
    for name in "ab":
        study.trials.sort(key=lambda trial: trial.params[name])
        shares.append(Importance(study, n_runs=2).factors[0].mean)
    assert shares == pytest.approx([0.5, 0.5], abs=0.15)


def test_validation_loss_decides_which_of_the_tied_members_values_are_held():
    run = finish(small("random", "method.population=24", "params.lr=loguniform(0.01, 0.3)", "train.steps=60"))
    ranked = sorted(history(run), key=lambda row: (-float(row["valid_accuracy"]), float(row["valid_loss"])))
    assert len({row["member"] for row in ranked if row["valid_accuracy"] == ranked[0]["valid_accuracy"]}) > 1
    found = importance(run)
    assert [found.study.trials[anchor].member for anchor in found.anchors] == [int(ranked[0]["member"])]


def test_a_variant_may_fix_a_value_that_another_chooses():
    variants = "[{label = 'a'}, {label = 'b', params = {lr = 0.2}}]"
    run = finish(small("compare", "params.lr=choices([1e-4, 0.01])", f"method.variants={variants}"))
    assert importance(run).study.priors["lr"].options == (1e-4, 0.01, 0.2)
