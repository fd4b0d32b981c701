"""What a branch inherits, and when its parent's result is still the best."""

import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support import exported, finish, history, resume, small

from tui_hpt.config.loading import build
from tui_hpt.derivation import replay
from tui_hpt.derivation.branch import origin
from tui_hpt.hosting.host import Host
from tui_hpt.views.importance import study_of
from tui_hpt.views.inherited import inherited_best, inherited_lead

BAD_RATES = "method.start=[{lr = 1e-4}, {lr = 2e-4}]", "method.population=2"
LOW_START = f"method.start=[{', '.join(['{lr = 2e-3}'] * 8)}]"
LIVELY_PBT = "train.metric=loss", "method.population=8", "method.exploit=tournament", LOW_START
TRAINER = """
class Trainer:
    def __init__(self, params, context):
        self.x, self.rate = 1.0, params["lr"]

    def train(self, steps, params):
        self.x *= (1 - self.rate) ** steps

    def evaluate(self):
        return {"loss": self.x}

    def state_dict(self):
        return {"x": self.x}

    def load_state_dict(self, state):
        self.x = state["x"]
"""
DATA = """
import pathlib
import numpy as np

def load():
    x = np.random.default_rng(int(pathlib.Path("seed.txt").read_text())).normal(size=(100, 3)).astype("float32")
    return x, (x[:, 0] > 0).astype("int64")
"""


def lineage(parent, *assignments):
    view = parent.read().view
    preset = build(view.preset.stored(), "test", assignments)
    return preset, origin(parent, view, preset)


def inherited(parent, *assignments):
    return lineage(parent, *assignments)[1].trials


def branch(parent, *assignments):
    preset, made = lineage(parent, *assignments)
    job = Host().start(preset, "test", origin=made)
    job.ended.result(timeout=120)
    return job.run


def result(run):
    """What `export preset` says about the training, less its description and seed."""
    table = tomllib.loads(exported(run, "preset"))
    return {key: table[key] for key in ("params", "method", "train")}


def cut_short(run, evaluations):
    """As if it had been killed after so many evaluations."""
    lines = run.journal.read_text().splitlines(keepends=True)
    scores = [at for at, line in enumerate(lines) if line.startswith('{"type":"scores"')]
    run.journal.write_text("".join(lines[: scores[evaluations]]))
    return run


@pytest.mark.parametrize("method", ["random", "halving", "pbt"])
def test_a_worse_branch_exports_its_ancestors_result(method):
    options = LIVELY_PBT if method == "pbt" else ("train.metric=loss", "method.population=6", "params.hidden=[8]")
    parent = finish(small(method, *options))
    child = branch(parent, *BAD_RATES)
    grandchild = branch(child, "seed=1")
    assert result(child) == result(grandchild) == result(parent)
    assert bool(result(parent)["method"].get("changes")) == (method == "pbt")
    best = parent.read().view.best
    view = grandchild.read().view
    found = inherited_best(view)
    assert (found["weights"], found["member"], found["step"]) == (parent.id, best.member, best.step)
    assert found["score"] == best.valid["loss"]
    assert f"Run {parent.id} holds its weights" in inherited_lead(view)


def test_of_two_hyperband_runs_the_better_finalist_is_exported():
    parent = finish(small("hyperband", "train.metric=loss"))
    outcomes = set()
    for seed in range(1, 6):
        child = branch(parent, f"seed={seed}")
        better = min((run.read().view for run in (parent, child)), key=lambda view: view.best.valid["loss"])
        assert result(child)["params"]["lr"] == better.best_params["lr"]
        outcomes.add(better.created.origin is None)
    assert outcomes == {True, False}


def test_a_better_branch_keeps_its_own_winner():
    child = branch(finish(small("random", *BAD_RATES)), "method.start=[{lr = 0.1}]")
    assert result(child)["params"]["lr"] == 0.1
    assert inherited_lead(child.read().view) is inherited_best(child.read().view) is None


def test_the_best_trial_inside_the_priors_leads_though_nobody_kept_its_weights():
    parent = finish(small("random", "train.metric=loss", "method.start=[{lr = 0.1}, {lr = 0.01}, {lr = 1e-3}]"))
    child = branch(parent, *BAD_RATES, "params.lr=loguniform(1e-4, 0.01)")
    assert result(child)["params"]["lr"] == 0.01
    assert "No run kept its weights" in inherited_lead(child.read().view)


