import json
import os
import shutil
from pathlib import Path

import pandas
import pytest
import torch
from support import (
    ROOT,
    assert_same,
    assert_survives_kills,
    cli,
    contents,
    exported,
    finish,
    history,
    newest_file,
    resume,
    small,
    summary,
    table,
)

from tui_hpt.config.methods import METHODS
from tui_hpt.engine.worker.population import Population
from tui_hpt.errors import InputError, Problem
from tui_hpt.journal.runs import Run
from tui_hpt.outputs import exports


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_twenty_kills_change_nothing(method):
    assert_survives_kills(table(method))


@pytest.mark.slow
def test_twenty_kills_change_nothing_while_members_wait_on_disk():
    assert_survives_kills(table("pbt") | {"compute": {"resident": 2}})


@pytest.mark.parametrize("method", ["pbt", "random", "halving", "compare"])
def test_an_extended_run_equals_one_that_had_the_budget_from_the_start(method):
    assert_same(resume(finish(small(method, "train.steps=12")), "train.steps=24"), finish(small(method)))


def test_an_extension_does_not_bend_the_schedule_or_move_the_evaluations():
    rows = history(resume(finish(small("train", "params.dropout=0")), "train.epochs=10"))
    assert [int(row["step"]) for row in rows[-5:]] == [24, 28, 32, 36, 40]
    assert len({row["valid_loss"] for row in rows[-5:]}) == 1, "the cosine had reached 0"


def test_more_patience_extends_a_run_that_stopped_early():
    first = finish(small("pbt", "train.steps=400", "train.patience=8", "train.min_delta=0.5"))
    assert summary(first)["step"] < 100
    assert_same(resume(first, "train.patience=0"), finish(small("pbt", "train.steps=400")))


def test_max_time_finishes_a_run_with_a_test_score_and_can_be_raised():
    run = finish(small("pbt", "train.steps=100000000", "train.max_time=0.2"))
    first = summary(run)
    assert (first["status"], first["message"]) == ("finished", "The time limit was reached")
    assert first["best"]["test"]
    assert summary(resume(run, f"train.max_time={first['seconds'] + 0.5}"))["member_steps"] > first["member_steps"]


def test_a_value_clipped_to_exactly_zero_is_still_a_float_after_a_resume():
    options = "params.optimizer=sgd", "params.momentum=uniform(0, 1)", "method.start=[{momentum = 0}]"
    rows = history(resume(finish(small("pbt", *options, "train.steps=12")), "train.steps=40"))
    assert rows[0]["momentum"] == "0.0"
    assert rows == history(finish(small("pbt", *options, "train.steps=40")))


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("seed=1", "seed: cannot"),
        ("method.window=3", "method.window"),
        ("params.lr=0.1", "params.lr"),
        ("train.steps=8", "is done"),
    ],
)
def test_a_refused_resume_names_the_key_and_changes_nothing(assignment, cause):
    run = finish(small())
    before = run.journal.read_bytes()
    with pytest.raises(InputError, match=cause):
        resume(run, assignment)
    assert run.journal.read_bytes() == before


def test_the_thread_count_is_reused_and_a_change_is_said_to_be_inexact():
    run = finish(small("pbt", "compute.threads=2", "train.steps=12"))
    assert resume(run, "compute.threads=", "train.steps=16").read().view.started.threads == 2
    assert "not exact" not in str(summary(run)["notes"])
    assert "threads was 2 and is 1" in str(summary(resume(run, "compute.threads=1", "train.steps=20"))["notes"])


def test_a_run_recorded_on_a_gpu_resumes_on_a_cpu_and_says_so():
    run = finish(small("pbt", "train.steps=12"))
    on_gpu = run.journal.read_text().replace('"machine":{"device":"cpu"', '"machine":{"device":"cuda:3"')
    run.journal.write_text(on_gpu)
    assert "device was cuda:3 and is cpu" in str(summary(resume(run, "device=cpu", "train.steps=24"))["notes"])


def flip_a_weight(path):
    content = bytearray(path.read_bytes())
    content[content.index(b"data/0") + 200] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_weight, Path.unlink, lambda path: os.truncate(path, 100)])
