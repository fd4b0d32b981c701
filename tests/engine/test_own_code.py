import json
import math
import shutil
from collections import namedtuple
from pathlib import Path

import pytest
import tomlkit
import torch
from support import (
    ROOT,
    assert_survives_kills,
    cli,
    events,
    exported,
    finish,
    history,
    resume,
    small,
    strict_json,
    summary,
    table,
)

from tui_hpt import usercode
from tui_hpt.config import loading
from tui_hpt.config.methods import METHODS
from tui_hpt.data import sources
from tui_hpt.engine import storage
from tui_hpt.engine.module_block import LoneBlock
from tui_hpt.engine.modules import ModuleBlueprint
from tui_hpt.engine.population import Member
from tui_hpt.engine.task import Task
from tui_hpt.errors import InputError, Problem
from tui_hpt.journal import runs
from tui_hpt.views.replay import best_preset

CODE = """
import random, numpy, torch
from torch import nn

def normed(params):
    [width] = params.get("hidden", [8])
    if params.get("poison") == "build":
        raise ValueError("bad [/build")
    layers = nn.Linear(13, width), nn.BatchNorm1d(width), nn.Tanh(), nn.Dropout(params.get("dropout", 0))
    return nn.Sequential(*layers, nn.Linear(width, 3))

class Recurrent(nn.Module):
    def __init__(self, params, context):
        super().__init__()
        self.cell, self.head = nn.GRU(1, 4, batch_first=True), nn.Linear(4, context["outputs"])

    def forward(self, x):
        return self.head(self.cell(x[:, :, None])[1][0])

class Branching(nn.Linear):
    def __init__(self, params):
        super().__init__(13, 3)

    def forward(self, x):
        y = super().forward(x)
        return y if y.sum() > 0 else 2 * y

class Counting(Branching):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return nn.Linear.forward(self, x)

def one_logit(params, context):
    return nn.Linear(context["inputs"], 1)

def bce(outputs, targets):
    return nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], targets.float())

def auc(outputs, targets):
    from sklearn.metrics import roc_auc_score
    return roc_auc_score(targets, outputs[:, -1])

class Sign(torch.optim.Optimizer):
    def __init__(self, weights, lr, boost=1.0):
        super().__init__(weights, {"lr": lr, "boost": boost})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weights in group["params"]:
                weights -= group["lr"] * group["boost"] * weights.grad.sign()

class Trainer:
    def __init__(self, params, context):
        self.params, self.context = params, context
        self.x = torch.randn(params.get("hidden", [2])[0])
        self.extra = {"array": numpy.zeros(2), "number": numpy.float32(1), "set": {1}, "bytes": b"x"}
        params.get("optimizer"), params.get("poison")

    def train(self, steps, params):
        print("a user's print")
        if self.params.get("poison") == "train":
            raise ValueError("bad [/train")
        for _ in range(steps):
            noise = torch.randn(len(self.x)) + random.gauss(0, 1) + numpy.random.randn()
            self.x -= params.get("lr", 0.1) * (self.x + 0.1 * noise)
        return self.x.square().sum()

    def evaluate(self):
        return {"distance": self.x.norm(), "draw": random.random() + numpy.random.rand() + torch.rand(())}

    def test(self):
        return {"width": len(self.x), "total": self.context["total_steps"], "own": self.context["data"]["own"]}

    def state_dict(self):
        return {"x": self.x, "extra": self.extra}

    def load_state_dict(self, state):
        self.x.copy_(state["x"])
        self.extra = state["extra"]

class Forgetful(Trainer):
    def state_dict(self):
        return {"noise": self.__dict__.setdefault("noise", torch.rand(3))}

    def load_state_dict(self, state):
        pass

class Short(Trainer):
    def train(self, steps):
        pass

class Deaf(Trainer):
    def __init__(self, params, context):
        super().__init__(params, context)
        self.rate = params["lr"]

    def train(self, steps, params):
        self.x *= 1 - self.rate

class Silent(Trainer):
    def train(self, steps, params):
        super().train(steps, params)

class Unsaved(Trainer):
    def state_dict(self):
        return {"model": nn.Linear(1, 1)}
"""


@pytest.fixture(autouse=True)
def code():
    Path("own.py").write_text(CODE)
    yield
    usercode.forget()


def model_table(method):
    return table(method) | {"code": {"model": f"{Path.cwd()}/own.py:normed"}}


def trainer_table(method):
    made = table(method) | {"data": {"own": 7}, "code": {"trainer": f"{Path.cwd()}/own.py:Trainer", "mutable": "lr"}}
    made["train"] |= {"metric": "distance", "direction": "min"}
    made["params"] = made["params"] | ({} if "lr" in made["params"] or method == "lr-find" else {"lr": 0.1})
    return made


def with_model(method, *assignments):
    return loading.build(model_table(method), "test", assignments)


def with_trainer(method, *assignments):
    return loading.build(trainer_table(method), "test", assignments)


def block_of(builder, each):
    preset = with_model("train", f"code.model=own.py:{builder}")
    task = Task(preset, sources.load(preset), torch.device("cpu"), lambda params: 100)
    blueprint = ModuleBlueprint(preset, task)
    members = [Member(at, {"batch_size": 32} | params, at, 0) for at, params in enumerate(each)]
    return blueprint.build(members, [None] * len(members)), blueprint, task


