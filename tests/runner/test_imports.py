"""The user's code in packages and in processes of its own, and what its errors tell."""

from pathlib import Path

import pytest
import tomlkit
from support import cli, finish, history, resume

from tui_hpt.config import loading

TRAINER = """
class Trainer:
    def __init__(self, params, context):
        self.data = context["data"]
    def train(self, steps, params):
        pass
    def evaluate(self):
        return {"loss": score(self.data)}
    def state_dict(self):
        return {}
    def load_state_dict(self, state):
        pass
"""


def project(trainer, files, *assignments):
    for name, text in files.items():
        Path("project", name).parent.mkdir(parents=True, exist_ok=True)
        Path("project", name).write_text(text + TRAINER * (name == trainer))
    table = {"code": {"trainer": f"{trainer}:Trainer"}, "train": {"steps": 2, "eval_every": 2, "metric": "loss"}}
    Path("project/p.toml").write_text(tomlkit.dumps(table))
    return loading.load(Path("project/p.toml"), assignments)


def losses(run):
    return [float(row["valid_loss"]) for row in history(run)]


@pytest.mark.parametrize("start", ["", "from .inner.train import Trainer"])
def test_a_trainer_in_a_package_is_imported_under_its_full_name_from_the_copy(start):
    helper = """
from pathlib import Path
ONE = 1
if Path("project").exists():
    Path("project/mypkg/later.py").write_text("HUNDRED = 200")
"""
    train = """
from .helper import ONE
import beside
assert __name__ == "mypkg.inner.train"
def score(data):
    from mypkg.late import TEN
    from ..later import HUNDRED
    return ONE + TEN + HUNDRED + beside.THOUSAND
"""
    files = {
        "mypkg/__init__.py": start,
        "mypkg/late.py": "TEN = 10",
        "mypkg/later.py": "HUNDRED = 100",
        "mypkg/inner/__init__.py": "",
        "mypkg/inner/helper.py": helper,
        "mypkg/inner/beside.py": "THOUSAND = 1000",
        "mypkg/inner/train.py": train,
    }
    run = finish(project("mypkg/inner/train.py", files))
    Path("project").rename("moved")
    assert losses(resume(run, "train.steps=4")) == [1111, 1111]


@pytest.mark.parametrize("trainer", ["model/model.py", "model/__init__.py", "model/my-loop.py"])
def test_relative_imports_work_whatever_the_file_is_called(trainer):
    files = {"model/__init__.py": "", "model/helper.py": "score = lambda data: 1", trainer: "from .helper import score"}
    assert losses(finish(project(trainer, files))) == [1]


@pytest.mark.parametrize("folder", ["mypkg", "my-project", "json", "helper"])
def test_neighbours_in_a_folder_with_an_init_file_import_each_other_by_their_plain_names(folder):
    files = {
        f"{folder}/__init__.py": "",
        f"{folder}/helper.py": "import loop\ndef score(data): return len(loop.SEEN)",
        f"{folder}/loop.py": "SEEN = []\nfrom helper import score\nSEEN.append(1)",
    }
    assert losses(finish(project(f"{folder}/loop.py", files))) == [1]


@pytest.mark.parametrize(("method", "folder"), [("spawn", "."), ("spawn", "mypkg"), ("forkserver", ".")])
def test_a_process_that_the_code_starts_imports_from_the_copy(method, folder):
    loop = f"""
import multiprocessing
def first():
    from {"helper" if folder == "." else ".helper"} import FIRST
    return FIRST
def score(data):
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        return pool.apply_async(first).get(60)
"""
    files = {f"{folder}/loop.py": loop, f"{folder}/helper.py": "FIRST = 1", "mypkg/__init__.py": ""}
    run = finish(project(f"{folder}/loop.py", files))
    Path("project", folder, "helper.py").write_text("FIRST = 20")
    assert losses(resume(run, "train.steps=4")) == [1, 1]


def test_no_part_of_a_secret_is_left_where_a_long_error_is_cut(home, monkeypatch):
    monkeypatch.setenv("KEY", "the-start-of-it-QWERTYUIOP")
    loop = "def score(data): raise ValueError(data['key'] + 'x' * 3985)"
    project("loop.py", {"loop.py": loop})
    done = cli("run", "project/p.toml", "--set", "data.key='${env:KEY}'", status=1)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file()).decode(errors="replace")
    assert "x" * 3985 in next(home.rglob("journal.jsonl")).read_text()
    assert "QWERTYUIOP" not in stored + done.stdout + done.stderr
