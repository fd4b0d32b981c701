"""`run --name` as a requeued job repeats it: elsewhere, with other resources, and perhaps after a kill."""

import json
import os
import threading
import time

import pytest
from support import cli, exported, finish, preset_file, sets, small

from tui_hpt.config.amending import PLACEMENT, amend, changes
from tui_hpt.journal import lock, runs
from tui_hpt.journal.events import Amend
from tui_hpt.outputs.listing import listed, store_summary
from tui_hpt.runner.record import Record

AGAIN = "run", "small.toml", "--name", "job"


@pytest.fixture(autouse=True)
def small_file():
    preset_file()


def leave_heartbeat(run, age):
    path = run.folder / "pulse.json"
    path.write_text(json.dumps({"host": "elsewhere", "token": "theirs", "pid": 1}))
    os.utime(path, (time.time() - age,) * 2)


@pytest.mark.parametrize(
    "placement",
    [
        [],
        ["compute.address=node2:6379", "compute.workers=4", "compute.gpus_per_worker=0.5"],
        ["compute.devices=[1, 2]", "compute.threads=3", "device=cuda", "checkpoint.every=2m"],
    ],
)
def test_a_placement_carries_over_whole(placement):
    wanted = small("pbt", *placement)
    for before in (["compute.address=node1:6379", "compute.workers=2"], ["compute.devices=[0, 1, 3]"]):
        preset = small("pbt", *before)
        assert amend(preset, changes(preset, wanted, PLACEMENT)) == wanted


def test_a_name_goes_on_where_the_command_says_and_keeps_its_extension():
    run = runs.create(small("pbt", "train.steps=12", "compute.threads=1"), "small", "job")
    held = lock.RunLock(run)
    record = Record(held, store_summary)
    record.append([Amend(small("pbt", "compute.address=gone:6379", "compute.workers=4").stored())])
    record.close()
    held.release()
    cli(*AGAIN, *sets("train.steps=12", "compute.threads=1"))
    assert run.read().view.preset == small("pbt", "compute.threads=1")
    assert exported(run, "history") == exported(finish(small()), "history")

    journal = run.journal.read_bytes()
    assert "has finished" in cli(*AGAIN, *sets("compute.address=other:6379")).stderr
    assert run.journal.read_bytes() == journal
    assert "differs in seed." in cli(*AGAIN, *sets("seed=1", "compute.workers=2"), status=2).stderr


@pytest.mark.slow
def test_a_name_waits_out_the_heartbeat_of_a_killed_writer_on_another_host():
    run = runs.create(small(), "small", "job")
    leave_heartbeat(run, lock.STALE - 5)
    cli(*AGAIN)
    assert listed(run)["status"] == "finished"


def test_a_name_leaves_a_writer_on_another_host_alone():
    run, done = runs.create(small(), "small", "job"), threading.Event()
    leave_heartbeat(run, 0)

    def beat():
        while not done.wait(0.1):
            os.utime(run.folder / "pulse.json")

    threading.Thread(target=beat, daemon=True).start()
    began = time.monotonic()
    try:
        said = cli(*AGAIN, status=2).stderr
    finally:
        done.set()
    assert "last seen on elsewhere" in said and "running already on elsewhere" in said
    assert time.monotonic() - began < lock.STALE
