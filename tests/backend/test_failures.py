"""A failure belongs to one member, and what is not a member's fault never fails it."""

import errno
import os
from pathlib import Path

import pytest
import torch
from support import cli, events, finish, history, sets, small, summary
from troubled_support import PBT, processes, troubled, troubled_file

from tui_hpt import files
from tui_hpt.backend import blame, seats
from tui_hpt.backend.crew import Crew
from tui_hpt.engine.messages import Seat
from tui_hpt.errors import Problem
from tui_hpt.journal import runs
from tui_hpt.journal.member_logs import LARGEST, LogWriter
from tui_hpt.views import members
from tui_hpt.views.parts import text_of


def states(run):
    view = run.read().view
    return [text_of(members.state(view, member)) for member in view.members.values()]


def without(member, rows):
    return [row for row in rows if row["member"] != str(member)]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("trouble", "place", "words"),
    [
        ("exception", "train", ["in train", "ValueError: no luck"]),
        ("quit", "train", ["SystemExit: 3"]),
        ("memory", "train", ["torch.empty(10**15)", "allocate memory"]),
        ("segfault", "train", ['troubled.py", line', "in cause", "SIGSEGV"]),
        ("exit", "train", ["in cause", "exited with status 0"]),
        ("killed", "train", ["SIGKILL"]),
        ("poison", "train", ["device-side assert"]),
        ("hang", "train", ["in cause", "train.timeout"]),
        ("none", "score", ["gives no 'loss'"]),
        ("exception", "state", ["in state_dict"]),
        ("segfault", "state", ["in state_dict", "SIGSEGV"]),
    ],
)
@pytest.mark.slow
def test_that_member_fails_and_the_others_finish_as_if_it_had_not(trouble, place, words, workers):
    settings = f"data.trouble={trouble}", f"data.place={place}", f"compute.workers={workers}"
    more = {"hang": "train.timeout=1", "segfault": "checkpoint.every=1e-6"}.get(trouble, "train.timeout=")
    run = finish(troubled(*settings, more))
    assert (summary(run)["status"], states(run)) == ("finished", ["", "", "failed", ""])
    assert without(2, history(run)) == without(2, history(finish(troubled())))
    [note] = [note for note in summary(run)["notes"] if note.startswith("Member 2 failed")]
    assert all(word in note for word in words), note
    assert words[-1] in run.member_log(2).read_text()


@pytest.mark.parametrize(
    "trouble", ["memory", "segfault", "killed", "poison", "full-disk", "loader-killed", "fork", "child", "signal"]
)
def test_what_passes_or_is_ordinary_python_fails_nobody(trouble):
    run = finish(troubled(f"data.trouble={trouble}", "data.once=true"))
    assert Path("struck").exists() and not run.read().view.errors
    assert history(run) == history(finish(troubled()))


def test_a_member_whose_weights_cannot_be_saved_does_not_win():
    run = finish(troubled("data.trouble=exception", "data.place=state", "data.best=2"))
    best = summary(run)["best"]
    assert best["member"] in (1, 3) and best["test"]
    assert torch.load(run.best_weights)["member"] == best["member"]


@pytest.mark.parametrize("trouble", ["exception", "segfault"])
def test_a_test_that_fails_costs_only_the_test_score(trouble):
    result = summary(finish(troubled(f"data.trouble={trouble}", "data.place=test", "data.best=2")))
    assert (result["status"], result["best"]["member"], result["best"]["test"]) == ("finished", 2, None)
    assert "testing failed" in str(result["notes"])


def test_pbt_replaces_a_failed_member_and_never_calls_it_diverged():
    run = finish(troubled(*PBT, "data.trouble=segfault", "data.unlucky=[1]", "data.step=2"))
    assert [(one["member"], one["step"]) for one in events(run, "replace") if one["reason"] == "failed"] == [(1, 2)]
    assert "diverged" not in cli("show", run.id).stdout + run.journal.read_text()
    assert len(history(run)) == 16


@pytest.mark.parametrize("loss", ["raising_loss", "crashing_loss"])
def test_members_that_shared_a_block_are_tried_alone_before_one_is_blamed(loss):
    troubled_file()
    code = "code.model=troubled.py:Fragile", f"code.loss=troubled.py:{loss}", "params.hidden=", "params.dropout="
    space = "params.lr=loguniform(1e-3, 1e3)", "method.population=5", "train.metric=loss"
    start = "method.start=[{lr = 0.01}, {lr = 0.02}, {lr = 1e3}, {lr = 0.03}, {lr = 0.04}]"
    run = finish(small("random", *code, *space, start))
    assert states(run) == ["", "", "failed", "", ""]
    assert len(without(2, history(run))) == 4 * 6


