"""The stand-in for wandb, in a Python of its own that has no other package."""

import ast
import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch

from tui_hpt.scripts.for_wandb import STAND_INS
from tui_hpt.scripts.stand_ins.wandb._history import History

PREAMBLE = """
import os, wandb
os.environ.update(HPT_TUI_PARAMS='{"lr": 0.5, "net": {"depth": 3}}', HPT_TUI_WANDB_LOG="log.jsonl")
"""
"""The variables are set after the import, as they are for a member that is forked from a warm parent."""


def run_script(code, status=0):
    Path("log.jsonl").touch()
    command = [sys.executable, "-S", "-c", PREAMBLE + textwrap.dedent(code)]
    done = subprocess.run(command, env={"PYTHONPATH": str(STAND_INS)}, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def rows():
    return list(map(json.loads, Path("log.jsonl").read_text().splitlines()))


def test_the_sweeps_values_win_and_the_scripts_others_stay():
    done = run_script("""
        import argparse, copy, json, pickle
        run = wandb.init(project="p", config=argparse.Namespace(lr=1, values=2, net={"depth": 1, "width": 8}))
        config = wandb.config
        config.lr = 2
        config.update({"lr": 3, "net": {"depth": 0}, "epochs": 4}, allow_val_change=True)
        config.setdefaults({"epochs": 5, "seed": 6})
        assert run is wandb.run and config is run.config and "lr" in config and not hasattr(config, "other")
        assert (config.lr, config["net"]["depth"], config.values, config.get("other", 7)) == (0.5, 3, 2, 7)
        assert dict(**config) == dict(config.items()) == dict(pickle.loads(pickle.dumps(copy.deepcopy(config))))
        wandb.finish()
        assert wandb.run is None
        print(json.dumps(config.as_dict()))
    """)
    assert json.loads(done.stdout) == {"lr": 0.5, "net": {"depth": 3, "width": 8}, "values": 2, "epochs": 4, "seed": 6}


def test_each_step_is_one_row_and_the_last_is_not_lost_in_a_crash():
    code = """
        run = wandb.init()
        wandb.log({"a": 1}, commit=False)
        wandb.log({"val": {"b": 2}, "text": "3", "picture": wandb.Image("x.png")})
        run.log({"a": 3}, step=10)
        run.log({"a": 4, "c": 5}, step=10)
        run.log({"a": 6}, step=20)
        run.summary["best"] = wandb.summary["a"] + run.step
        run.log({"c": 7}, step=20)
        raise KeyError
    """
    run_script(code, status=1)
    assert rows() == [{"a": 1, "val.b": 2}, {"a": 4, "c": 5}, {"best": 26}, {"a": 6, "c": 7}]


def test_tensors_and_numpys_numbers_are_numbers():
    scores = {"a": torch.ones(1, requires_grad=True) / 4, "b": np.float32(0.5), "c": np.int64(2), "d": np.inf}
    History("log.jsonl").add(scores | {"e": torch.ones(2), "f": np.ones((2, 2)), "g": np.str_("1")}, None, None)
    assert rows() == [{"a": 0.25, "b": 0.5, "c": 2, "d": np.inf}]


def test_what_only_wandbs_pages_would_show_does_no_harm():
    run_script("""
        import importlib.metadata, random
        from wandb.sdk.lib import RunDisabled
        from wandb.wandb_run import Run
        state = random.getstate()
        assert wandb.login(key="k") and importlib.metadata.version("wandb") == wandb.__version__
        with wandb.init(id=wandb.util.generate_id(), settings=wandb.Settings(start_method="fork")) as run:
            wandb.watch(object(), log="all"), wandb.define_metric("a", summary="min"), wandb.save("*.pt")
            table, artifact = wandb.Table(columns=["a"]), wandb.Artifact("model", type="model")
            table.add_data(1), artifact.add_file("model.pt"), run.log_artifact(artifact).wait()
            with artifact.new_file("notes.txt") as file:
                file.write("text")
            open(os.path.join(run.dir, "model.pt"), "w").close()
            run.alert(title="Done", level=wandb.AlertLevel.WARN)
            run.log({"table": table, "bars": wandb.plot.bar(table, "a", "a"), "rows": len(table.data)})
        assert isinstance(run, Run) and wandb.run is None and random.getstate() == state
    """)
    assert rows() == [{"rows": 1}]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("wandb.init().use_artifact('data:v0')", "wandb.use_artifact needs W&B's servers"),
        ("wandb.restore('model.pt')", "wandb.restore needs W&B's servers"),
        ("wandb.Api()", "wandb.Api needs W&B's servers"),
        ("wandb.agent('id')", "Put the sweep in a YAML file"),
        ("wandb.config.get('lr', 1)", "Call wandb.init() before you use wandb.config"),
        ("wandb.log({})", "Call wandb.init() before wandb.log()"),
        ("wandb.init().log(0.5)", "takes a dict"),
        ("wandb.init().config.rate", "wandb.config has no 'rate'. It has: lr, net"),
        ("wandb.other", "offline stand-in for wandb has no wandb.other"),
    ],
)
def test_what_cannot_be_honoured_raises(code, message):
    assert message in run_script(code, status=1).stderr.splitlines()[-1]


def test_it_suits_an_old_python_and_imports_nothing_that_could_connect():
    for path in STAND_INS.rglob("*.py"):
        ast.parse(path.read_text(), feature_version=(3, 8))
    done = run_script("import sys; wandb.init().log({'a': 1}); wandb.finish(); print(*sys.modules)")
    assert "wandb" in done.stdout.split() and not {"_socket", "subprocess"} & {*done.stdout.split()}
