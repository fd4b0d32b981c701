from pathlib import Path

import pytest
from support import finish, history, summary

from tui_hpt.config import loading
from tui_hpt.errors import InputError

SOURCE = """
import os, random

def number(params):
    return -((params["x"] - 0.3) ** 2)

def several(params):
    if params["x"] > 0.8:
        os._exit(1)
    return {"error": params["x"], "size": 1 - params["x"] + random.random() / 1000}

def steps(params):
    try:
        for step in range(1, 10):
            yield {"error": params["x"] + 1 / step}
    finally:
        with open("closed", "a") as file:
            file.write(".")
"""


def run_of(function, *assignments):
    Path("cv.py").write_text(SOURCE)
    table = {"code": {"objective": f"cv.py:{function}"}, "params": {"x": "uniform(0, 1)"}}
    return finish(loading.build(table | {"method": {"name": "search", "trials": 20}}, "test", assignments, Path.cwd()))


def test_a_function_returns_a_number():
    run = run_of("number", "train.direction=max")
    assert summary(run)["best"]["params"]["x"] == pytest.approx(0.3, abs=0.03) and len(history(run)) == 20


def test_it_may_return_several_and_a_crash_fails_one_member_alone():
    more = "train.metric=['error', 'size']", "train.direction=['min', 'min']", "method.start=[{x = 0.5}, {x = 0.9}]"
    run = run_of("several", *more)
    view = run.read().view
    failed = [member for members in view.errors.values() for member in members]
    assert failed == [one.id for one in view.members.values() if one.params["x"] > 0.8]
    assert len(view.front.points()) > 3 and history(run) == history(run_of("several", *more))


def test_a_generator_is_stopped_early_and_closed():
    lengths = [member.last.step for member in run_of("steps", "train.metric=error").read().view.members.values()]
    assert min(lengths) < max(lengths) == 9 and Path("closed").read_text() == "." * 20


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ([], "train.direction"),
        (["train.metric=loss"], "gives no 'loss'"),
        (["train.metric=error", "params.y=uniform(0, 1)"], "never reads"),
    ],
)
def test_a_mistake_is_named(more, words):
    with pytest.raises(InputError, match=words):
        run_of("steps", *more)
