"""A run trains the code as it was at its start, wherever the project has gone."""

import shutil
from pathlib import Path

import pytest
import tomlkit
from support import ROOT, cli, finish, history, resume, summary, until

from tui_hpt.config import loading
from tui_hpt.errors import InputError, Problem
from tui_hpt.hosting.host import Host

LOOP = """
import time
from pathlib import Path
from helper import FIRST

class Trainer:
    def __init__(self, params, context):
        self.step, self.wait = 0, context["data"].get("wait")
    def train(self, steps, params):
        self.step += steps
        while self.wait and self.step == 4 and not Path("edited").exists():
            time.sleep(0.01)
    def evaluate(self):
        scores = {"loss": FIRST, "beside": Path(__file__).with_name("beside.txt").exists()}
        if self.step >= 4:
            from tools.late import SECOND
            scores["loss"] += SECOND
        return scores
    def state_dict(self):
        return {"step": self.step}
    def load_state_dict(self, state):
        self.step = state["step"]
"""


def project(*assignments):
    Path("project/tools").mkdir(parents=True)
    files = {"loop.py": LOOP, "helper.py": "FIRST = 1", "tools/late.py": "SECOND = 10", "beside.txt": ""}
    for name, text in files.items():
        Path("project", name).write_text(text)
    table = {"code": {"trainer": "loop.py:Trainer"}, "train": {"steps": 2, "eval_every": 2, "metric": "loss"}}
    Path("project/p.toml").write_text(tomlkit.dumps(table))
    return loading.load(Path("project/p.toml"), assignments)


def edit():
    Path("project/helper.py").write_text("FIRST = 2")
    Path("project/tools/late.py").write_text("SECOND = 20")


def losses(run):
    return [float(row["valid_loss"]) for row in history(run)]


def test_an_edit_during_a_run_does_not_reach_even_a_module_that_is_imported_later():
    job = Host().start(project("train.steps=4", "data.wait=true"), "test")
    until(lambda: history(job.run))
    edit()
    Path("edited").touch()
    job.ended.result(60)
    assert losses(job.run) == [1, 11]


def test_a_resume_goes_on_with_its_own_copy_and_says_so_and_force_takes_the_edits():
    run = finish(project())
    edit()
    assert losses(resume(run, "train.steps=4")) == [1, 11]
    assert "own copy" in str(summary(run)["notes"]) and "helper.py" in str(summary(run)["notes"])
    assert losses(resume(run, "train.steps=6", force=True)) == [1, 11, 22]
    assert losses(resume(run, "train.steps=8")) == [1, 11, 22, 22]
    assert "own copy" not in str(summary(run)["notes"])


def test_a_branch_inherits_nothing_after_an_imported_module_was_edited():
    run = finish(project("method.name=random", "method.population=2", "train.steps=4"))
    Path("project/tools/late.py").write_text("SECOND = 20")
    assert "late.py changed" in cli("branch", run.id).stdout


@pytest.mark.parametrize("resumed_from", [".", "moved"])
def test_a_run_resumes_after_its_project_has_moved(resumed_from, monkeypatch):
    run = finish(project())
    Path("project").rename("moved")
    monkeypatch.chdir(resumed_from)
    rows = history(resume(resume(run, "train.steps=4"), "train.steps=6"))
    assert losses(run) == [1, 11, 11]
    assert float(rows[-1]["valid_beside"]) == (resumed_from == "moved")


@pytest.mark.parametrize("resumed_from", [".", "moved"])
def test_a_table_is_found_after_its_project_has_moved_and_refused_once_it_has_changed(resumed_from, monkeypatch):
    shutil.copytree(ROOT / "examples" / "houses", "project")
    settings = ["method.name=random", "method.population=2", "train.eval_every=4", "train.patience=0"]
    run, unbroken = (finish(loading.load(Path("project/preset.toml"), [*settings, f"train.steps={n}"])) for n in (4, 8))
    Path("project").rename("moved")
    monkeypatch.chdir(resumed_from)
    assert history(resume(run, "train.steps=8")) == history(unbroken)
    if resumed_from == "moved":
        Path("houses.csv").write_text(Path("houses.csv").read_text().replace("1", "2"))
        with pytest.raises(InputError, match="Changed since the run started"):
            resume(run, "train.steps=12")


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("def (")], ids=["gone", "broken"])
def test_a_forced_resume_that_fails_leaves_the_run_its_own_copy(spoil):
    run = finish(project())
    spoil(Path("project/loop.py"))
    with pytest.raises(Problem):
        resume(run, "train.steps=4", force=True)
    assert losses(resume(run, "train.steps=4")) == [1, 11]


def test_a_resume_from_the_wrong_folder_fails_no_member(monkeypatch):
    preset = project()
    Path("project/loop.py").write_text(LOOP + 'Trainer.evaluate = lambda _: {"loss": len(open(BESIDE).read())}\n')
    with Path("project/loop.py").open("a") as file:
        file.write('BESIDE = Path(__file__).with_name("beside.txt")')
    run = finish(preset)
    Path("project").rename("moved")
    with pytest.raises(InputError, match="resume from the folder that the project has moved to"):
        resume(run, "train.steps=4")
    monkeypatch.chdir("moved")
    assert losses(resume(run)) == [0, 0]


def test_a_resume_without_a_variable_leaves_the_run_as_it_was(monkeypatch):
    monkeypatch.setenv("WORD", "sesame")
    run = finish(project("data.word=${env:WORD}"))
    monkeypatch.delenv("WORD")
    with pytest.raises(InputError, match="WORD"):
        resume(run, "train.steps=4")
    assert summary(run)["status"] == "finished"