def test_validation_loss_decides_a_tie_with_the_parent():
    def only(rate):
        return f"method.start=[{{lr = {rate}}}]", "method.population=1", "train.steps=200", "train.eval_every=200"

    rates = [0.02, 0.021]
    rows = [history(finish(small("random", *only(rate))))[0] for rate in rates]
    assert rows[0]["valid_accuracy"] == rows[1]["valid_accuracy"]
    better = float(min(rows, key=lambda row: float(row["valid_loss"]))["lr"])
    for first, second in (rates, rates[::-1]):
        assert result(branch(finish(small("random", *only(first))), *only(second)))["params"]["lr"] == better


def test_halving_compares_at_the_branchs_budget():
    parent = finish(small("halving", "train.metric=loss", "params.hidden=[8]", "method.start=[{lr = 0.03}]"))
    assert result(branch(parent, *BAD_RATES, "train.steps=48"))["params"]["lr"] <= 2e-4
    shorter = branch(parent, *BAD_RATES, "train.steps=8").read().view
    at_8 = min(float(row["valid_loss"]) for row in history(parent) if row["step"] == "8")
    assert inherited_best(shorter)["score"] == at_8


def test_a_schedule_that_leaves_the_priors_or_the_budget_does_not_lead():
    parent = finish(small("pbt", *LIVELY_PBT))
    shorter = inherited_best(branch(parent, *BAD_RATES, "train.steps=12").read().view)
    assert shorter["score"] == min(float(row["valid_loss"]) for row in history(parent) if int(row["step"]) <= 12)
    top = 0.99 * result(parent)["params"]["lr"]
    narrower = result(branch(parent, *BAD_RATES, f"params.lr=loguniform(1e-4, {top})"))
    assert all(stage["params"]["lr"] <= top for stage in (narrower, *narrower["method"].get("changes", [])))


def test_a_comparison_is_won_by_the_mean_over_all_seeds():
    def losses(run):
        last = [row for row in history(run) if row["step"] == "24"]
        return np.array([float(row["valid_loss"]) for row in last]).reshape(len(rates), -1)

    rates = [0.05, 0.1, 0.2]
    options = "params.optimizer=adam", f"params.lr=choices({rates})", "train.metric=loss"
    parent = finish(small("compare", *options, "method.seeds=4"))
    overruled = 0
    for seed in range(1, 5):
        child = branch(parent, f"seed={seed}", "method.seeds=1")
        means = np.hstack([losses(parent), losses(child)]).mean(axis=1)
        assert result(child)["params"]["lr"] == rates[means.argmin()]
        if means.argmin() != losses(child).argmin():
            overruled += 1
            assert inherited_best(child.read().view)["score"] == pytest.approx(means.min())
    assert overruled


def test_a_seed_that_is_trained_again_counts_once():
    child = branch(finish(small("compare")), "method.seeds=3")
    assert len(study_of(child.read().view).trials) == 2 * 3


@pytest.mark.parametrize(
    ("method", "options", "change", "inherits"),
    [
        ("random", ["data.source=diabetes"], "train.loss=mae", False),
        ("random", [], "compute.precision=tf32", False),
        ("random", ["train.patience=8"], "train.min_delta=0.1", False),
        ("random", [], "train.eval_every=12", False),
        ("random", [], "train.metric=accuracy", True),
        ("random", [], "compute.threads=1", True),
        ("compare", [], "method.variants=[{label = 'a'}, {label = 'b', params = {lr = 0.1}}]", True),
        ("halving", [], "train.steps=48", True),
        ("halving", ["params.schedule=cosine"], "train.steps=48", False),
        ("halving", ["params.schedule=cosine", "train.steps="], "method.rung=16", False),
        ("pbt", [], "train.steps=48", True),
        ("pbt", [], "train.eval_every=8", False),
    ],
)
def test_which_changes_give_scores_another_meaning(method, options, change, inherits):
    assert bool(inherited(finish(small(method, *options)), change)) == inherits


def test_a_budget_in_steps_becomes_one_in_epochs_where_the_branch_counts_those():
    parent = finish(small("halving", "train.epochs=4", "train.eval_every=1 epoch", "method.rung=1 epoch"))
    assert {trial.budget for trial in inherited(parent, "params.batch_size=choices([16, 32])")} == {1, 2}


