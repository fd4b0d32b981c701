"""Whole runs of scripts."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from console_support import console
from script_support import FOUR, LR, PAUSING, script, with_command, with_script
from support import cli, events, exported, finish, history, resume, summary, until
from troubled_support import processes

from tui_hpt.config.loading import to_toml
from tui_hpt.errors import InputError, Problem
from tui_hpt.hosting.host import Host
from tui_hpt.journal import commands, runs
from tui_hpt.journal.member_logs import LARGEST
from tui_hpt.scripts.launch import POLITE_SECONDS

SEARCH = "method.name=search", "method.trials=12"


def notes(run):
    return "\n".join(summary(run)["notes"])


def steps(run):
    return [member.last.step for member in run.read().view.members.values()]


def test_tune_needs_one_command_and_ends_with_the_winners():
    done = cli("tune", "--metric", "val_loss", "--trials", "12", "--", *script(), "--epochs", "9", f"--lr~{LR}")
    best, lengths = summary(run := runs.find("latest"))["best"], steps(run)
    assert "standard output, first in: Epoch 1/9 | train loss" in done.stdout
    assert done.stdout.splitlines()[-1] == f"Command: {best['command']}"
    alone = subprocess.check_output(shlex.split(best["command"]), text=True)
    assert f"Val loss: {best['valid']['val_loss']:.6f}" in alone.splitlines()[best["step"] - 1]
    assert len(lengths) == 12 and max(lengths) == 9 and sum(lengths) < 12 * 9 / 2
    assert best["command"] in exported(run, "trials") and "lr" in cli("importance", run.id).stdout


def test_the_runner_and_its_workers_never_import_torch():
    Path("torch.py").write_text("raise SystemExit('torch was imported')")
    shadow = {"PYTHONPATH": f"{Path.cwd()}:{':'.join(sys.path)}", "HPT_TUI_HOME": str(runs.runs_folder().parent)}
    cli("tune", "--metric", "val_loss", "--trials", "2", "--", *script(), f"--lr~{LR}", env=shadow)


@pytest.mark.parametrize("arguments", ["", PAUSING])
@pytest.mark.slow
def test_members_score_the_same_on_any_workers_warm_or_not_and_in_any_language(arguments):
    expected = history(finish(with_script(arguments, "train.steps=3")))
    assert len(expected) == 4 * 3
    for more in ("compute.workers=3", "code.warm=false"):
        assert history(finish(with_script(arguments, "train.steps=3", more))) == expected
    assert history(finish(with_command(" ".join(["env", *script(), arguments]), "train.steps=3"))) == expected


def test_a_script_that_has_reached_the_budget_may_save_its_model_and_one_that_goes_on_is_stopped():
    run = finish(with_script("--out {workdir} --pause 0.05", "train.steps=4", "method.population=2"))
    assert len(list(run.folder.glob("work/member-*/state.json"))) == 2
    assert f"member-{summary(run)['best']['member']}" in cli("export", run.id, "model", status=2).stderr
    assert steps(finish(with_script("--epochs 1000000000", "train.steps=5", "train.eval_every=2"))) == [5] * 4


@pytest.mark.parametrize(("last", "scores"), [(2, [8, 7]), (0, [9])])
def test_a_score_from_before_training_is_a_step_only_if_it_is_the_only_one(last, scores):
    Path("t.py").write_text(f"for step in range({last} + 1): print(f'step {{step}}: val loss {{9 - step}}')")
    run = finish(with_command(f"{sys.executable} t.py", "method.population=1"))
    assert [float(row["valid_val_loss"]) for row in history(run)] == scores
    assert f"val loss {scores[0]}" in notes(run)


def test_a_bar_of_rich_is_drawn_while_the_script_runs(monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    source = """
from rich.progress import BarColumn, MofNCompleteColumn, Progress
with Progress("Training", BarColumn(), MofNCompleteColumn(), "{task.description}", auto_refresh=False) as bar:
    task = bar.add_task("", total=2)
    for loss in (3, 2, 1):
        bar.update(task, completed=1, description="val_loss: 9", refresh=True)
        bar.update(task, completed=2, description=f"val_loss: {loss}", refresh=True)
