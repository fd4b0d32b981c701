"""Copies are real: the workdir travels, and the rate that is reported is the rate that is used."""

import math
import os
from pathlib import Path

import pytest
import torch
from support import events, finish, history, resume, summary

from tui_hpt.config.loading import build
from tui_hpt.engine import storage, workdirs
from tui_hpt.errors import InputError

LOOPS = """
import math
from pathlib import Path
import torch
from torch.optim import lr_scheduler as schedulers

SCHEDULERS = {
    "none": lambda optimizer, lr: None,
    "lambda": lambda optimizer, lr: schedulers.LambdaLR(optimizer, lambda step: 0.99**step),
    "exponential": lambda optimizer, lr: schedulers.ExponentialLR(optimizer, 0.99),
    "sequence": lambda optimizer, lr: schedulers.SequentialLR(
        optimizer, [schedulers.LinearLR(optimizer, 0.1, 1, 10), schedulers.CosineAnnealingLR(optimizer, 50)], [10]
    ),
    "one-cycle": lambda optimizer, lr: schedulers.OneCycleLR(optimizer, lr, 50, cycle_momentum=False),
}


def made(kind, lr, share):
    weights = [torch.nn.Parameter(torch.ones(2)) for _ in range(2)]
    optimizer = torch.optim.SGD([{"params": weights[:1]}, {"params": weights[1:], "lr": lr * share}], lr)
    return weights, optimizer, SCHEDULERS[kind](optimizer, lr)


class Scheduled:
    def __init__(self, params, context):
        self.data = context["data"]
        self.weights, self.optimizer, self.scheduler = made(self.data["scheduler"], params["lr"], self.data["share"])

    def train(self, steps, params):
        for group, share in zip(self.optimizer.param_groups, (1, self.data["share"])):
            if params["lr"] and self.data["sets"]:
                group["lr"] = share * params["lr"]
        for _ in range(steps):
            self.optimizer.zero_grad()
            sum(one.square().sum() for one in self.weights).backward()
            self.optimizer.step()
            self.used = [group["lr"] for group in self.optimizer.param_groups]
            if self.scheduler:
                self.scheduler.step()

    def evaluate(self):
        return {"loss": self.weights[0].square().sum(), "first": self.used[0], "second": self.used[1]}

    def state_dict(self):
        state = {"weights": [one.data for one in self.weights], "optimizer": self.optimizer.state_dict()}
        return state | {"scheduler": self.scheduler and self.scheduler.state_dict()}

    def load_state_dict(self, state):
        for one, saved in zip(self.weights, state["weights"]):
            one.data.copy_(saved)
        self.optimizer.load_state_dict(state["optimizer"])
        if self.scheduler:
            self.scheduler.load_state_dict(state["scheduler"])


class HomeMade(Scheduled):
    def train(self, steps, params):
        params["lr"]
        for group in self.optimizer.param_groups:
            group.setdefault("initial_lr", group["lr"])
        super().train(steps, params)


class OnDisk:
    def __init__(self, params, context):
        self.file = Path(context["workdir"], "deep", "weight")
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text("1.0")

    def train(self, steps, params):
        self.file.write_text(str(float(self.file.read_text()) * (1 - params["lr"]) ** steps))

    def evaluate(self):
        return {"loss": float(self.file.read_text())}

    test = evaluate

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass
"""


def preset(trainer, *assignments):
    Path("loops.py").write_text(LOOPS)
    table = {
        "code": {"trainer": f"{Path.cwd()}/loops.py:{trainer}", "mutable": ["lr"]},
        "params": {"lr": "loguniform(1e-4, 0.1)"},
        "train": {"steps": 40, "eval_every": 4, "metric": "loss"},
        "method": {"name": "pbt", "population": 4, "exploit": "truncation"},
    }
    return build(table, "test", assignments)


def torchs_own_rates(kind, lr, share, step):
    exec(LOOPS, names := {})
    _, optimizer, scheduler = names["made"](kind, lr, share)
    for _ in range(step - 1 if scheduler else 0):
        optimizer.step()
        scheduler.step()
    return [group["lr"] for group in optimizer.param_groups]


@pytest.mark.parametrize(
    ("kind", "sets"),
    [
        ("none", True),
        ("lambda", True),
        ("none", False),
        ("lambda", False),
        ("exponential", False),
        ("sequence", False),
        ("one-cycle", False),
    ],
)
def test_the_schedule_takes_its_course_from_the_reported_rate(kind, sets):
    share = 0.1 if sets else 1
    run = finish(preset("Scheduled", f"data.scheduler={kind}", f"data.sets={str(sets).lower()}", f"data.share={share}"))
    assert len(events(run, "replace")) == 9
    for row in history(run):
        expected = torchs_own_rates(kind, float(row["lr"]), share, int(row["step"]))
        assert [float(row["valid_first"]), float(row["valid_second"])] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("trainer", "share"), [("HomeMade", 1), ("Scheduled", 0.1)])
def test_a_rate_that_cannot_be_applied_for_the_user_is_refused_with_the_cure(trainer, share):
    with pytest.raises(InputError, match="set every group's 'lr'"):
        finish(preset(trainer, "data.scheduler=none", "data.sets=false", f"data.share={share}"))


@pytest.mark.parametrize("setting", ["compute.workers=1", "compute.workers=2", "compute.resident=1"])
def test_the_workdir_travels_with_a_copy_a_checkpoint_and_the_export(setting):
    run = finish(preset("OnDisk", setting, "train.steps=20"))
    for file in run.folder.glob("work/*/deep/weight"):
        file.write_text("7.0")  # As if it had trained on beyond its checkpoint.
    rows = {(int(row["step"]), int(row["member"])): row for row in history(resume(run, "train.steps=40"))}
    donors = {(event["step"], event["member"]): event["donor"] for event in events(run, "replace")}
    assert len(donors) == 9
    for (step, member), row in rows.items():
        before = rows.get((step - 4, donors.get((step - 4, member), member)), {"valid_loss": 1})
        assert math.isclose(float(row["valid_loss"]), float(before["valid_loss"]) * (1 - float(row["lr"])) ** 4)
    best = summary(run)["best"]
    assert float(bytes(torch.load(run.best_weights)["files"]["deep/weight"].numpy())) == best["valid"]["loss"]
    assert best["test"] == best["valid"]


def test_a_workdir_comes_back_with_its_links_modes_and_empty_things_and_nothing_else():
    source, target = Path("source"), Path("target")
    (source / "empty").mkdir(parents=True)
    (source / "nothing").touch()
    (source / "script").write_text("#!")
    (source / "script").chmod(0o755)
    (source / "link").symlink_to("/etc")
    (target / "script").mkdir(parents=True)
    (target / "stale").touch()
    storage.save(workdirs.read(source), Path("saved.pt"))
    workdirs.restore(target, storage.load(Path("saved.pt")))
    assert sorted(path.name for path in target.iterdir()) == ["empty", "link", "nothing", "script"]
    assert os.access(target / "script", os.X_OK) and (target / "link").readlink() == Path("/etc")


@pytest.mark.parametrize("name", ["../outside", "link/outside"])
def test_a_saved_workdir_cannot_write_outside_itself(name):
    entry = {"bytes": torch.zeros(1, dtype=torch.uint8), "mode": 0o644, "time": 0}
    with pytest.raises(storage.Damaged):
        workdirs.restore(Path("target"), {"link": {"target": str(Path.cwd())}, name: entry})
    assert not Path("outside").exists()
