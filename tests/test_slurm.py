"""The job scripts of docs/slurm.md, as they stand there, under a real Slurm."""

import re
import time
from pathlib import Path

import pytest
import tomlkit
from slurm_support import ENDED, cluster
from support import ROOT, cli, exported, finish, summary

from tui_hpt.config import loading
from tui_hpt.journal import runs
from tui_hpt.journal.lock import read_heartbeat

SCRIPTS = {
    re.search(r"--job-name=(\S+)", script)[1]: script
    for script in re.findall(r"(?ms)^```bash\n(#!.*?)^```", (ROOT / "docs" / "slurm.md").read_text("utf-8"))
}
SMALL = {
    "one-node": ["--gpus-per-node=2", "--cpus-per-task=2"],
    "several-nodes": ["--gpus-per-node=1", "--cpus-per-task=1"],
}
TRAINER = """
import os, random, time

class Trainer:
    def __init__(self, params, context):
        self.x = 1.0
    def train(self, steps, params):
        if os.path.exists("slow"):
            time.sleep(1)
        for _ in range(steps):
            self.x -= params["rate"] * (self.x + random.gauss(0, 0.1))
    def evaluate(self):
        return {"miss": abs(self.x)}
    def state_dict(self):
        return {"x": self.x}
    def load_state_dict(self, state):
        self.x = state["x"]
"""
PRESET = {
    "device": "cpu",
    "code": {"trainer": "loop.py:Trainer", "mutable": ["rate"]},
    "params": {"rate": "loguniform(1e-3, 1)"},
    "train": {"steps": 150, "eval_every": 1, "metric": "miss", "direction": "min"},
    "method": {"name": "pbt", "population": 4, "exploit": "truncation"},
}


@pytest.fixture
def slurm():
    """The preset sleeps through five minutes, or ends in seconds once the file `slow` is gone."""
    Path("slow").touch()
    Path("loop.py").write_text(TRAINER)
    Path("my-preset.toml").write_text(tomlkit.dumps(PRESET))
    with cluster() as started:
        yield started


def submit(slurm, script, *arguments, options=()):
    Path("job.sh").write_text(SCRIPTS[script])
    return slurm.submit(*SMALL[script], *options, "job.sh", *arguments)


def wait_for_training(slurm, job, name):
    """Returns the run once this life of the job has added to its history."""

    def rows():
        return len(run.read().view.history) if (run := runs.named(name)) else 0

    slurm.wait_for(job, "RUNNING")
    enough, deadline = rows() + 8, time.monotonic() + 400
    while rows() < enough:
        assert slurm.job(job)["JobState"] not in ENDED and time.monotonic() < deadline
        time.sleep(0.5)
    return runs.named(name)


def test_both_scripts_see_to_the_run_alike():
    """So what is shown below for the first one's last lines holds for both."""
    assert SCRIPTS.keys() == SMALL.keys()
    assert len({script[script.index("hpt-tui run") :] for script in SCRIPTS.values()}) == 1


@pytest.mark.slurm
@pytest.mark.parametrize("script", SMALL)
def test_a_job_outlives_its_time_limit_and_a_preemption(slurm, script):
    job = submit(slurm, script)
    run = wait_for_training(slurm, job, f"job-{job}")
    first = slurm.job(job)

    # The limit is brought near only now, so a slow start cannot spoil the test. Slurm looks at it every 30 s.
    slurm.update("PartitionName=main", "State=DOWN")
    slurm.update(f"JobId={job}", "TimeLimit=5")
    assert slurm.wait_for(job, "PENDING")["Restarts"] == "1"
    assert (summary(run)["status"], run.read().view.ended.reason) == ("stopped", "SIGTERM")
    slurm.update(f"JobId={job}", f"TimeLimit={first['TimeLimit']}", f"ExcNodeList={first['BatchHost']}")
    slurm.update("PartitionName=main", "State=UP")
    wait_for_training(slurm, job, f"job-{job}")
    assert run.read().view.started.host == slurm.job(job)["BatchHost"] != first["BatchHost"]

    urgent = slurm.submit("--partition=urgent", "--nodes=3", "--exclusive", "--wrap=sleep 1000")
    assert slurm.wait_for(job, "PENDING")["Restarts"] == "2"
    if script == "one-node":  # Ray is ended at the same moment as the run, which may then be unable to save.
        assert summary(run)["status"] == "stopped"
    Path("slow").unlink()
    slurm.run("scancel", urgent)

    last = slurm.wait_for(job, "COMPLETED")
    assert (last["Restarts"], last["ExitCode"]) == ("2", "0:0")
    assert runs.all_runs() == [run] and summary(run)["status"] == "finished"
    assert run.read().view.preset.compute.workers == 2
    unbroken = finish(loading.load(Path("my-preset.toml")))
    assert exported(run, "history") == exported(unbroken, "history")
    assert summary(run)["best"] == summary(unbroken)["best"]


@pytest.mark.slurm
def test_a_job_that_fails_or_is_ended_on_purpose_stays_ended(slurm):
    def assert_ends(job, state, exit_code):
        ended = slurm.wait_for(job, "PENDING", *ENDED)
        assert (ended["JobState"], ended["Restarts"], ended["ExitCode"]) == (state, "0", exit_code)

    job = submit(slurm, "one-node", "wide")
    run = wait_for_training(slurm, job, "wide")
    cli("stop", "wide")
    assert_ends(job, "FAILED", "3:0")

    job = submit(slurm, "one-node", "wide")
    wait_for_training(slurm, job, "wide")
    slurm.run("scancel", job)
    assert_ends(job, "CANCELLED", "3:0")
    assert summary(run)["status"] == "stopped"

    # It is cancelled while it stops for the time limit, and a plain `scontrol requeue` would bring it back.
    job = submit(slurm, "one-node", "wide")
    wait_for_training(slurm, job, "wide")
    slurm.run("sh", "-c", f"kill -STOP {read_heartbeat(run).pid}")  # Slurm wakes it when the job is cancelled.
    slurm.run("scancel", "--batch", "--signal=USR1", job)
    time.sleep(2)
    slurm.run("scancel", job)
    assert_ends(job, "CANCELLED", "3:0")

    job = submit(slurm, "one-node", "wide", options=["--export=ALL,SLURM_RESTART_COUNT=50"])
    wait_for_training(slurm, job, "wide")
    slurm.run("scancel", "--batch", "--signal=USR1", job)
    assert_ends(job, "FAILED", "3:0")

    Path("loop.py").write_text("raise ValueError('a mistake')")
    job = submit(slurm, "one-node")
    slurm.wait_for(job, "RUNNING", *ENDED)
    assert_ends(job, "FAILED", "1:0")
    assert "a mistake" in Path(f"slurm-{job}.out").read_text()
