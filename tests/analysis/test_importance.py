import math
from pathlib import Path
from random import Random

import numpy as np
import optuna
import pandas
import pytest
from support import cli, finish, history, small, strict_json, summary

from tui_hpt.analysis import branching, forest
from tui_hpt.analysis.histories import Said, reading
from tui_hpt.analysis.importance import Importance
from tui_hpt.analysis.trials import Study
from tui_hpt.config.loading import build
from tui_hpt.config.priors import parse_prior
from tui_hpt.derivation.branch import origin
from tui_hpt.errors import InputError
from tui_hpt.journal import runs
from tui_hpt.journal.events import Trial
from tui_hpt.views.importance import as_json, study_of

CIFAR = {
    "epochs": "uniform(1, 120)",
    "gamma": "loguniform(0.97, 1)",
    "learning_rate": "loguniform(1e-5, 0.1)",
    "momentum": "uniform(0, 0.9)",
    "weight_decay": "loguniform(1e-10, 0.01)",
}
TWO = {"dropout": "uniform(0, 0.5)", "learning_rate": "loguniform(1e-5, 1e-3)"}


def parsed(priors):
    return {name: parse_prior(text) for name, text in priors.items()}


def shares(found):
    return {factor.label: factor.mean for factor in found.factors}


@pytest.mark.parametrize(
    ("name", "priors", "trials", "published"),
    [
        ("hyperband-cifar10", CIFAR, 240, [0.359, 0.238, 0.392, 0.009, 0.002]),
        (
            "hyperband-cifar10",
            CIFAR | {"learning_rate": "loguniform(1e-3, 0.1)"},
            145,
            [0.594, 0.398, 0.001, 0.004, 0.003],
        ),
        ("2-dim-exp", TWO, None, [0.362, 0.638]),
        ("2-dim-shape-exp", TWO, None, [0.614, 0.101, 0.229, 0.057]),
        ("3-dim-cat-shape-exp", TWO, None, [0.189, 0.449, 0.347, 0.012, 0.002]),
    ],
)
def test_orions_table(outside_data, name, priors, trials, published):
    study = reading.read(outside_data / "orion" / f"{name}.csv", Said("objective"), False, parsed(priors))
    assert trials in (None, len(study.trials))
    assert list(shares(Importance(study)).values()) == pytest.approx(published, abs=0.07)


def synthetic(priors, objective, count=1500):
    rng, priors = Random(0), parsed(priors)
    drawn = [{name: prior.sample(rng) for name, prior in priors.items()} for _ in range(count)]
    return Study([Trial(params, objective(**params)) for params in drawn], priors, "loss", False)


@pytest.mark.parametrize("scale", [1, 1e-12])
def test_shares_of_known_variances(scale):
    priors = {
        "a": "loguniform(1e-4, 1)",
        "b": "uniform(0, 3, discrete=True)",
        "c": "choices([x, y])",
        "d": "uniform(0, 1)",
    }
    found = Importance(synthetic(priors, lambda a, b, c, d: scale * (math.log10(a) + b + 2 * (c == "y"))), n_runs=2)
    variances = np.array([np.linspace(-4, 0, 20).var(), np.arange(4).var(), 1, 0])
    assert list(shares(found).values()) == pytest.approx(variances / variances.sum(), abs=0.04)
    assert found.r2 > 0.95
    assert [factor.presses for factor in found.factors] == ["low", "low", None, None]
    assert np.diff(found.factors[1].dependence) == pytest.approx([scale] * 3, rel=0.1)
    assert np.diff(found.pair(found.factors[1], found.factors[2])) == pytest.approx(2 * scale, rel=0.15)


def test_a_shaped_prior_has_a_share_for_each_element_and_a_valley_presses_nothing():
    found = Importance(synthetic({"w": "uniform(-1, 1, shape=(2, 1))"}, lambda w: w[1][0] ** 2, 300), n_runs=2)
    assert shares(found) == pytest.approx({"w[0,0]": 0, "w[1,0]": 1}, abs=0.02)
    assert not any(factor.presses for factor in found.factors)


