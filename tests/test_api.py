"""`tune`, `run` and `load`, and a user's own sampler or method."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pandas
import pytest
from support import finish, trials

import tui_hpt
from tui_hpt.config.loading import build
from tui_hpt.journal import runs

SPACE = {"x": "uniform(0, 1)"}
SCRIPT = """
import json, os, signal, sys, threading
import tui_hpt

print("the script runs", file=sys.stderr)
CENTRE = 0.3

def score(params):
    return (params["x"] - CENTRE) ** 2

def process():
    return os.getcwd(), dict(os.environ), list(sys.path), [signal.getsignal(one) for one in (1, 2, 15)], sys.stdout

before = process()
run = tui_hpt.tune(score, {"x": "uniform(0, 1)"}, trials=6, direction="min", name="mine")
assert process() == before and "torch" not in sys.modules
print(json.dumps([run.id, run.best.score, score(run.best.params)]))
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_importing_the_package_imports_nothing_else():
    listed = python("-c", "import sys, tui_hpt; print(*(one for one in sys.modules if one.startswith('tui_hpt')))")
    assert listed.stdout.split() == ["tui_hpt"]


def test_a_scripts_function_is_tuned_without_running_the_script_again_or_changing_its_process():
    Path("search.py").write_text(SCRIPT)
    first = python("search.py")
    run_id, score, recomputed = json.loads(first.stdout)
    assert score == recomputed and first.stderr.count("the script runs") == 1 and "Best: member" in first.stderr
    again = python("search.py")
    assert json.loads(again.stdout)[0] == run_id and "has finished" in again.stderr

    Path("search.py").write_text(SCRIPT.replace("** 2", "** 4"))
    with pytest.raises(subprocess.CalledProcessError) as failure:
        python("search.py")
    assert "differs in code.objective" in failure.value.stderr

    Path("search.py").write_text(SCRIPT.replace("trials=6", "trials=7"))
    assert json.loads(python("search.py").stdout)[0] == run_id and len(tui_hpt.load("mine").trials()) == 7

    Path("search.py").unlink()
    frame = tui_hpt.load("mine").resume({"method.trials": 8}, progress=False).trials()
    assert len(frame) == 8 and np.allclose(frame["valid_score"], (frame["x"] - 0.3) ** 2)


@pytest.mark.slow
def test_what_a_trial_saves_loads_in_the_script_and_its_error_names_the_scripts_line():
    source = """
    import copy, pickle, torch, tui_hpt, yaml

    class Kept:
        pass

    def score(params):
        torch.save({"params": params}, "checkpoint.pt")
        with open("kept.pickle", "wb") as file:
            pickle.dump([Kept(), yaml.safe_dump(params), copy.deepcopy(params)], file)
        return params["x"] / 0

    try:
        tui_hpt.tune(score, {"x": "uniform(0, 1)"}, trials=1, direction="min")
    except tui_hpt.Problem as problem:
        print(problem)
    kept, text, copied = pickle.load(open("kept.pickle", "rb"))
    assert type(kept) is Kept and type(copied) is dict
    assert torch.load("checkpoint.pt")["params"] == yaml.safe_load(text) == copied
    """
    Path("search.py").write_text(textwrap.dedent(source))
    assert 'search.py", line 11, in score\n    return params["x"] / 0' in python("search.py").stdout


def test_a_function_without_a_file_yields_scores_and_the_frames_hold_plain_values():
    cell = {"__name__": "__main__", "floor": np.float64(2)}
    exec(
        "def train(p):\n  for epoch in (1, 2): yield {'val_loss': floor + p['optim']['lr'] / epoch + len(p['tag'])}",
        cell,
    )
    space = {"optim": {"lr": "loguniform(1e-3, 1)"}, "tag": "choices(['=a', '=b'])"}
    run = tui_hpt.tune(cell["train"], space, metric="val_loss", trials=np.int64(4), progress=False)
    history, best = run.history(), run.best
    assert np.allclose(history["valid_val_loss"], 4 + history["optim.lr"] / history["step"])
    assert set(history["tag"]) <= {"=a", "=b"} and best.score == history["valid_val_loss"].min()
    assert best.score == pytest.approx(4 + best.params["optim"]["lr"] / best.step) and run.status == "finished"
    run.export("trials", "trials.csv")
    pandas.testing.assert_frame_equal(
        *(one.drop(columns="tag") for one in (run.trials(), pandas.read_csv("trials.csv")))
    )


@pytest.mark.slow
def test_a_command_and_a_preset_with_a_model_from_here():
    Path("train.py").write_text("import sys; print('val_loss', sys.argv[1].partition('=')[2])")
    best = tui_hpt.tune(
        f"{sys.executable} train.py --x~'uniform(0, 1)'", metric="val_loss", trials=3, progress=False
    ).best
    assert best.command.endswith(f"--x={best.score}")

    def build(params):
        import torch

        return torch.nn.Linear(4, 3)

    preset = {"data": {"source": "iris"}, "code": {"model": build}, "params": {"lr": 0.1}}
    run = tui_hpt.run(preset, {"train.steps": 100}, progress=False)
    assert run.best.valid["accuracy"] > 0.8 and run.summary()["best"]["test"] == run.best.test


