"""Copies are real: the workdir travels, and the rate that is reported is the rate that is used."""

import copy
import math
import os
from pathlib import Path

import pytest
import torch
from support import events, finish, history, resume, summary

from tui_hpt.config.loading import build
from tui_hpt.engine import storage
from tui_hpt.engine.trainers import workdirs
from tui_hpt.engine.trainers.learning_rates import RateKeeper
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
    "chain": lambda optimizer, lr: schedulers.ChainedScheduler(
        [schedulers.LinearLR(optimizer, 0.1, 1, 10), schedulers.ExponentialLR(optimizer, 0.9)]
    ),
    "floor": lambda optimizer, lr: schedulers.SequentialLR(
        optimizer, [schedulers.LinearLR(optimizer, 0.1, 1, 10), schedulers.CosineAnnealingLR(optimizer, 30, 1e-4)], [10]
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
        ("sequence", True),
        ("none", False),
        ("lambda", False),
        ("exponential", False),
        ("sequence", False),
        ("one-cycle", False),
    ],
)
@pytest.mark.slow
def test_the_schedule_takes_its_course_from_the_reported_rate(kind, sets):
    share = 0.1 if sets or kind == "sequence" else 1
    run = finish(preset("Scheduled", f"data.scheduler={kind}", f"data.sets={str(sets).lower()}", f"data.share={share}"))
    assert len(events(run, "replace")) == 9
    for row in history(run):
        expected = torchs_own_rates(kind, float(row["lr"]), share, int(row["step"]))
        assert [float(row["valid_first"]), float(row["valid_second"])] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("trainer", "share"), [("HomeMade", 1), ("Scheduled", 0.123456789)])
def test_a_rate_that_cannot_be_applied_for_the_user_is_refused_with_the_cure(trainer, share):
    with pytest.raises(InputError, match="set every group's 'lr'"):
        finish(preset(trainer, "data.scheduler=none", "data.sets=false", f"data.share={share}"))


RATES = [0.01 * math.e, 0.01 * math.e, 0.001 * math.pi, 0.001 * math.pi, 0.02 * math.pi, 0.003 * math.e]


def made(kind, lr, share):
    exec(LOOPS, names := {})
    return names["made"](kind, lr, share)[1:]


def calls(rates=RATES):
    keeper = RateKeeper()
    for old, new in zip(rates[:1] + rates, rates, strict=False):
        yield new, keeper.applying({"lr": old}, {"lr": new})


def step_and_tell(optimizer):
    optimizer.step()
    return [group["lr"] for group in optimizer.param_groups]


@pytest.mark.parametrize("kind", ["lambda", "exponential", "sequence", "chain", "floor", "one-cycle"])
@pytest.mark.parametrize("sets", ["nothing", "rates", "rates and bases"])
@pytest.mark.parametrize("scheduler_every", [1, 8])
@pytest.mark.slow
def test_every_step_has_the_rate_of_a_trainer_built_with_the_new_one(kind, sets, scheduler_every):
    optimizer, scheduler = made(kind, RATES[0], 0.1)
    shares, steps = (1, 1 if kind == "one-cycle" else 0.1), 0
    for lr, applying in calls():
        with applying:
            if sets != "nothing":
                for group, share in zip(optimizer.param_groups, shares, strict=True):
                    group["lr"] = lr * share
            if sets == "rates and bases" and kind != "one-cycle" and steps >= scheduler_every:
                for part in getattr(scheduler, "_schedulers", [scheduler]):
                    part.base_lrs = [lr * share for share in shares]
            used = []
            for _ in range(4):
                used.append((steps // scheduler_every + 1, step_and_tell(optimizer)))
                steps += 1
                if steps % scheduler_every == 0:
                    scheduler.step()
        for step, rates in used:
            assert rates == pytest.approx(torchs_own_rates(kind, lr, 0.1, step), rel=1e-9)


def test_a_group_with_a_constant_rate_keeps_it():
    optimizer, _ = made("none", RATES[0], 1)
    optimizer.param_groups[1]["lr"] = 3e-4
    for lr, applying in calls([*RATES, 3e-4, 0.1, 0.02]):
        with applying:
            assert step_and_tell(optimizer) == [lr, 3e-4]


def test_a_round_rate_in_a_round_proportion_could_be_either_and_is_refused():
    optimizer, _ = made("sequence", 0.01, 0.1)
    with pytest.raises(InputError, match="set every group's 'lr'"), RateKeeper().applying({"lr": 0.01}, {"lr": 0.02}):
        optimizer.step()


@pytest.mark.parametrize("kind", ["none", "exponential"])
def test_a_schedule_of_the_users_own_arithmetic_is_left_alone(kind):
    optimizer, _scheduler = made(kind, RATES[0], 1)
    for factor, (lr, applying) in zip([0.5, 1, 1, 0.7, 0.3, 0.1], calls(), strict=True):
        with applying:
            for group in optimizer.param_groups:
                group["lr"] = lr * factor
            assert step_and_tell(optimizer) == pytest.approx([lr * factor] * 2, rel=1e-12)


def test_a_scheduler_that_is_built_anew_in_each_call_starts_anew():
    optimizer, _ = made("none", RATES[0], 1)
    for lr, applying in calls():
        with applying:
            for group in optimizer.param_groups:
                group["lr"] = group["initial_lr"] = lr
            scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
            for step in range(3):
                assert step_and_tell(optimizer) == [lr * 0.5**step] * 2
                scheduler.step()


def test_a_rate_set_under_several_loose_schedulers_is_refused_with_the_cure():
    optimizer, first = made("exponential", RATES[0], 1)
    second = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    for stepped in (optimizer, first, second):
        stepped.step()
    optimizer.param_groups[0]["lr"] = RATES[0]
    with pytest.raises(InputError, match="ChainedScheduler"), next(calls())[1]:
        optimizer.step()


@pytest.mark.parametrize(
    ("name", "key", "old", "new"),
    [
        ("wd", "weight_decay", 0.01, 0.02),
        ("penalty", "weight_decay", 0.01 * math.pi, 0.02),
        ("momentum", "momentum", 0.9, 0.8),
        ("beta1", "betas", (0.8, 0.99), (0.7, 0.99)),
    ],
)
def test_another_setting_that_a_load_puts_back_is_refused_until_it_is_set(name, key, old, new):
    kind = torch.optim.Adam if key == "betas" else torch.optim.SGD
    donor, optimizer = (kind([torch.nn.Parameter(torch.ones(1))], 0.1, **{key: value}) for value in (old, new))
    optimizer.load_state_dict(copy.deepcopy(donor.state_dict()))
    values = [{name: value[0] if key == "betas" else value} for value in (old, new)]
    with pytest.raises(InputError, match=f"set each group's '{key}'"), RateKeeper().applying(*values):
        optimizer.step()
    with RateKeeper().applying(*values):
        optimizer.param_groups[0][key] = new
        optimizer.step()


@pytest.mark.parametrize(("name", "old"), [("dropout", 0.9), ("ema_momentum", 0.9), ("wd", 0.0)])
def test_a_setting_that_has_the_old_value_by_chance_is_not_refused(name, old):
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], 0.1, momentum=0.9, weight_decay=0.0)
    with RateKeeper().applying({name: old}, {name: 0.5}):
        optimizer.step()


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
