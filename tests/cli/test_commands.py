import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import PROGRAM, cli, exported, finish, history, preset_file, resume, sets, small, strict_json, until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tui_hpt.config.methods import METHODS
from tui_hpt.errors import InputError
from tui_hpt.journal import commands, runs
from tui_hpt.journal.lock import is_live
from tui_hpt.outputs import exports
from tui_hpt.outputs.listing import listed

ENDLESS = sets("train.steps=100000000", "train.eval_every=100")


@pytest.mark.slow
def test_run_prints_one_json_document_that_show_and_runs_repeat():
    done = cli("run", preset_file(), "--json")
    result = strict_json(done.stdout)
    assert (result["status"], result["method"], result["step"], result["member_steps"]) == ("finished", "pbt", 24, 96)
    assert set(result["best"]) == {"member", "step", "params", "valid", "test"}
    assert "\x1b" not in done.stderr
    assert strict_json(cli("show", "latest", "--json").stdout) == result
    assert strict_json(cli("runs", "--json").stdout) == [result]
    assert cli("export", result["id"], "history").stdout == exported(finish(small()), "history")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_show_prints_the_result_of_every_method(method):
    run = finish(small(method))
    shown = cli("show", run.id).stdout
    assert f"{method} on cpu  finished" in shown
    assert any(start in shown for start in ("Best: member", "Best cell", "Suggested", "No rate is suggested"))


def test_a_wrong_preset_exits_2_before_torch_loads():
    Path("bad.toml").write_text('[data]\nsource = "iris"\n[train]\nstpes = 3\n')
    done = subprocess.run(
        [sys.executable, "-X", "importtime", PROGRAM, "run", "bad.toml"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "bad.toml: train.stpes: unknown key. Did you mean 'steps'?" in done.stderr
    assert " pydantic\n" in done.stderr
    assert " torch\n" not in done.stderr
    assert " textual\n" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rnu"], "Did you mean 'run'"),
        (["show", "latest"], "no runs yet"),
        (["check", "nowhere.toml"], "no such file"),
        (["run", "digits-pbt", "--set", "steps"], "KEY=VALUE"),
        (["run", "digits-pbt", "--set", "device=cuda:63"], "cuda:63"),
        (["run", "mnist-pbt", "--set", "data.path=.", "--detach"], "train-images-idx3-ubyte"),
        (["digits-pbt"], "needs a terminal"),
    ],
)
@pytest.mark.slow
def test_bad_input_exits_2_and_leaves_no_run(arguments, cause):
    assert cause in cli(*arguments, status=2, stdin=subprocess.DEVNULL).stderr
    assert not runs.all_runs()


def test_presets_are_listed_and_printed():
    assert "mnist-random" in cli("presets").stdout
    assert 'exploit = "welch"' in cli("presets", "mnist-pbt").stdout


def test_a_name_with_escape_codes_stays_text():
    runs.create(small(), "test", "[red]\x1b[31m\x9b")
    assert "[red]\\x1b[31m\\x9b" in cli("runs").stdout
    assert strict_json(cli("runs", "--json").stdout)[0]["name"] == "[red]\x1b[31m\x9b"


@pytest.mark.slow
def test_a_detached_run_can_be_paused_stopped_and_resumed():
    run = runs.find(cli("run", preset_file(), *ENDLESS, "--detach").stdout.strip())
    try:
        assert listed(run)["status"] == "running"
        assert "running already" in cli("resume", run.id, status=2).stderr
        commands.send(run, "pause")
        until(lambda: listed(run)["status"] == "paused")
    finally:
        cli("stop", run.id)
    assert listed(run)["status"] == "stopped"
    steps = f"train.steps={listed(run)['step'] + 200}"
    assert history(resume(run, steps)) == history(finish(small("pbt", steps, "train.eval_every=100")))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_writes_a_checkpoint_prints_the_resume_command_and_exits_3(number):
    with subprocess.Popen([PROGRAM, "run", preset_file(), *ENDLESS], stderr=subprocess.PIPE, text=True) as process:
        run = runs.find(process.stderr.readline().split()[1])
        process.send_signal(number)
        assert f"hpt-tui resume {run.id}" in process.stderr.read()
    assert process.returncode == 3
    assert listed(run)["status"] == "stopped"
    assert list(run.checkpoints.glob("*.json"))


def test_a_name_continues_its_run_only_with_the_same_preset():
    run = runs.create(small(), "small", "job")
    for _ in range(2):
        result = strict_json(cli("run", preset_file(), "--name", "job", "--json").stdout)
        assert (result["id"], result["status"]) == (run.id, "finished")
    assert "differs in seed" in cli("run", preset_file(), "--name", "job", "--set", "seed=1", status=2).stderr


@pytest.mark.parametrize("options", [["train.steps=400"], ["params.hidden=[300]"]], ids=["journal", "checkpoint"])
@pytest.mark.slow
def test_a_disk_that_takes_no_more_ends_in_a_message_and_the_run_resumes(options):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = cli(
        "run",
        preset_file(),
        *sets(*options),
        status=1,
        preexec_fn=limit,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert "What was saved is intact" in done.stderr
    run = runs.find("latest")
    assert history(run)
    assert not is_live(run)
    assert history(resume(run)) == history(finish(small("pbt", *options)))


def test_a_home_that_cannot_be_written_is_named(home):
    home.write_text("a file, which stops root too")
    assert "HPT_TUI_HOME" in cli("run", "digits-pbt", status=1).stderr


def test_an_export_overwrites_no_file_of_any_run():
    run, other = finish(small()), finish(small())
    for path in (run.journal, run.best_weights, other.journal, next(other.checkpoints.glob("*.json"))):
        before = path.read_bytes()
        with pytest.raises(InputError, match="would be lost"):
            exports.export(run, "history", path)
        assert path.read_bytes() == before


def test_tensorboard_reads_the_export():
    run = finish(small())
    cli("export", run.id, "tensorboard", "--out", "board")
    board = EventAccumulator("board/member-2").Reload()
    rows = [row for row in history(run) if row["member"] == "2"]
    for tag, column in (("valid/accuracy", "valid_accuracy"), ("train/loss", "train_loss"), ("params/lr", "lr")):
        assert [one.step for one in board.Scalars(tag)] == [int(row["step"]) for row in rows]
        assert [one.value for one in board.Scalars(tag)] == pytest.approx([float(row[column]) for row in rows])


def test_output_is_utf8_in_any_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "8×8" in cli("presets", "digits-pbt", encoding="utf-8").stdout