def test_an_edited_trainer_passes_nothing_on_even_after_a_forced_resume():
    Path("loop.py").write_text(TRAINER)
    table = {"code": {"trainer": f"{Path('loop.py').absolute()}:Trainer"}, "params": {"lr": "uniform(0, 0.5)"}}
    table |= {"train": {"steps": 4, "eval_every": 2, "metric": "loss"}, "method": {"name": "random", "population": 3}}
    parent = finish(build(table, "test"))
    assert len(inherited(parent)) == 3
    Path("loop.py").write_text(TRAINER.replace('"loss": self.x', '"loss": 100 * self.x'))
    child = branch(parent).read().view
    assert child.inherited == [] and "loop.py changed" in child.created.origin.note
    assert replay.best_preset(child).params == child.best_params


def test_a_parent_that_was_forced_on_after_a_change_passes_nothing_on():
    Path("data.py").write_text(DATA)
    Path("seed.txt").write_text("0")
    parent = finish(small("halving", "data.source=data.py:load"))
    assert inherited(parent)
    Path("seed.txt").write_text("1")
    resume(resume(parent, "train.steps=28", force=True), "train.steps=32")
    assert inherited(parent) == []


def test_a_data_function_that_returns_something_else_is_noticed_at_the_start():
    Path("data.py").write_text(DATA)
    Path("seed.txt").write_text("0")
    parent = finish(small("random", "data.source=data.py:load", "method.start=[{lr = 0.1}]"))
    assert len(branch(parent, *BAD_RATES).read().view.inherited) == 3
    Path("seed.txt").write_text("1")
    child = branch(parent, *BAD_RATES)
    assert child.read().view.inherited == []
    assert result(child)["params"]["lr"] <= 2e-4
    assert len(inherited(child)) == 2

    from tui_hpt.analysis.inheritance import note

    assert note(child.read().view).endswith("would mean something else: the data changed")


def test_trials_of_another_length_stay_out_of_importance():
    after_a_kill = branch(cut_short(finish(small("random")), 2))
    extended = resume(branch(finish(small("random"))), "train.steps=48")
    for run in (after_a_kill, extended):
        assert len(study_of(run.read().view).trials) == 3


def test_pbts_default_interval_follows_its_budget_into_branches_and_exports():
    parent = finish(small("pbt", "train.eval_every=", "train.steps=40"))
    assert result(parent)["train"]["eval_every"] == int(history(parent)[0]["step"]) == 4
    assert inherited(parent, "train.steps=80", "train.eval_every=4") and not inherited(parent, "train.steps=80")


def test_values_inside_tables_are_inherited_and_exported_in_their_tables():
    Path("loop.py").write_text(
        TRAINER.replace('params["lr"]', 'params["optim"]["decay"]').replace("self.rate)", 'params["optim"]["lr"])')
    )
    table = {"code": {"trainer": f"{Path('loop.py').absolute()}:Trainer", "mutable": ["optim.lr"]}}
    table["params"] = {"optim": {"lr": "uniform(0, 0.5)", "decay": 0.5}, "head": {"width": 4}}
    table["train"] = {"steps": 8, "eval_every": 1, "metric": "loss"}
    table["method"] = {"name": "pbt", "exploit": "tournament", "population": 8}
    table["method"]["start"] = [{"optim.lr": 0.1 + member / 1000} for member in range(8)]
    parent = finish(build(table, "test"))
    best = result(parent)
    assert best["params"]["optim"].keys() == {"lr", "decay"}
    assert {tuple(change["params"]["optim"]) for change in best["method"]["changes"]} == {("lr",)}
    child = branch(parent, "method.population=2", "method.start=[{optim.lr = 0}, {optim.lr = 0}]")
    assert result(child) == best
    assert inherited(parent, "params.head.width=choices([4, 8])")


def test_the_lead_is_found_without_scikit_learn():
    child = branch(finish(small("random", "method.start=[{lr = 0.1}]")), *BAD_RATES)
    code = f"""
import sys
from tui_hpt.journal import runs
from tui_hpt.views.inherited import inherited_lead
assert inherited_lead(runs.find({child.id!r}).read().view)
assert not {{"sklearn", "scipy", "torch"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_inherited_result_is_exported_without_its_password():
    Path("loop.py").write_text(TRAINER.replace("self.x *=", "params['password']; self.x *="))
    table = {"code": {"trainer": f"{Path('loop.py').absolute()}:Trainer"}, "train": {"steps": 4, "metric": "loss"}}
    table |= {"params": {"lr": "uniform(0, 0.5)", "password": "hunter22"}, "method": {"name": "random"}}
    preset = exported(branch(finish(build(table, "test")), *BAD_RATES), "preset")
    assert "has not beaten" in preset and "hunter22" not in preset
