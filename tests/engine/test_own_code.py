"""What holds for both a model and a trainer."""

from pathlib import Path

import pytest
import tomlkit
from own_support import model_table, trainer_table, with_model, with_trainer
from support import (
    assert_survives_kills,
    cli,
    finish,
    history,
    strict_json,
    summary,
)

from tui_hpt.config.methods import METHODS
from tui_hpt.errors import InputError, Problem
from tui_hpt.journal import runs

pytestmark = pytest.mark.usefixtures("own_code")


@pytest.mark.parametrize("make", [with_model, with_trainer])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_every_method_works_on_a_users_code(method, make):
    result = summary(finish(make(method)))
    assert (result["status"], result["step"]) == ("finished", 24)
    assert method == "lr-find" or result["best"]["test"]


@pytest.mark.parametrize("make", [model_table, trainer_table])
@pytest.mark.slow
def test_twenty_kills_change_nothing(make):
    table = make("pbt")
    table["train"]["steps"] = 160  # A kill may come only after a whole round, so there are more rounds than kills.
    assert_survives_kills(table)


@pytest.mark.parametrize(("make", "where"), [(with_model, "build"), (with_trainer, "train")])
@pytest.mark.parametrize("method", ["random", "pbt"])
def test_an_error_fails_its_member_alone_and_shows_the_users_lines(make, where, method):
    starts = f"method.start=[{{poison = '{where}'}}, {{poison = 'no'}}, {{poison = 'no'}}]"
    run = finish(make(method, f"params.poison=choices(['no', '{where}'])", "method.population=3", starts))
    [note] = [note for note in summary(run)["notes"] if "failed" in note]
    assert note.startswith("Member 0 failed")
    assert f'raise ValueError("bad [/{where}")' in note
    assert "tui_hpt" not in note
    assert (summary(run)["status"], summary(run)["step"]) == ("finished", 24)
    assert len(history(run)) == (18 if method == "pbt" else 13)


@pytest.mark.parametrize(
    ("make", "assignments", "error", "cause"),
    [
        (with_model, ["params.poison=build"], Problem, r"(?s)Every member failed.*own.py.*bad \[/build"),
        (with_model, ["params.widht=choices([1, 2])"], InputError, "params.widht: code.model never"),
        (with_model, ["code.model=own.py:normd"], InputError, "Did you mean 'normed'"),
        (
            with_model,
            ["code.model=own.py:one_logit", "params.dropout=", "params.hidden="],
            Problem,
            "1 outputs for each row, and the data needs 3",
        ),
        (with_trainer, ["params.widht=choices([1, 2])"], InputError, "params.widht: code.trainer never"),
        (with_model, ["params.learning_rate=0.1"], InputError, "params.learning_rate: code.model never"),
        (with_trainer, ["code.trainer=own.py:Forgetful", "method.exploit=truncation"], InputError, "did not restore"),
        (with_trainer, ["code.trainer=own.py:Short"], InputError, r"train\(self, steps, params\)"),
        (with_trainer, ["code.trainer=own.py:Deaf"], InputError, "train.. never reads 'lr'"),
        (with_trainer, ["code.trainer=own.py:Unsaved"], Problem, r"\['model'\] is a Linear"),
        (with_trainer, ["train.metric=distanse"], InputError, "Did you mean 'distance'"),
        (with_trainer, ["code.mutable=[]"], InputError, "code.mutable: is missing"),
        (with_trainer, ["train.epochs=2"], InputError, "has no epochs"),
        (with_trainer, ["train.direction="], InputError, "train.direction: is missing"),
    ],
)
def test_what_cannot_work_is_told(make, assignments, error, cause):
    with pytest.raises(error, match=cause):
        finish(make("pbt", *assignments))


@pytest.mark.slow
def test_prints_go_to_the_log_and_looking_imports_nothing():
    Path("p.toml").write_text(tomlkit.dumps(trainer_table("pbt")))
    done = cli("run", "p.toml", "--json")
    run = runs.find(strict_json(done.stdout)["id"])
    assert "a user's print" in run.member_log(2).read_text()
    assert cli("logs", "latest", "2").stdout == "a user's print\n" * 6
    assert cli("logs", "latest").stdout.count("#3| a user's print\n") == 6
    assert "a user's print" not in done.stderr
    Path("own.py").write_text("open('imported', 'w')")
    for arguments in (
        ["check", "p.toml"],
        ["presets"],
        ["show", "latest"],
        ["export", "latest", "model"],
        ["export", "latest", "preset"],
    ):
        cli(*arguments)
    assert "own copy" in cli("resume", "latest", "--set", "train.steps=40").stdout
    assert not Path("imported").exists()