def test_the_same_input_gives_the_same_answer_and_noise_is_not_trusted():
    rng = np.random.default_rng(0)
    study = synthetic({"a": "uniform(0, 1)", "b": "uniform(0, 1)"}, lambda a, b: rng.normal(), 600)
    first, again, other = (as_json(Importance(study, n_runs=2, seed=seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert not first["trusted"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("lr,loss\n1,2\n2,3\n3,\n", r"at least 5 finished trials, and there are 2 \(1 without a score"),
        ("lr,loss\n" + "".join(f"{at},1\n" for at in range(9)), "the same loss"),
        ("lr,loss\n" + "".join(f"1,{at}\n" for at in range(9)), "No hyperparameter varies"),
        ("lr,loss,accuracy\n1,2,3\n", "Name it with --metric. Choose from: loss, accuracy"),
        ("lr,score\n1,2\n", "--maximize or --minimize"),
        ("lr,neg_log_loss\n1,2\n", "--maximize or --minimize"),
    ],
)
def test_what_has_no_answer_gets_a_sentence(rows, cause):
    Path("t.csv").write_text(rows)
    with pytest.raises(InputError, match=cause):
        Importance(reading.read(Path("t.csv"), Said(), None, {}))


@pytest.mark.slow
def test_a_file_that_optuna_wrote():
    def objective(trial):
        rate, layers = trial.suggest_float("lr", 1e-5, 1, log=True), trial.suggest_int("layers", 1, 30)
        trial.suggest_categorical("act", ["relu", "tanh"])
        trial.set_user_attr("note", trial.number)
        if trial.number % 10 == 0:
            raise optuna.TrialPruned if trial.number % 20 else ValueError
        return (math.log10(rate) + 3) ** 2 + layers / 1000

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=100, catch=ValueError)
    study.trials_dataframe().to_csv("optuna.csv")
    assert "--minimize" in cli("importance", "optuna.csv", status=2).stderr
    found = strict_json(cli("importance", "optuna.csv", "--minimize", "--json").stdout)
    assert (found["trials"], found["left_out"]) == (90, {"fail": 5, "pruned": 5})
    assert set(found["importance"]) == {"lr", "layers", "act"}
    assert found["importance"]["lr"]["mean"] > 0.95
    assert found["priors"]["lr"].startswith("loguniform")
    assert found["priors"]["layers"] == "uniform(1, 30, discrete=True)"
    assert "Assumed lr = loguniform" in cli("importance", "optuna.csv", "--minimize").stdout


@pytest.mark.parametrize(
    ("prefix", "extra"),
    [
        ("config/", ["timestamp", "training_iteration", "time_total_s", "pid", "train_loss", "my_metric"]),
        ("", ["Runtime", "_step", "epoch", "ID", "val/acc_top1", "train_loss"]),
    ],
    ids=["Ray Tune", "W&B"],
)
def test_bookkeeping_and_other_scores_are_not_hyperparameters(prefix, extra):
    rng = np.random.default_rng(0)
    frame = pandas.DataFrame(
        rng.random((30, 3 + len(extra))), columns=[f"{prefix}lr", f"{prefix}loss_weight", "val_loss", *extra]
    )
    frame[f"{prefix}hidden"] = [str([int(width), 8]) for width in rng.integers(1, 99, 30)]
    frame["Name"] = [f"run-{at}" for at in range(30)]
    frame.to_csv("t.csv")
    study = reading.read(Path("t.csv"), Said("VAL_LOSS"), None, {})
    assert (list(study.priors), study.maximize) == (["hidden[0]", "loss_weight", "lr"], False)


WIDE = (
    "params.optimizer=sgd",
    "params.lr=loguniform(1e-5, 0.1)",
    "params.weight_decay=loguniform(1e-9, 1e-7)",
    "train.metric=loss",
)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("random", ["method.population=40"]),
        ("pbt", ["method.population=24", "method.exploit=truncation"]),
        ("halving", ["method.population=40", "params.hidden=[8]", "method.rung=12", "train.steps="]),
        ("hyperband", ["method.rung=8", "train.steps=216"]),
        ("compare", ["params.lr=choices([1e-4, 0.1])", "params.weight_decay=choices([0, 1e-9])"]),
    ],
)
def test_the_rate_matters_and_a_negligible_decay_does_not(method, options):
    found = shares(Importance(study_of(finish(small(method, *WIDE, *options)).read().view), n_runs=2))
    assert found["lr"] > 4 * found["weight_decay"]


