import math
import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import torch
from own_support import with_model
from support import (
    assert_same,
    finish,
    history,
    resume,
    small,
    summary,
    table,
)

from tui_hpt.config import loading
from tui_hpt.data import sources
from tui_hpt.engine.modules.block import LoneBlock, StackedBlock
from tui_hpt.engine.modules.blueprint import ModuleBlueprint
from tui_hpt.engine.modules.tracing import TracedBlock
from tui_hpt.engine.trainee import Trainee
from tui_hpt.engine.training.task import Task
from tui_hpt.errors import InputError

pytestmark = pytest.mark.usefixtures("own_code")


def block_of(builder, each, *assignments):
    preset = with_model("train", f"code.model=own.py:{builder}", *assignments)
    task = Task(preset, sources.load(preset), torch.device("cpu"), lambda params: 100)
    blueprint = ModuleBlueprint(preset, task)
    members = [Trainee(at, {"batch_size": 32} | params, at, 0) for at, params in enumerate(each)]
    return blueprint.build(members, [None] * len(members)), blueprint, task


@pytest.mark.parametrize(
    ("builder", "count", "kind"),
    [
        pytest.param("normed", 4, StackedBlock, id="mapped"),
        pytest.param("normed", 2, StackedBlock, id="in turn"),
        pytest.param("Recurrent", 1, LoneBlock, id="alone"),
        pytest.param("sequential", 1, TracedBlock, id="a sequential MLP"),
        pytest.param("Written", 3, TracedBlock, id="an MLP as a class"),
        pytest.param("Hooked", 1, StackedBlock, id="with a hook"),
    ],
)
def test_a_users_module_trains_as_in_a_plain_loop_and_is_scored_in_eval_mode(builder, count, kind):
    each = [
        {"optimizer": "sgd", "momentum": 0.9, "lr": 0.01 * (at + 1), "schedule": "exponential", "gamma": 0.5}
        for at in range(count)
    ]
    block, blueprint, task = block_of(builder, each)
    assert isinstance(block, kind)
    block.train(10, math.inf)
    for index, (member, scores) in enumerate(zip(block.members, block.evaluate("valid"), strict=True)):
        module = blueprint._module(member)
        optimizer = torch.optim.SGD(module.parameters(), member.params["lr"], momentum=0.9)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 4, 0.5)
        for step in range(10):
            x, y, _ = task.feed.minibatch(task.feed.order(member.params, [0]), step, 1)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(module(x), y[:, 0]).backward()
            optimizer.step()
            scheduler.step()
        torch.testing.assert_close(
            blueprint.weights(member, block.state(index))["state_dict"], dict(module.state_dict())
        )
        x, y, _ = next(task.feed.chunks("valid", 10**6))
        assert scores["loss"] == pytest.approx(
            torch.nn.functional.cross_entropy(module.eval()(x), y[:, 0]).item(), rel=1e-4
        )


@pytest.mark.parametrize(
    ("builder", "stacks"),
    [("normed", True), ("Recurrent", False), ("Branching", False), ("Counting", False), ("Hooked", False)],
)
def test_members_are_stacked_only_where_that_works(builder, stacks):
    block, blueprint, _ = block_of(builder, [{}])
    assert (blueprint.block_size(block.members[0]) > 1) == stacks


def test_buffers_travel_with_a_copy():
    block, _, _ = block_of("normed", [{}] * 4)
    block.train(3, math.inf)
    block.load(0, block.state(3))
    torch.testing.assert_close(block.modules[0].state_dict(), block.modules[3].state_dict(), rtol=0, atol=0)
    assert not torch.equal(block.modules[0][1].running_mean, block.modules[1][1].running_mean)


def test_a_loaded_torch_optimizer_keeps_the_members_own_rate():
    donor, member = (block_of("Recurrent", [{"lr": rate}])[0] for rate in (0.1, 0.0))
    donor.train(2, math.inf)
    member.load(0, state := donor.state(0))
    member.train(2, math.inf)
    torch.testing.assert_close(member.state(0)["weights"], state["weights"], rtol=0, atol=0)
    torch.testing.assert_close(donor.state(0)["optimizer"]["state"], state["optimizer"]["state"], rtol=0, atol=0)


