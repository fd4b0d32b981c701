"""A script that starts warm cannot tell."""

import os
import sys
from pathlib import Path

import pytest
from script_support import with_command
from support import finish, history

LIBRARY = """
import os
with open("imports", "a") as file:
    print(__name__, file=file)
SETTING = float(os.environ.get("SETTING", 0))
"""


@pytest.fixture(autouse=True)
def libraries(monkeypatch):
    (folder := Path("site-packages")).mkdir()
    for name in ("first", "second"):
        (folder / f"{name}.py").write_text(LIBRARY)
    (folder / "threaded.py").write_text(
        "import threading, time\n(thread := threading.Thread(target=time.sleep, args=[99], daemon=True)).start()"
    )
    (folder / "drawing.py").write_text("import random\nrandom.random()")
    (folder / "seeding.py").write_text("import random\nrandom.seed(0)")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder.absolute()), *sys.path]))


def scores(source, *assignments, command="t.py"):
    Path("t.py").write_text(f"import os, sys\nlr = float(sys.argv[1])\n{source}\nprint('val_loss:', float(score))")
    rows = history(finish(with_command(f"{sys.executable} {command} {{lr}}", *assignments)))
    return [float(row["valid_val_loss"]) for row in rows], [float(row["lr"]) for row in rows]


def imports(name):
    return Path("imports").read_text().split().count(name)


@pytest.mark.parametrize(("warm", "count"), [("true", 2), ("false", 4)])
def test_libraries_are_imported_by_the_first_member_and_the_parent_and_the_scripts_own_modules_by_each(warm, count):
    Path("own.py").write_text(LIBRARY)
    scores("import first, own\ndef later():\n    import second\nlater()\nscore = 1", f"code.warm={warm}")
    assert (imports("first"), imports("second"), imports("own")) == (count, count, 4)


def test_a_variable_that_is_set_before_an_import_is_honoured():
    source = "import first\nos.environ['SETTING'] = '5'\nimport second\nscore = second.SETTING - first.SETTING"
    assert scores(source)[0] == [5] * 4 and imports("second") == 2


def test_so_is_one_that_differs_from_member_to_member():
    found, rates = scores("import first\nos.environ['SETTING'] = str(lr)\nimport second\nscore = second.SETTING")
    assert found == rates


@pytest.mark.parametrize("first", [0.5, 0.001])
def test_so_is_one_that_only_some_members_set(first):
    source = "if lr > 0.01:\n    os.environ['SETTING'] = '5'\nimport first\nscore = first.SETTING"
    found, rates = scores(source, f"method.start=[{{lr = {first}}}, {{lr = 0.002}}, {{lr = 0.2}}]")
    assert found == [5 * (rate > 0.01) for rate in rates]


def test_a_variable_that_changes_after_the_first_score_starts_no_member_again():
    source = "import first, time\nprint('val_loss: 2')\ntime.sleep(0.3)\nos.environ[f'LATE_{lr}'] = '1'\nscore = 1"
    assert scores(source)[0] == [2] * 4 + [1] * 4


@pytest.mark.parametrize("variable", ["PYTHONHASHSEED", "PL_GLOBAL_SEED"])
def test_a_variable_that_only_keeps_the_seed_does_not_end_the_warm_start(variable):
    scores(f"import first\nos.environ['{variable}'] = str(int(lr * 1e9))\nimport second\nscore = 1")
    assert (imports("first"), imports("second")) == (2, 2)


@pytest.mark.parametrize(("then", "setting"), [("pass", 3), ("del os.environ['SETTING']", 0)])
def test_nor_do_variables_that_are_cleared_and_put_back(then, setting, monkeypatch):
    monkeypatch.setenv("SETTING", "3")
    Path("site-packages/setting.py").write_text("import os\nos.environ['FROM_LIBRARY'] = '1'")
    clears = f"kept = os.environ.copy()\nos.environ.clear()\nos.environ.update(kept)\n{then}"
    assert scores(f"import first\n{clears}\nimport setting, second\nscore = second.SETTING")[0] == [setting] * 4
    assert (imports("first"), imports("second")) == (2, 2)


def test_nor_does_a_library_that_draws_from_an_unseeded_stream_but_one_that_seeds_it_does():
    assert len(set(scores("import random, drawing, first, seeding, second\nscore = random.random()")[0])) == 1
    assert (imports("first"), imports("second")) == (2, 4)


def test_a_library_with_a_thread_or_that_draws_from_a_seeded_stream_is_imported_afresh():
    assert scores("import first, threaded\nscore = threaded.thread.is_alive()")[0] == [1] * 4
    assert len(set(scores("import random\nrandom.seed(0)\nimport drawing\nscore = random.random()")[0])) == 1


@pytest.mark.parametrize("draw", ["random.random()", "numpy.random.rand()"])
def test_unseeded_streams_are_fresh(draw):
    assert len(set(scores(f"import random, numpy.random\nscore = {draw}")[0])) == 4


@pytest.mark.parametrize("command", ["t.py", "-m t"])
def test_it_is_the_main_module_with_its_own_path_and_ends_as_python_does(command):
    source = """
import atexit, first, multiprocessing
unclosed = open(f"unclosed-{lr}", "w")
unclosed.write("flushed")
def double(x):
    return 2 * x
score = os.path.samefile(__file__, "t.py") and os.path.samefile(sys.path[0], ".") and sys.argv[0].endswith("t.py")
if __name__ != "__main__":
    sys.stdout = open(os.devnull, "w")
else:
    atexit.register(lambda: open(f"exited-{lr}", "w").close())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        score = pool.apply(double, [score])
"""
    assert scores(source, "method.population=2", command=command)[0] == [2, 2]
    assert [path.read_text()[:7] for path in Path.cwd().glob("unclosed-*")] == ["flushed"] * 2
    assert len(list(Path.cwd().glob("exited-*"))) == 2