"""
    Path("t.py").write_text(source)
    run = finish(with_command(f"{sys.executable} t.py", "method.population=1"))
    assert [float(row["valid_val_loss"]) for row in history(run)] == [3, 2, 1]


def test_output_of_a_program_in_c_does_not_sit_in_a_buffer():
    Path("slow.py").write_text("import ctypes, time\nctypes.CDLL(None).puts(b'val_loss=1')\ntime.sleep(1000)")
    preset = with_command(f"env -u PYTHONUNBUFFERED {sys.executable} slow.py", "method.population=1")
    job = (host := Host()).start(preset, "test")
    until(lambda: history(job.run))
    host.halt("test")
    job.ended.result()
    assert not processes()


@pytest.mark.parametrize(
    ("trouble", "words"),
    [("exception", "ValueError: no luck"), ("segfault", "SIGSEGV"), ("input", "EOFError"), ("flood", None)],
)
@pytest.mark.slow
def test_a_member_in_trouble_harms_no_other(trouble, words):
    run = finish(with_script(f"--trouble {trouble}", *FOUR))
    assert [row for row in history(run) if row["member"] != "2"] == [
        row for row in history(finish(with_script("", *FOUR))) if row["member"] != "2"
    ]
    assert list(run.read().view.errors.values()) == ([[2]] if words else [])
    assert (words or "") in notes(run) and "hpt-tui" not in notes(run) and run.member_log(2).stat().st_size < LARGEST


def test_members_that_log_and_then_raise_the_same_error_share_one_note():
    source = "import sys\nprint(sys.argv, file=sys.stderr)\nassert sys.argv[1] == '--k=0'\nprint('val_loss=1')"
    Path("t.py").write_text(source)
    run = finish(with_command(f"{sys.executable} t.py --k={{k}}", *FOUR))
    assert list(run.read().view.errors.values()) == [[1, 2, 3]]


@pytest.mark.slow
def test_a_timeout_ends_the_whole_tree_first_politely():
    run = finish(with_script("--trouble hang", *FOUR, "train.timeout=2"))
    assert "Member 2 failed:\nIt gave no score within train.timeout" in notes(run) and steps(run)[3] == 4
    assert Path("goodbye").exists() and not processes() and summary(run)["seconds"] > POLITE_SECONDS


@pytest.mark.slow
def test_a_dropped_member_is_ended_politely_and_the_run_goes_on():
    job = Host().start(with_script("--trouble hang", *FOUR), "test")
    until(Path("hanging").exists)
    commands.send(job.run, commands.Steer("drop", 2))
    job.ended.result(60)
    assert Path("goodbye").exists() and steps(job.run) == [4, 4, 1, 4]


@pytest.mark.parametrize(
    ("arguments", "more", "words"),
    [
        (
            "",
            ["train.metric=val_los", "train.direction=min"],
            "gives no 'val_los'. It gave: val_loss, val_acc, train_loss",
        ),
        ("", ["train.metric="], "Name one with --metric or train.metric: val_loss, val_acc, train_loss"),
        ("", ["train.metric=loss"], "two meanings"),
        (f"{PAUSING} --forgets", ["train.steps=4"], "starts from scratch"),
        ("--out {workdir} --epochs 9 --k {until}", ["train.steps=4"], "does not stop"),
        ("--trouble {workdir} --epochs {until}", ["train.steps=4"], "saved nothing"),
    ],
)
@pytest.mark.slow
def test_a_mistake_ends_the_run_at_once_and_says_what_the_script_did(arguments, more, words):
    with pytest.raises(InputError) as refusal:
        finish(with_script(arguments, *more))
    assert words in str(refusal.value)


def test_a_flag_that_the_script_rejects_ends_the_run_in_its_own_words():
    with pytest.raises(Problem, match="unrecognized arguments: --rate="):
        finish(with_script("", "params.rate=uniform(0, 1)", *SEARCH))


def test_a_value_that_changes_nothing_is_noticed():
    assert "idle seems to change nothing" in notes(finish(with_script("", "params.idle=uniform(0, 1)")))
    Path("flat.py").write_text("print('val_loss=0.12345')")
    assert "lr seems to change nothing" in notes(finish(with_command(f"{sys.executable} flat.py")))
    assert "change nothing" not in notes(finish(with_script("", *FOUR)))


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_members_that_write_over_each_others_files_are_noticed(workers):
    more = "method.population=8", f"compute.workers={workers}"
    assert "same files: shared/state.json" in notes(finish(with_script("--out shared --forgets --pause 0.01", *more)))
    assert "same files" not in notes(finish(with_script("--out own-{lr} --pause 0.01", *more)))


@pytest.mark.slow
def test_a_stopped_search_starts_its_running_member_again_and_ends_as_an_unbroken_one():
    preset = with_script("--epochs 9 --pause 0.03", *SEARCH)
    job = (host := Host()).start(preset, "test")
    until(lambda: len(history(job.run)) >= 4)
    host.halt("test")
    job.ended.result()
    assert summary(job.run)["status"] == "stopped" and not processes()
    Path("script.py").write_text("raise SystemExit('edited')")
    resumed = history(resume(job.run))
    Path("script.py").unlink()
    assert resumed == history(finish(with_script("--epochs 9", *SEARCH)))


def test_a_pause_holds_the_script():
    job = Host().start(with_script("--epochs 30 --pause 0.05", "method.population=1"), "test")
    until(lambda: history(job.run))
    commands.send(job.run, "pause")
    until(lambda: job.run.read().view.paused)
    assert [one.status() for one in processes()].count("stopped") == 1
    commands.send(job.run, "continue")
    job.ended.result(60)
    assert steps(job.run) == [30]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_pbt_copies_workdirs_and_the_rates_that_it_reports_are_those_used(workers):
    pbt = "method.name=pbt", "method.exploit=truncation", f"compute.workers={workers}"
    run = resume(finish(with_script(PAUSING, *pbt, "train.steps=3")), "train.steps=6")
    view = run.read().view
    cli("export", run.id, "model", "--out", "model")
    reported = [view.params_at(row)["lr"] for row in view.members.line(view.best_row)][::-1]
    assert json.loads(Path("model/state.json").read_text())["rates"] == reported
    assert events(run, "replace") and history(run) == history(finish(with_script(PAUSING, *pbt, "train.steps=6")))


@pytest.mark.parametrize("method", [["method.name=halving"], ["method.name=hyperband"], SEARCH])
@pytest.mark.slow
def test_members_pause_and_are_promoted(method):
    run = finish(with_script(PAUSING, "train.steps=4", *method))
    assert min(steps(run)) < max(steps(run)) == 4 and not run.read().view.errors


def test_each_member_gets_a_copy_of_the_config_file():
    Path("c.json").write_text('{"optim": {"lr": 1}, "offset": 5}')
    reads = "c = json.load(open(sys.argv[1])); print('val_loss', c['optim']['lr'] + c['offset'])"
    Path("reads.py").write_text(f"import json, sys; {reads}")
    more = "code.config=c.json", "params.lr=", f"params.optim.lr={LR}"
    for row in history(finish(with_command(f"{sys.executable} reads.py {{config}}", *more))):
        assert float(row["valid_val_loss"]) == float(row["optim.lr"]) + 5


def test_a_secret_from_the_environment_reaches_the_script_and_is_stored_nowhere(monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2-hunter2")
    Path("t.py").write_text("import sys; print(sys.argv, 'val_loss:', len(sys.argv[1]))")
    run = finish(with_command(f"{sys.executable} t.py ${{env:TOKEN}}"))
    assert summary(run)["score"] == 15
    assert not [path for path in run.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_confirm_runs_the_winners_command_under_fresh_seeds():
    Path("t.py").write_text("import sys; print('val_loss:', int(sys.argv[1]) % 97 + float(sys.argv[2]))")
    cli("confirm", finish(with_command(f"{sys.executable} t.py {{seed}} {{lr}}")).id, "--top", "2", "--seeds", "3")
    assert len({row["valid_val_loss"] for row in history(runs.find("latest"))}) == 6


@pytest.mark.parametrize("form", [" ".join, list])
def test_a_credential_in_the_command_is_in_no_export(form):
    Path("t.py").write_text("import sys; print(sys.argv, 'val_loss: 1')")
    flags = "--api-key", "hunter2-first", "--hf_token=hunter2-second", "--num_pass", "2", "--sig={lr}"
    run = finish(with_command(form([sys.executable, "t.py", *flags])))
    shared = [exported(run, product) for product in ("preset", "trials", "events")] + [str(summary(run))]
    assert "hunter2" not in "".join(shared)
    assert "${env:API_KEY}" in shared[0] and "--sig={lr}" in shared[0] and "--num_pass 2 --sig=0." in shared[1]


@pytest.mark.slow
def test_a_winner_without_a_conditional_value_is_exported_and_confirmed():
    conditional = "params.idle=uniform(0, 1)", "when.idle=k > 0"
    run = finish(with_script("--idle {idle} --lr 0.01", *FOUR, *conditional, "params.lr="))
    Path("best.toml").write_text(exported(run, "preset"))
    assert json.loads(cli("run", "best.toml", "--json").stdout)["score"] == summary(run)["score"]
    assert "--idle" not in summary(run)["best"]["command"]
    cli("confirm", run.id, "--top", "2", "--seeds", "2")


def test_a_run_resumes_after_its_project_has_moved(monkeypatch):
    Path("types.py").write_text("raise SystemExit('the parent must not import this')")
    Path("json.py").write_text("raise SystemExit('nor this')")
    Path("t.py").write_text("print('val_loss:', open('data').read())")
    Path("data").write_text("1")
    run = finish(with_command(f"{sys.executable} t.py", "method.name=search", "method.trials=2"))
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("moved")))
    assert len(history(resume(run, "method.trials=3"))) == 3 and not run.read().view.errors


async def test_the_console_edits_a_command_runs_it_in_the_background_and_shows_the_winners():
    Path("s.toml").write_text(to_toml(with_script("", *SEARCH)))
    async with console("s.toml", size=(160, 42)) as ui:
        await ui.press("e")
        await ui.see("script.py")
        assert "[data]" not in ui.text()
        await ui.press("r")
        await ui.see("C copies the command")
        await ui.press("C")
        assert not ui.app.host.busy and summary(runs.find("latest"))["best"]["command"] == ui.app.clipboard