@pytest.mark.parametrize(
    ("builder", "count"), [("normed", 4), ("normed", 2), ("Recurrent", 1)], ids=["mapped", "in turn", "alone"]
)
def test_a_users_module_trains_as_in_a_plain_loop_and_is_scored_in_eval_mode(builder, count):
    each = [
        {"optimizer": "sgd", "momentum": 0.9, "lr": 0.01 * (at + 1), "schedule": "exponential", "gamma": 0.5}
        for at in range(count)
    ]
    block, blueprint, task = block_of(builder, each)
    assert isinstance(block, LoneBlock) == (count == 1)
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
        x, y, _ = task.feed.whole["valid"]
        assert scores["loss"] == pytest.approx(
            torch.nn.functional.cross_entropy(module.eval()(x), y[:, 0]).item(), rel=1e-4
        )


@pytest.mark.parametrize(
    ("builder", "stacks"), [("normed", True), ("Recurrent", False), ("Branching", False), ("Counting", False)]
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


@pytest.mark.parametrize("make", [with_model, with_trainer])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_works_on_a_users_code(method, make):
    result = summary(finish(make(method)))
    assert (result["status"], result["step"]) == ("finished", 24)
    assert method == "lr-find" or result["best"]["test"]


@pytest.mark.parametrize("make", [model_table, trainer_table])
def test_twenty_kills_change_nothing(make):
    assert_survives_kills(make("pbt"))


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


def test_each_trainer_has_its_own_global_streams():
    few, many = (history(finish(with_trainer("random", f"method.population={count}"))) for count in (1, 3))
    assert few == [row for row in many if row["member"] == "0"]
    assert len({row["valid_draw"] for row in many}) == len(many)
    copied = history(finish(with_trainer("pbt", "method.exploit=truncation")))
    assert len({row["valid_draw"] for row in copied}) == len(copied)


def test_a_copy_is_built_anew_with_its_donors_other_values_and_the_context_is_whole():
    run = finish(with_trainer("pbt", "params.hidden=choices([[2], [3], [4], [5]])", "method.exploit=truncation"))
    assert any(event["old"]["hidden"] != event["params"]["hidden"] for event in events(run, "replace"))
    best = summary(run)["best"]
    assert best["test"] == {"width": best["params"]["hidden"][0], "total": 24, "own": 7}
    assert not summary(run)["notes"]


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


def test_a_range_test_needs_a_loss():
    with pytest.raises(InputError, match="needs a loss"):
        finish(with_trainer("lr-find", "code.trainer=own.py:Silent"))


def test_prints_go_to_the_log_and_looking_imports_nothing():
    Path("p.toml").write_text(tomlkit.dumps(trainer_table("pbt")))
    done = cli("run", "p.toml", "--json")
    run = runs.find(strict_json(done.stdout)["id"])
    assert "a user's print" in run.log.read_text()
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
    assert "own.py" in cli("resume", "latest", "--set", "train.steps=40", status=2).stderr
    assert not Path("imported").exists()


def test_an_edited_file_and_its_neighbour_are_read_afresh():
    Path("main.py").write_text("import beside\ndef value(): return beside.VALUE")
    for value in (1, 22):
        Path("beside.py").write_text(f"VALUE = {value}")
        usercode.forget()
        assert usercode.load(f"{Path.cwd()}/main.py:value", "key")() == value


@pytest.mark.parametrize(("method", "loads"), [("random", 0), ("compare", 0), ("halving", 2)])
def test_members_that_wait_on_disk_are_not_swapped_needlessly(method, loads, monkeypatch):
    seen, load = [], storage.load
    monkeypatch.setattr(storage, "load", lambda source: seen.append(str(source)) or load(source))
    run = finish(with_trainer(method, "compute.resident=1", *["train.steps=16"] * (method == "halving")))
    assert sum("member-" in path for path in seen) <= loads
    assert method == "halving" or len(list(max(run.checkpoints.iterdir()).glob("member-*.pt"))) >= 2
    assert exported(run, "history") == exported(
        finish(with_trainer(method, *["train.steps=16"] * (method == "halving"))), "history"
    )


def test_a_disk_that_is_too_small_is_refused_at_the_start(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(10**6))
    with pytest.raises(InputError, match=r"needs about \d+\.\d MB of disk"):
        finish(with_model("pbt", "params.hidden=[5000]"))


def example(name, *assignments):
    return loading.load(ROOT / "examples" / name / "preset.toml", assignments)


def test_the_toy_problem():
    def last_scores(*assignments):
        return [float(row["valid_q"]) for row in history(finish(example("toy", *assignments)))[-2:]]

    assert min(last_scores()) > 1.19
    assert last_scores("method.name=random") == pytest.approx([0.39, 0.39])


def test_the_winners_schedule_replays_to_the_winners_score():
    run = finish(example("toy", "train.steps=40"))
    Path("best.toml").write_text(exported(run, "preset"))
    replay = loading.load(Path("best.toml"), ["seed=5"])
    assert len(replay.method.changes) > 1
    assert summary(finish(replay))["best"]["valid"] == summary(run)["best"]["valid"]


@pytest.mark.parametrize(
    ("name", "metric", "low", "high"),
    [("houses", "r2", 0.95, 1), ("cnn", "accuracy", 0.95, 1), ("transformer", "exact", 0.95, 1)],
)
def test_the_examples(name, metric, low, high):
    assert low <= summary(finish(example(name)))["best"]["test"][metric] <= high


@pytest.mark.parametrize("method", [name for name in METHODS if name != "lr-find"])
def test_every_methods_best_becomes_a_train_preset(method):
    run = finish(loading.build(table(method), "test"))
    preset = best_preset(run.read().view)
    assert preset.method.name == "train"
    assert not preset.space.priors
    if method not in ("pbt", "train", "compare"):
        assert json.dumps(preset.params) == json.dumps(summary(run)["best"]["params"])
    assert summary(resume(finish(preset)))["status"] == "finished"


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
