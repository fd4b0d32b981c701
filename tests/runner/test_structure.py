"""Results that must not depend on how the members are held, or on the order of the journal's lines."""

import errno
import fcntl

import pytest
from made_up import made_up, rates, scores
from support import finish, history, small, summary

from tui_hpt.errors import InputError
from tui_hpt.journal import lock, runs
from tui_hpt.journal.events import Best, Replace
from tui_hpt.outputs.listing import listed


@pytest.mark.parametrize("method", ["random", "pbt", "compare"])
def test_patience_does_not_depend_on_how_many_members_fit(method):
    def last_steps(*more):
        run = finish(small(method, "train.steps=400", "train.patience=12", "train.min_delta=0.02", *more))
        return {row["member"]: int(row["step"]) for row in history(run)}

    assert last_steps() == last_steps("compute.resident=1") == last_steps("compute.workers=2")
    assert max(last_steps().values()) < 400


def test_a_steered_copy_of_a_fresh_copy_descends_from_that_ones_donor():
    copies = [
        Replace(4, 1, 2, "truncation", {"lr": 0.25}, {"lr": 0.2}, 0.5, 0.9),
        Replace(4, 0, 1, "steered", {"lr": 0.25}, {"lr": 0.1}, 0.6, 0.9),
    ]
    events = [
        scores(4, accuracy=[0.6, 0.5, 0.9]),
        *copies,
        scores(8, accuracy=[1, 0.9, 0.9]),
        Best(8, 0, {"accuracy": 1}),
    ]
    schedule = summary(made_up("pbt", rates(0.1, 0.2, 0.3), events))["result"]["schedule"]
    assert [(stretch["member"], stretch["params"]["lr"]) for stretch in schedule] == [(2, 0.3), (0, 0.25)]


def test_a_file_system_without_locks_runs_one_writer_at_a_time(monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    assert listed(finish(small()))["status"] == "finished"
    run = runs.create(small(), "test")
    held = lock.RunLock(run)
    assert listed(run)["status"] == "running"
    with pytest.raises(InputError, match="running already"):
        lock.RunLock(run)
    held.heartbeat.born -= 1000  # As after a reboot, with its process id in use again.
    held.publish()
    assert listed(run)["status"] == "interrupted"
    held.release()