def test_an_interrupt_stops_the_run_and_it_goes_on_later(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def slow(params):
        time.sleep(0.1)
        return params["x"]

    def interrupt():
        while not (found := runs.all_runs()) or not len(found[0].read().view.history):
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        tui_hpt.tune(slow, SPACE, trials=1000, direction="max")
    run = tui_hpt.load()
    assert run.status == "stopped"
    assert run.resume(wait=False).status == "running" and run.stop().status == "stopped"


@pytest.mark.parametrize(
    ("arguments", "kind", "cause"),
    [
        ({"direction": None}, tui_hpt.InputError, "direction"),
        ({"trials": 0}, tui_hpt.InputError, "trials"),
        ({"params": {"x": range(3)}}, tui_hpt.InputError, "params.x: a range cannot be stored"),
        ({"params": SPACE | {"p": "uniform(0, 1)"}}, tui_hpt.InputError, "params.p"),
        ({"objective": lambda p, lock=threading.Lock(): 0}, tui_hpt.InputError, "cannot be sent to a worker"),  # noqa: B008
        ({"objective": lambda params: params["x"] / 0}, tui_hpt.Problem, "ZeroDivisionError"),
    ],
)
def test_faults_are_raised_with_their_cause(arguments, kind, cause):
    usual = {"objective": lambda params: params["x"], "params": SPACE, "direction": "min", "trials": 3}
    with pytest.raises(kind, match=cause):
        tui_hpt.tune(**usual | arguments, progress=False)


@pytest.mark.slow
def test_stored_functions_go_once_no_run_names_them(home):
    for centre in (0.1, 0.2):
        tui_hpt.tune(lambda p, centre=centre: p["x"] - centre, SPACE, trials=1, direction="min", progress=False)
    runs.find("latest").delete()
    for folder in (home / "functions").iterdir():
        os.utime(folder, (0, 0))
    tui_hpt.tune(lambda p: p["x"], SPACE, trials=1, direction="min", progress=False)
    named = {Path(run.read().view.preset.code.objective).parent for run in runs.all_runs()}
    assert set((home / "functions").iterdir()) == named and len(named) == 2


def with_own(source, method):
    Path("mine.py").write_text(
        textwrap.dedent(source) + "\ndef score(p):\n    for step in range(4): yield p['x'] + p['y']"
    )
    table = {"code": {"objective": "mine.py:score"}, "train": {"direction": "min"}, "method": method}
    return build(table | {"params": SPACE | {"y": "uniform(0, 1)"}}, "test", folder=Path.cwd())


HALVING_SAMPLER = """
class Halves:
    def __init__(self, preset):
        self.high = preset.space.priors["x"].high

    def ask(self, members, count):
        return [{"x": min((one.params["x"] for one in members.values()), default=self.high) / 2}]
"""


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr("tui_hpt.codecopy.install", lambda copy: None)


@pytest.mark.usefixtures("in_this_process")
def test_a_users_sampler_gives_some_values_and_the_priors_the_rest():
    rows = trials(finish(with_own(HALVING_SAMPLER, {"name": "search", "trials": 4, "sampler": "mine.py:Halves"})))
    assert [float(row["x"]) for row in rows] == [0.5, 0.25, 0.125, 0.0625] and len({row["y"] for row in rows}) == 4


@pytest.mark.usefixtures("in_this_process")
def test_a_users_sampler_may_not_leave_the_priors():
    with pytest.raises(tui_hpt.Problem, match=r"it gave x = 2, but 2 lies outside"):
        finish(
            with_own(
                HALVING_SAMPLER.replace("/ 2", "* 2"), {"name": "search", "trials": 4, "sampler": "mine.py:Halves"}
            )
        )


@pytest.mark.usefixtures("in_this_process")
def test_a_users_method_stops_members_by_its_own_rule():
    source = """
    from tui_hpt.methods.decisions import drop
    from tui_hpt.methods.random_search import RandomSearch

    class Strict(RandomSearch):
        def on_results(self, members, results):
            poor = [drop(member, "cut") for member in members.alive() if member.last.score > 1]
            return poor + super().on_results(members, results)
    """
    rows = trials(finish(with_own(source, {"name": "random", "population": 8, "code": "mine.py:Strict"})))
    assert {(float(row["valid_score"]) > 1, row["steps"]) for row in rows} == {(True, "1"), (False, "4")}
    with pytest.raises(tui_hpt.InputError, match=r"subclass of tui_hpt\.methods\.search"):
        finish(with_own(source, {"name": "search", "trials": 2, "code": "mine.py:Strict"}))
