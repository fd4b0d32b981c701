"""Several workers on one host."""

import os
import subprocess
import sys

import pytest
from own_support import with_model, with_trainer
from support import events, exported, finish, history, resume, small, summary
from troubled_support import troubled

from tui_hpt.backend import queues
from tui_hpt.backend.crew import Worker
from tui_hpt.backend.seats import local_seats
from tui_hpt.config.methods import METHODS
from tui_hpt.engine.messages import Train
from tui_hpt.errors import InputError


def losses(run):
    return [float(value) for row in history(run) for name, value in row.items() if "loss" in name and value]


@pytest.mark.usefixtures("own_code")
@pytest.mark.parametrize("method", [name for name in METHODS if name != "search"])  # It goes by the order of results.
@pytest.mark.slow
def test_trainers_score_the_same_on_any_number_of_workers(method):
    one, three = (finish(with_trainer(method, f"compute.workers={count}")) for count in (1, 3))
    assert exported(one, "history") == exported(three, "history")
    assert summary(one)["best"] == summary(three)["best"]


@pytest.mark.usefixtures("own_code")
@pytest.mark.parametrize("method", ["pbt", "halving", "compare"])
@pytest.mark.parametrize(
    "make", [small, lambda method, *more: with_model(method, "code.model=own.py:sequential", *more)]
)
@pytest.mark.slow
def test_stacked_members_agree_up_to_rounding_and_resume_on_other_workers(method, make):
    spread = resume(finish(make(method, "compute.workers=2", "train.steps=12")), "compute.workers=3", "train.steps=24")
    local = finish(make(method))
    assert events(spread, "add") == events(local, "add")
    assert losses(spread) == pytest.approx(losses(local), rel=1e-3)


def test_a_worker_that_falls_idle_takes_members_from_a_busy_one(monkeypatch):
    monkeypatch.setattr(queues, "WORTH_MOVING", 0)
    send, trained_by = Worker.send, set()

    def spy(worker, command):
        trained_by.update(
            (work.member, worker.seat.number) for work in (command.work if isinstance(command, Train) else ())
        )
        send(worker, command)

    monkeypatch.setattr(Worker, "send", spy)
    failing = "data.trouble=exception", "data.unlucky=[1, 3]", "data.step=0"
    run = finish(troubled("compute.workers=2", "data.pause=0.05", "train.steps=20", *failing))
    assert trained_by & {(0, 1), (2, 1)}, "both began on the first worker"
    assert history(run) == history(finish(troubled("train.steps=20", *failing)))


@pytest.mark.parametrize(
    ("workers", "share", "cards"),
    [(2, "", ["7", "5"]), (4, 0.5, ["7", "7", "5", "5"]), (3, 0.4, ["7", "7", "5"]), (2, 2, ["7,5", "4,6"])],
)
def test_workers_take_the_least_used_cards(workers, share, cards, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    preset = small("pbt", f"compute.workers={workers}", f"compute.gpus_per_worker={share}")
    assert [seat.cards for seat in local_seats(preset, {}, lambda: [3, 1, 0, 2])] == cards
    if share:
        with pytest.raises(InputError, match="can never start"):
            local_seats(preset, {}, lambda: [0])


def test_workers_share_the_cards_out_where_there_are_too_few(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    seats = local_seats(small("pbt", "compute.workers=5"), {}, lambda: [3, 1])
    assert [(seat.cards, seat.share) for seat in seats] == [("3", 1 / 3), ("1", 0.5)] * 2 + [("3", 1 / 3)]


def test_each_worker_gets_cores_of_its_own(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(2, 9)))
    preset = small("pbt", "compute.workers=3", "compute.threads=2", "device=cpu")
    assert [seat.cores for seat in local_seats(preset, {}, list)] == [[2, 3], [4, 5], [6, 7]]


def test_with_the_users_code_the_runner_imports_neither_torch_nor_ray():
    troubled()
    script = (
        "import sys; from pathlib import Path\n"
        "from tui_hpt.config import loading; from tui_hpt.hosting.host import Host\n"
        "Host().start(loading.load(Path('troubled.toml'), ['compute.workers=2']), 'test').ended.result()\n"
        "print({'torch', 'ray', 'troubled'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
