"""Stopping works whatever the user's code does."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from console_support import console
from support import PROGRAM, cli, exported, finish, history, preset_file, sets, small, summary, trials, until
from troubled_support import PBT, processes, troubled, troubled_file

from tui_hpt.backend import crew, watch
from tui_hpt.errors import Problem
from tui_hpt.hosting.host import Host
from tui_hpt.journal import commands, runs
from tui_hpt.journal.events import Steer
from tui_hpt.journal.lock import is_live, read_heartbeat
from tui_hpt.outputs.listing import listed
from tui_hpt.runner import execute

HANG = "data.trouble=hang", "data.once=true"


def launch(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([PROGRAM, *arguments], start_new_session=True, **pipes)


@pytest.mark.parametrize("how", ["stop", "stop --force", "SIGTERM", "SIGTERM to all", "SIGKILL"])
@pytest.mark.slow
def test_a_hung_run_ends_leaves_no_process_and_resumes(how):
    with launch("run", troubled_file(), *sets(*HANG)) as runner:
        until(Path("hanging").exists)
        if how.startswith("stop"):
            cli(*how.split(), "latest")
        else:
            for process in processes() if how.endswith("all") else [runner]:
                process.send_signal(signal.Signals[how.split()[0]])
        assert runner.wait(60) == (-signal.SIGKILL if how == "SIGKILL" else 3)
    until(lambda: not processes(), 10)
    cli("resume", "latest")
    assert history(runs.find("latest")) == history(finish(troubled()))


@pytest.mark.slow
def test_sigterm_to_every_process_of_a_job_fails_no_member():
    slow = "data.pause=0.1", "compute.workers=2"
    with launch("run", troubled_file(), *sets(*slow)) as runner:
        run = until(runs.all_runs)[0]
        until(lambda: len(run.read().view.history) > 2)
        for process in reversed(processes()):  # The workers get it before the runner does.
            process.terminate()
        assert runner.wait(60) == 3
    cli("resume", run.id)
    assert history(run) == history(finish(troubled()))


def test_max_time_ends_a_hung_run_with_a_result():
    result = summary(finish(troubled("data.trouble=hang", "train.max_time=0.5")))
    assert (result["status"], result["best"]["member"], result["best"]["step"]) == ("finished", 0, 8)
    assert result["best"]["test"]


def test_max_time_ends_a_run_whose_import_hangs_and_says_where(monkeypatch):
    monkeypatch.setattr(crew, "SHORTEST_WAIT", 0.5)
    monkeypatch.setattr(execute, "LONG_START", 0.1)
    finish(troubled())  # The launcher has imported torch by now.
    preset = troubled("train.max_time=0.5")
    Path("troubled.py").write_text("import time\ntime.sleep(1000)\n")
    job = Host().start(preset, "test")
    job.started.result(60)
    with pytest.raises(Problem, match=r'(?s)troubled.py", line 2.*over train.max_time'):
        job.ended.result(60)
    assert listed(job.run)["status"] == "failed"


def test_with_a_time_limit_members_finish_one_after_another():
    many = "params.k=uniform(0, 199, discrete=True)", "method.population=200"
    rows = history(finish(troubled(*many, "data.pause=0.02", "train.max_time=1")))
    steps = {row["member"]: int(row["step"]) for row in rows}
    assert 1 <= len(steps) < 200 and set(list(steps.values())[:-1]) <= {8}
    assert steps["0"] == 8


def test_the_trials_table_says_who_had_finished_when_the_time_ran_out():
    rows = trials(finish(troubled("data.trouble=hang", "train.max_time=2")))
    assert [row["status"] for row in rows] == ["complete", "complete", "unfinished", "waiting"]


async def test_a_silent_member_is_shown_its_log_says_where_and_it_can_be_dropped(monkeypatch):
    monkeypatch.setattr(watch, "SILENT_AFTER", 0.3)
    job = Host().start(troubled("data.trouble=hang"), "test")
    try:
        until(lambda: (heartbeat := read_heartbeat(job.run)) and heartbeat.silent)
        assert "#2 silent for" in cli("show", job.run.id).stdout
        async with console(run=job.run) as ui:
            await ui.see("silent  ")
            await ui.press("slash")
            await ui.enter("silent")
            await ui.press("L")
            await ui.see("k 2 trains from step 2")
            await ui.see("in cause")
    finally:
        commands.send(job.run, Steer("drop", 2))
        job.ended.result(60)
    assert [row["member"] for row in history(job.run) if row["step"] == "8"] == ["0", "1", "3"]


@pytest.mark.slow
def test_logs_follow_a_live_run_to_its_end():
    run = cli("run", troubled_file(), *sets("data.pause=0.1"), "--detach").stdout.strip()
    assert cli("logs", run, "3", "--follow").stdout == "".join(f"k 3 trains from step {at}\n" for at in (0, 2, 4, 6))


@pytest.mark.parametrize("method", [(), PBT], ids=["random", "pbt"])
@pytest.mark.slow
def test_killing_workers_and_the_runner_at_random_loses_and_doubles_nothing(method):
    settings = *method, "params.k=uniform(0, 9, discrete=True)", "method.population=8", "train.steps=80"
    rng, unbroken = random.Random(0), finish(troubled(*settings))
    arguments = ["run", troubled_file(), "--name", "job", *sets(*settings, "data.pause=0.04", "compute.workers=4")]
    reported, kills = [], 0
    for last_life in (False, False, False, True):
        with launch(*arguments) as runner:
            run = until(lambda: runs.named("job"))
            for _ in range(3):
                rows = len(run.read().view.history) + rng.randrange(4, 16)
                until(lambda run=run, rows=rows: len(run.read().view.history) > rows)
                [launcher] = psutil.Process(runner.pid).children()
                if workers := launcher.children():
                    os.kill(rng.choice(workers).pid, signal.SIGKILL)
                    kills += 1
            if not last_life:
                time.sleep(rng.random() * 0.1)
                runner.kill()
            assert runner.wait(120) == (0 if last_life else -signal.SIGKILL), runner.stderr.read()
        until(lambda: not processes(), 10)
        assert all(row in history(run) for row in reported)
        reported = history(run)
    assert kills >= 10 and not is_live(run)
    assert exported(run, "history") == exported(unbroken, "history")
    assert [summary(run)[key] for key in ("best", "member_steps")] == [
        summary(unbroken)[key] for key in ("best", "member_steps")
    ]


@pytest.mark.slow
def test_sigterm_while_an_extension_starts_keeps_the_extension():
    run = finish(small("pbt", "train.steps=12"))
    with launch("resume", run.id, "--set", "train.steps=24") as runner:
        until(lambda: read_heartbeat(run))
        runner.terminate()
        assert runner.wait(60) == 3
    assert listed(run)["status"] == "stopped"
    cli("resume", run.id)
    assert history(run) == history(finish(small()))


@pytest.mark.slow
def test_processes_that_start_with_one_name_make_one_run():
    file = preset_file()
    starters = [launch("run", file, "--name", "job", *sets("train.steps=4000")) for _ in range(4)]
    errors = [starter.communicate()[1] for starter in starters]
    assert len(runs.all_runs()) == 1
    assert all(one.returncode == 0 or "running already" in error for one, error in zip(starters, errors, strict=True))
