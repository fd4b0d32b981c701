"""The user's code gets the values that the history reports, and is trained as it is written."""

import math

import pytest
import torch
from own_support import with_model, with_trainer
from support import events, finish, history, summary

from tui_hpt.data import sources
from tui_hpt.derivation.replay import best_preset
from tui_hpt.engine.modules import tracing
from tui_hpt.engine.modules.blueprint import ModuleBlueprint
from tui_hpt.engine.trainee import Trainee
from tui_hpt.engine.training.task import Task
from tui_hpt.errors import InputError

pytestmark = pytest.mark.usefixtures("own_code")
NESTED = (
    "code.trainer=own.py:Nested",
    "params.lr=",
    "params.optim.lr=loguniform(1e-3, 0.1)",
    "params.optim.crop=Resize(224)",
    "code.mutable=['optim.lr']",
)


def test_a_prior_inside_a_table_is_searched_perturbed_and_exported():
    settings = "method.start=[{optim.lr = 0.002}]", "method.exploit=truncation", "method.noise.optim.lr=0.3"
    run = finish(with_trainer("pbt", *NESTED, *settings))
    rows = history(run)
    assert rows[0]["optim.lr"] == "0.002"
    assert len({row["optim.lr"] for row in rows}) > 4
    assert all(row["optim.lr"] == row["valid_used"] for row in rows)
    replayed = history(finish(best_preset(run.read().view)))
    assert float(replayed[-1]["valid_used"]) == summary(run)["best"]["params"]["optim.lr"]


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("params.optim.lr=logunifrom(1e-3, 1)", "params.optim.lr: unknown prior"),
        ("params.betas=['uniform(0, 1)', 0.9]", "params.betas: a prior inside a list"),
    ],
)
def test_a_prior_that_would_arrive_as_text_is_refused(assignment, cause):
    with pytest.raises(InputError, match=cause):
        with_trainer("random", assignment)


@pytest.mark.parametrize(("make", "code"), [(with_trainer, "trainer=own.py:Picky"), (with_model, "model=own.py:picky")])
@pytest.mark.parametrize("drawn", ["plain", "fancy"])
def test_a_name_that_is_read_under_a_condition_is_accepted_whatever_is_drawn(make, code, drawn):
    space = "params.style=choices(['plain', 'fancy'])", "params.flourish=uniform(0, 1)"
    start = f"method.start=[{{style = '{drawn}'}}, {{style = '{drawn}'}}]"
    run = finish(make("random", f"code.{code}", *space, start, "method.population=2"))
    assert summary(run)["status"] == "finished"


@pytest.mark.parametrize("model", ["Tiring", "TiringByList", "Switched", "BySize"])
def test_a_model_that_stops_being_a_plain_mlp_is_trained_as_it_is_written(model):
    settings = f"code.model=own.py:{model}", "params.hidden=", "params.dropout=", "code.metric=own.py:switch"
    preset = with_model("train", *settings, "params.schedule=constant", "train.steps=60", "train.metric=loss")
    ours = finish(preset)
    assert float(history(ours)[-1]["train_loss"]) == pytest.approx(1.0986, abs=1e-4), "its outputs are all 0 by then"
    assert events(ours, "best")


def test_a_model_that_stays_plain_keeps_the_fast_path():
    preset = with_model("train", "code.model=own.py:sequential")
    task = Task(preset, sources.load(preset), torch.device("cpu"), lambda params: 100)
    block = ModuleBlueprint(preset, task).build([Trainee(0, preset.space.complete({}), 0, 0)], [None])
    block.train(5, math.inf)
    assert isinstance(block, tracing.TracedBlock) and not block.is_outdated()
