"""Other tools' exports. Optuna's own is tried in test_importance.py."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from support import cli, exported, finish, small, strict_json

from tui_hpt.analysis.histories import Said, reading
from tui_hpt.analysis.importance import Importance
from tui_hpt.config.priors import parse_prior
from tui_hpt.errors import InputError
from tui_hpt.views import importance as views


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    lr = 10 ** rng.uniform(-4, -1, 40)
    return pandas.DataFrame({"lr": lr, "dropout": rng.random(40) / 2, "val_loss": (np.log10(lr) + 2.5) ** 2})


def noise(seed):
    return np.random.default_rng(seed + 1).random(40)


def study_of(frame, metric="val_loss", maximize=None, priors=None, **said):
    frame.to_csv("t.csv", index=False)
    return reading.read(Path("t.csv"), Said(metric, **said), maximize, priors or {})


@pytest.mark.parametrize(
    "name", ["val_dice", "train/grad_norm", "eval_spearman", "test-mcc", "mIoU", "error_rate", "_runtime"]
)
def test_what_was_logged_is_no_hyperparameter(frame, name):
    assert list(study_of(frame.assign(**{name: noise(0)})).priors) == ["dropout", "lr"]


@pytest.mark.parametrize(
    "name", ["timesteps", "warmup_time", "loss_weight", "max_grad_norm", "time_decay", "gpu_batch"]
)
def test_a_hyperparameter_is_not_dropped_for_its_name(frame, name):
    assert name in study_of(frame.assign(val_dice=noise(0), **{name: noise(1)})).priors


@pytest.mark.parametrize(
    "columns",
    [
        lambda frame: {"kappa": 1 - frame["val_loss"]},
        lambda frame: {"kappa": noise(0), "val_dice": noise(1)},
        lambda frame: {"model_size_mb": noise(0)},
        lambda frame: {
            "val_loss": frame["val_loss"].where(noise(1) > 0.1),
            "kappa": np.where(noise(1) > 0.1, noise(0), None),
        },
    ],
    ids=["it follows the objective", "among logged columns", "by its name", "blank where trials failed"],
)
def test_a_column_that_could_be_either_is_asked_about(frame, columns):
    frame = frame.assign(**columns(frame))
    name = frame.columns[3]
    with pytest.raises(InputError, match=f"Was '{name}' set before each trial, or logged.*--param.*--ignore"):
        study_of(frame)
    assert name in study_of(frame, params=[name]).priors
    assert name in study_of(frame, priors={name: parse_prior("uniform(-9, 9)")}).priors
    assert name not in study_of(frame, ignored=[name]).priors


def test_none_is_a_value_unless_another_hyperparameter_switches_it_off(frame):
    depth, optimizer = np.resize([3, 6, None], 40), np.resize(["sgd", "adam"], 40)
    frame = frame.assign(max_depth=depth, optimizer=optimizer, momentum=np.where(optimizer == "sgd", noise(0), None))
    frame["val_loss"] = np.where(pandas.isna(depth), 0, 1) + noise(1) / 100
    study = study_of(frame)
    assert (str(study.priors["max_depth"]), study.priors["momentum"].kind) == ("choices([3, 6, None])", "uniform")
    found = Importance(study)
    assert (found.ranked()[0].label, views.best_near(found, found.ranked()[0])) == ("max_depth", "None")


def test_tuples_and_mixed_values_keep_what_they_say(frame):
    frame["hidden"] = np.resize(["(200,)", "(50,)", "(64, 64)"], 40)
    frame["gamma"] = np.resize(["0.1", "auto", "0.01", "0.1"], 40)
    priors = study_of(frame).priors
    assert priors["hidden"].options == ("(50,)", "(64, 64)", "(200,)")
    assert priors["gamma"].options == (0.01, 0.1, "auto")


@pytest.mark.parametrize("columns", [["trial_id", "epoch"], ["epoch"], ["trial_id"]], ids=str)
def test_several_rows_of_a_trial_count_once(frame, columns):
    rows = pandas.concat(
        frame.assign(trial_id=frame.index, epoch=epoch, val_loss=frame["val_loss"] + abs(epoch - 1))
        for epoch in range(3)
    )
    study = study_of(rows[[*frame.columns, *columns]])
    assert [trial.objective for trial in study.trials] == pytest.approx(frame["val_loss"].tolist())


def test_a_rate_that_decays_from_row_to_row_does_not_split_a_trial(frame):
    rows = pandas.concat(frame.assign(trial=frame.index, epoch=epoch, lr=frame["lr"] / 2**epoch) for epoch in range(3))
    assert [trial.params["lr"] for trial in study_of(rows.assign(id=range(120))).trials] == frame["lr"].tolist()


def test_a_column_that_starts_like_a_tools_prefix_displaces_nothing(frame):
    frame = frame.assign(config_name=np.resize([*"ab"], 40), precision=np.resize(["16", "32", "bf16"], 40))
    assert list(study_of(frame).priors) == ["config_name", "dropout", "lr", "precision"]


def test_repeats_of_one_setting_are_trials_of_their_own(frame):
    assert len(study_of(pandas.concat([frame, frame])).trials) == 80
    assert len(study_of(pandas.concat([frame, frame]).assign(number=range(80), epoch=9)).trials) == 80


def test_a_bad_cell_in_the_objective_costs_one_trial(frame):
    study = study_of(frame.assign(val_loss=["CUDA out of memory", "inf", *frame["val_loss"][2:]]))
    assert (len(study.trials), study.left_out) == (38, {"with a score that is no number": 1, "without a score": 1})
    with pytest.raises(InputError, match="mixes units"):
        study_of(frame.assign(val_loss=["5%", "7%", *frame["val_loss"][2:]]))


def test_a_bad_cell_does_not_turn_a_range_into_options(frame):
    assert study_of(frame.assign(lr=[None, *frame["lr"][1:]])).priors["lr"].kind == "loguniform"
    with pytest.raises(InputError, match="'lr' is mostly numbers, but holds '#DIV/0!'"):
        study_of(frame.assign(lr=["#DIV/0!", *frame["lr"][1:]]))


def test_both_of_mlflows_exports(frame):
    bookkeeping = {"run_id": [f"{at:032x}" for at in range(40)], "status": ["FAILED"] + ["FINISHED"] * 39}
    searched = frame.rename(columns={"lr": "params.lr", "dropout": "params.dropout", "val_loss": "metrics.val_loss"})
    searched = searched.assign(**bookkeeping, **{"metrics.lr": frame["lr"] / 10, "tags.mlflow.user": "ann"})
    downloaded = pandas.concat([frame, frame[["lr"]] / 10], axis=1).assign(
        Status=bookkeeping["status"], Duration="1.2min"
    )
    for table in (searched, downloaded):
        study = study_of(table)
        assert [trial.params for trial in study.trials] == frame[["lr", "dropout"]][1:].to_dict("records")
        assert (study.maximize, study.left_out["failed"]) == (False, 1)


def test_the_results_of_scikit_learns_grid_search_need_no_option():
    grid = {"max_depth": [1, 2, None], "max_features": ["sqrt", 0.5, None], "random_state": [0, 1, 2]}
    search = GridSearchCV(
        DecisionTreeClassifier(), grid, scoring="neg_mean_absolute_error", cv=3, return_train_score=True
    )
    pandas.DataFrame(search.fit(*load_wine(return_X_y=True)).cv_results_).to_csv("cv.csv")
    study = reading.read(Path("cv.csv"), Said(), None, {})
    assert [trial.params for trial in study.trials] == search.cv_results_["params"]
    assert max(trial.objective for trial in study.trials) == search.best_score_ and study.maximize


def test_our_own_exports():
    run = finish(small("random", "method.population=12"))
    for product in ("trials", "history"):
        Path("t.csv").write_text(exported(run, product))
        study = reading.read(Path("t.csv"), Said("valid_loss"), None, {})
        assert (len(study.trials), list(study.priors)) == (12, ["lr"])


def test_the_command_takes_the_answers(frame):
    frame.assign(kappa=1 - frame["val_loss"]).to_csv("t.csv", sep=":", index=False)
    found = strict_json(cli("importance", "t.csv", "--ignore", "kappa", "--set", "data.separator=:", "--json").stdout)
    assert list(found["priors"]) == ["dropout", "lr"]