@pytest.mark.slow
def test_the_users_loss_metric_and_optimizer():
    own = "code.model=own.py:one_logit", "code.metric=own.py:auc", "train.metric=auc", "train.direction=max"
    own += "data.source=breast-cancer", "params.optimizer=own.py:Sign", "params.boost=uniform(0.5, 1)"
    own += "params.dropout=", "params.hidden="
    theirs, ours = (history(finish(with_model("pbt", *own, *loss))) for loss in (["code.loss=own.py:bce"], []))
    assert float(theirs[-1]["valid_auc"]) > 0.95
    for column in ("valid_loss", "valid_accuracy"):  # One logit against 0 is the same loss.
        assert float(theirs[0][column]) == pytest.approx(float(ours[0][column]), rel=1e-3)


def test_the_built_in_mlp_with_a_users_optimizer():
    run = finish(loading.build(table("random"), "test", ["params.optimizer=own.py:Sign", "params.boost=0.5"]))
    assert summary(run)["best"]["valid"]["accuracy"] > 0.8
    assert list(torch.load(run.best_weights)["state_dict"]) == ["0.weight", "0.bias", "2.weight", "2.bias"]


def test_a_disk_that_is_too_small_is_refused_at_the_start(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(10**6))
    with pytest.raises(InputError, match=r"needs about \d+\.\d MB of disk"):
        finish(with_model("pbt", "params.hidden=[5000]"))


@pytest.mark.parametrize("members", [1, 2, 5])
def test_a_model_that_changes_its_input_in_place_leaves_the_data_alone(members):
    source = """
import torch
class Net(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x.{}(2))
def build(params):
    return Net(13, 3)
"""
    found = []
    for name in ("mul", "mul_"):
        Path(f"{name}.py").write_text(source.format(name))
        own = f"code.model={name}.py:build", "params.hidden=", "params.dropout=", f"method.population={members}"
        found.append(history(finish(small("random", *own))))
    assert found[0] == found[1]


def test_a_state_goes_back_and_forth_between_autograd_and_the_explicit_passes():
    explicit, blueprint, _ = block_of("Written", [{"lr": 0.01}])
    through_autograd = blueprint._module_block(explicit.members, [None])
    for source, target in ((through_autograd, explicit), (explicit, through_autograd)):
        source.train(3, math.inf)
        target.load(0, source.state(0))
        for block in (source, target):
            block.train(3, math.inf)
        torch.testing.assert_close(target.state(0)["stack"], source.state(0)["stack"])


def test_a_users_mlp_keeps_its_own_dropout_and_resumes_exactly():
    own = "code.model=own.py:sequential", "params.optimizer=adam", "method.exploit=truncation"
    whole = finish(with_model("pbt", *own))
    assert_same(whole, resume(finish(with_model("pbt", *own, "train.steps=12")), "train.steps=24"))
    assert history(whole) != history(finish(with_model("pbt", *own, "params.dropout=0")))


@pytest.mark.parametrize(("builder", "channels_last"), [("pooled", True), ("Viewing", False)])
def test_images_go_in_with_channels_last_only_where_the_model_takes_that(builder, channels_last):
    rng = np.random.default_rng(0)
    np.savez("images.npz", x=rng.normal(size=(90, 1, 8, 8)), y=rng.integers(3, size=90))
    block, blueprint, task = block_of(builder, [{"optimizer": "sgd", "lr": 0.01}], "data.source=images.npz")
    assert block.channels_last == channels_last
    block.train(3, math.inf)
    module = blueprint._module(member := block.members[0])
    optimizer = torch.optim.SGD(module.parameters(), 0.01)
    for step in range(3):
        x, y, _ = task.feed.minibatch(task.feed.order(member.params, [0]), step, 1)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(module(x), y[:, 0]).backward()
        optimizer.step()
    torch.testing.assert_close(blueprint.weights(member, block.state(0))["state_dict"], dict(module.state_dict()))