def test_a_pbt_gain_after_a_copy_starts_from_the_donors_score():
    run = finish(small("pbt", "method.exploit=truncation", "train.metric=loss"))
    view = run.read().view
    losses = {(int(row["step"]), int(row["member"])): float(row["valid_loss"]) for row in history(run)}
    trials = {(trial.before[1], trial.member): trial for trial in study_of(view).trials}
    assert len(trials) == 5 * 4
    for copy in view.happenings:
        assert (
            trials[copy.step + 4, copy.member].objective
            == losses[copy.step + 4, copy.member] - losses[copy.step, copy.donor]
        )


@pytest.mark.slow
def test_a_branch_records_its_parent_and_inherits_the_trials_inside_its_priors():
    parent = finish(small("random", "method.population=12", "method.start=[{lr = 0.01}, {lr = 0.3}]"))
    inside = {row["lr"] for row in history(parent) if float(row["lr"]) >= 0.01}
    child = strict_json(cli("branch", parent.id, "--set", "params.lr=loguniform(0.01, 0.3)", "--json").stdout)
    assert child["parent"] == summary(runs.find(child["id"]))["parent"] == parent.id
    assert 2 < len(inside) < 12
    assert strict_json(cli("importance", child["id"], "--json").stdout)["trials"] == 12 + len(inside)


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ("params.lr=loguniform(1e-6, 1)", 3),
        ("params.dropout=uniform(0, 0.5)", 3),
        ("params.weight_decay=uniform(0, 0.1)", 3),
        ("params.dropout=0.2", 0),
        ("params.optimizer=sgd", 0),
        ("data.source=iris", 0),
        ("train.steps=48", 0),
    ],
)
def test_only_trials_that_the_branch_could_have_made_are_inherited(change, count):
    parent = finish(small("random"))
    assert len(origin(parent, parent.read().view, small("random", change)).trials) == count


def test_a_proposal_narrows_to_the_valley_and_widens_at_a_bound_that_may_move():
    priors = {"lr": "loguniform(1e-6, 1)", "eps": "uniform(0.1, 0.2)", "dropout": "uniform(0, 0.5)"}
    study = synthetic(priors, lambda lr, eps, dropout: abs(math.log10(lr) + 3) - 30 * eps + 6 * dropout, 500)
    preset = build({"data": {"source": "iris"}, "params": priors, "method": {"name": "random"}}, "test")
    proposed = parsed(branching.propose(Importance(study, n_runs=2), preset))
    assert 1e-5 < proposed["lr"].low < 1e-3 < proposed["lr"].high < 0.1
    assert 0.15 < proposed["eps"].low < 0.2 < proposed["eps"].high
    assert proposed["dropout"].low == 0 < proposed["dropout"].high < 0.25


def test_members_that_have_not_caught_up_are_left_out_and_those_that_diverged_count():
    rates = "params.optimizer=sgd", "params.lr=loguniform(1e-3, 1e30)", "method.population=8"
    start = ", ".join(f"{{lr = {rate}}}" for rate in (1e30, 1e29, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002))
    run = finish(small("random", *rates, f"method.start=[{start}]", "compute.resident=1"))
    lines = run.journal.read_text().splitlines(keepends=True)
    last = max(at for at, line in enumerate(lines) if line.startswith('{"type":"scores"'))
    run.journal.write_text("".join(lines[:last]))  # As if it had been killed before the last member's last score.
    study = study_of(run.read().view)
    assert study.left_out == {"unfinished": 1}
    assert [trial.member for trial in study.trials] == [0, 1, 2, 3, 4, 5, 6]
    assert [trial.member for trial in study.trials if trial.diverged] == [0, 1]


def test_sweeping_a_few_columns_at_a_time_changes_no_prediction(monkeypatch):
    x = np.random.default_rng(0).random((12, 30))
    grown, grids = (
        forest.Forest(x, x[:, 0] + x[:, 7], 0),
        {column: np.linspace(0, 1, 2 + column) for column in range(30)},
    )
    monkeypatch.setattr(forest, "_MOST_VALUES", 1)
    for (column, grid), swept in zip(grids.items(), grown.sweep(x[:5], grids), strict=True):
        points = np.tile(x[:5, None], (1, len(grid), 1))
        points[..., column] = grid
        assert np.array_equal(swept, grown.predict(points))