def test_a_crash_while_models_are_built_fails_that_member():
    troubled_file()
    code = "code.model=troubled.py:crashing_build", "params.hidden=", "params.dropout=", "params.k=choices([0, 1, 2])"
    assert states(finish(small("random", *code, "method.start=[{k = 0}, {k = 2}, {k = 1}]"))) == ["", "failed", ""]


def test_those_that_share_a_card_stand_aside_while_a_member_is_tried_again_for_memory(monkeypatch):
    shared = [Seat(number, "cpu", 1, 0.5, cards="0") for number in range(2)]
    monkeypatch.setattr(seats, "local_seats", lambda *_: shared)
    listen, alone = Crew.listen, []

    def spy(crew, timeout):
        if Path("struck").exists() and any(one.batch and one.members() == [2] for one in crew.workers):
            alone.append(sum(one.link is not None for one in crew.workers) == 1)
        return listen(crew, timeout)

    monkeypatch.setattr(Crew, "listen", spy)
    run = finish(troubled("data.trouble=memory", "data.once=true", "compute.workers=2", "data.pause=0.02"))
    assert any(alone) and states(run) == [""] * 4


def test_if_the_first_members_fail_alike_the_run_ends_and_shows_why():
    many = "params.k=uniform(0, 99, discrete=True)", "method.population=100", f"data.unlucky={list(range(100))}"
    with pytest.raises(Problem, match=r"(?s)first 5 members failed alike.*ValueError: no luck"):
        finish(troubled(*many, "data.trouble=exception", "data.step=0"))
    assert len(history(runs.find("latest"))) == 5


def test_the_run_s_disk_staying_full_ends_the_run_and_fails_no_member(monkeypatch):
    monkeypatch.setattr(blame, "_DISK_WAITS", (0.01, 0.01))
    monkeypatch.setattr(blame, "_ROOM", 10**18)
    with pytest.raises(Problem, match="Make room"):
        finish(troubled("data.trouble=full-disk"))
    assert not runs.find("latest").read().view.errors


def test_a_member_that_alone_fills_another_disk_fails(monkeypatch):
    monkeypatch.setattr(blame, "_DISK_WAITS", (0.01, 0.01))
    monkeypatch.setattr(blame, "_ROOM", 0)
    run = finish(troubled("data.trouble=full-disk"))
    [(error, members)] = run.read().view.errors.items()
    assert members == [2] and "No space left" in error
    with pytest.raises(Problem, match="A disk that your code writes to stays full"):
        finish(troubled("data.trouble=full-disk", "data.unlucky=[0, 1, 2, 3]"))


def test_a_disk_that_is_full_for_a_moment_does_not_end_the_run(monkeypatch):
    write, refusals = os.pwrite, [OSError(errno.ENOSPC, "No space left on device")]

    def full_once(*given):
        if refusals and b"scores" in bytes(given[1]):
            raise refusals.pop()
        return write(*given)

    monkeypatch.setattr(files.os, "pwrite", full_once)
    assert history(finish(small())) == history(finish(small()))
    assert not refusals


def test_a_log_is_capped_and_keeps_its_start_and_its_end():
    run = finish(troubled("data.trouble=flood", "data.step=8"))
    assert run.member_log(2).stat().st_size < LARGEST
    shown = cli("logs", run.id, "2").stdout
    assert shown.startswith("k 2 trains from step 0") and "the start" in shown and shown.endswith("the end\n")
    assert "k 2" not in run.member_log(1).read_text()
    assert "has no member 9" in cli("logs", run.id, "9", status=2).stderr


def test_nothing_that_a_member_has_started_outlives_the_run():
    cli("run", troubled_file(), *sets("data.trouble=daemon", "compute.workers=2"))
    assert not processes()


def test_a_hang_while_another_member_is_put_away_does_not_fail_the_next_one():
    trouble = "data.trouble=hang", "data.place=state", "data.once=true"
    run = finish(troubled(*trouble, "train.timeout=1", "compute.resident=1"))
    assert Path("struck").exists() and "failed" not in states(run)


def test_a_secret_that_holds_another_is_hidden_whole():
    run = runs.create(small(), "test")
    writer = LogWriter(run, {"alice": "${env:USER}", "alice:hunter2@db": "${env:LOGIN}"})
    writer.write(0, b"alice:hunter2@db\n")
    assert run.member_log(0).read_text() == "${env:LOGIN}\n"