def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(damage):
    run = resume(finish(small("pbt", "train.steps=12")), "train.steps=16")
    damage(newest_file(run))
    assert "damaged" in str(summary(resume(run, "train.steps=24"))["notes"])
    assert_same(run, finish(small()))


@pytest.mark.parametrize("method", ["pbt", "random", "halving", "compare"])
def test_with_every_checkpoint_gone_the_states_are_trained_again_and_no_score_is_taken_back(method):
    run = finish(small(method, "train.steps=16"))
    journal = run.journal.read_bytes()
    shutil.rmtree(run.checkpoints)
    run.best_weights.unlink()
    assert_same(resume(run, "train.steps=24"), finish(small(method)))
    assert run.journal.read_bytes().startswith(journal) and b"rewind" not in run.journal.read_bytes()


def test_a_resume_makes_damaged_best_weights_again():
    run = finish(small())
    whole = contents(torch.load(run.best_weights))
    flip_a_weight(run.best_weights)
    cli("resume", run.id)
    assert contents(torch.load(run.best_weights)) == whole


@pytest.mark.parametrize("method", ["pbt", "halving", "compare"])
def test_a_damaged_add_line_is_written_again(method):
    run = finish(small(method, "train.steps=12"))
    run.journal.write_bytes(run.journal.read_bytes().replace(b'{"type":"add","member":1,', b'{"type":"add","mem\0', 1))
    assert len(history(run)) == len(history(finish(small(method, "train.steps=12"))))
    assert history(resume(run, "train.steps=24")) == history(finish(small(method)))


class Bomb:
    def __reduce__(self):
        return os.mkdir, ("exploded",)


def test_loading_a_checkpoint_never_runs_code():
    run = finish(small())
    torch.save(Bomb(), newest_file(run))
    with pytest.raises(Problem, match="more than tensors"):
        resume(run, "train.steps=40")
    assert not Path("exploded").exists()


def test_half_a_last_line_is_neither_read_nor_in_the_way():
    run = finish(small("pbt", "train.steps=12"))
    with run.journal.open("ab") as file:
        file.write(b'{"type":"scores","memb')
    assert summary(run)["step"] == 12
    assert_same(resume(run, "train.steps=24"), finish(small()))


@pytest.mark.parametrize(
    "error", [MemoryError(), torch.OutOfMemoryError("CUDA out of memory"), OSError(28, "No space left")]
)
def test_a_fault_in_mid_run_is_a_message_and_the_run_resumes(error, monkeypatch):
    run = finish(small("pbt", "train.steps=12"))

    def fail(self, **_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(Population, "evaluate", fail)
        with pytest.raises(Problem, match=f"intact.*hpt-tui resume {run.id}"):
            resume(run, "train.steps=24")
    assert summary(run)["status"] == "failed"
    assert_same(resume(run), finish(small()))


@pytest.mark.parametrize("folder", sorted((ROOT / "tests" / "fixtures").glob("format-*")), ids=lambda path: path.name)
def test_a_stored_run_of_every_format_and_kind_opens_whole_and_resumes(folder):
    run = Run(Path(shutil.copytree(folder / "run", "stored")).resolve())
    for file in ("stored.py", "stored.csv"):
        shutil.copy(ROOT / "tests" / "fixtures" / file, ".")
    for product, name in (("history", "history.csv"), ("events", "events.jsonl")):
        assert exported(run, product) == (folder / name).read_text()
    assert summary(run)["best"] == json.loads((folder / "best.json").read_text())
    exports.export(run, "model", Path("model.pt"))
    last_step = summary(run)["step"]
    without_states = Run(Path(shutil.copytree(run.folder, "emptied")).resolve())
    shutil.rmtree(without_states.checkpoints)
    loaded, trained_again = (pandas.DataFrame(history(resume(one, "train.steps=40"))) for one in (run, without_states))
    assert exported(run, "history").startswith((folder / "history.csv").read_text())
    assert summary(run)["step"] == 40 and "damaged" not in str(summary(run)["notes"])
    # The stored states are those that the journal describes, whatever this processor's rounding.
    next_rows = loaded.step == loaded.step[loaded.step.astype(int) > last_step].iloc[0]
    losses = [list(rows[next_rows].valid_loss.astype(float)) for rows in (loaded, trained_again)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-2)
