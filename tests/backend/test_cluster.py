"""Against a real Ray. It calls on cloud metadata addresses, so it only ever starts in a network with no way out."""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import tomlkit
from support import PROGRAM, events, exported, finish, history, sets, small, summary, table, until

from tui_hpt.config import loading
from tui_hpt.errors import InputError
from tui_hpt.journal import runs

TRAINER = """
import os, random, time
from helper import PULL

class Trainer:
    def __init__(self, params, context):
        self.x = 1.0
        self.pause = context["data"].get("pause", 0)
    def train(self, steps, params):
        if self.pause > 1:
            open("pausing", "w").close()
        time.sleep(self.pause)
        if self.x != 1 and params["rate"] == 0.987:
            raise ValueError("too fast")
        for _ in range(steps):
            self.x -= params["rate"] * (PULL * self.x + random.gauss(0, 0.1))
    def evaluate(self):
        return {"miss": abs(self.x)}
    def state_dict(self):
        return {"x": self.x}
    def load_state_dict(self, state):
        self.x = state["x"]
"""
# Both ends of the pair stay inside. They give Ray an address that is not loopback, as a server has.
WIRING = (
    "ip link set lo up && ip link add near type veth peer name far && ip addr add 10.9.9.1/24 dev near"
    " && ip link set near up && ip link set far up && ip route add default dev near && echo ready && exec sleep 900"
)
NODE = [str(Path(sys.executable).with_name("ray")), "start", "--num-cpus=1", "--disable-usage-stats"]
NODE.append("--object-store-memory=100000000")
HEAD = [*NODE, "--head", "--include-dashboard=false"]


@pytest.fixture
def inside(monkeypatch):
    """The words that put a command into the closed network."""
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("needs unshare, nsenter and ip")
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", WIRING]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as holder:
        if not holder.stdout.readline():
            pytest.skip("network namespaces are not allowed here")
        yield ["nsenter", "--target", str(holder.pid), "--user", "--net", "--preserve-credentials"]
        for process in leftovers():
            with contextlib.suppress(psutil.Error):
                process.kill()


def leftovers():
    home, mine = os.environ["HPT_TUI_HOME"], os.readlink("/proc/self/ns/net")  # noqa: PTH115
    networks = {}
    for process in psutil.process_iter(["environ", "status"]):
        with contextlib.suppress(OSError):
            if process.info["status"] != "zombie":
                networks[process] = os.readlink(f"/proc/{process.pid}/ns/net")  # noqa: PTH115
    closed = {net for one, net in networks.items() if (one.info["environ"] or {}).get("HPT_TUI_HOME") == home} - {mine}
    return [process for process, network in networks.items() if network in closed]


@pytest.fixture
def trainer():
    Path("code").mkdir()
    Path("code/loop.py").write_text(TRAINER)
    Path("code/helper.py").write_text("PULL = 0.5")
    preset = {
        "code": {"trainer": "code/loop.py:Trainer", "mutable": ["rate"]},
        "params": {"rate": "loguniform(1e-3, 1)"},
        "train": {"steps": 120, "eval_every": 2, "metric": "miss", "direction": "min"},
        "method": {"name": "pbt", "population": 5, "exploit": "truncation", "fraction": 0.4},
    }
    Path("own.toml").write_text(tomlkit.dumps(preset))
    return "own.toml"


def numbers(run):
    return [float(value) for row in history(run) for name, value in row.items() if "loss" in name or name == "step"]


@pytest.mark.slow
def test_two_nodes_agree_with_a_local_run(inside, trainer):
    on_cluster = "compute.workers=2", "compute.address=10.9.9.1:6379"

    def there(*words, status=0):
        done = subprocess.run([*inside, PROGRAM, *words], capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return runs.find("latest") if not status else done.stderr

    assert "cannot join" in there("run", trainer, *sets(*on_cluster), status=1)
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        subprocess.run([*inside, *HEAD, f"--temp-dir={folder}"], check=True, stdout=subprocess.DEVNULL)
        # The second node sees neither the user's code nor the runs.
        blind = ["unshare", "--mount", "sh", "-c", f'cd / && mount -t tmpfs none {Path.cwd().parent} && exec "$@"', "-"]
        subprocess.run([*inside, *blind, *NODE, "--address=10.9.9.1:6379"], check=True, stdout=subprocess.DEVNULL)

        assert "room for 2" in there("run", trainer, *sets(*on_cluster, "compute.workers=3"), status=2)
        run = there("run", trainer, *sets("train.steps=40"))
        there("resume", run.id, *sets(*on_cluster, "train.steps=80"))
        there("resume", run.id, *sets("compute.workers=1", "compute.address=", "train.steps=120"))
        assert exported(run, "history") == exported(finish(loading.load(Path(trainer))), "history")

        # Workdirs travel between the nodes.
        step = """cd $0; echo $1 >> rates; awk '{ sum += $1 } END { print "loss", sum }' rates"""
        script = "--", "sh", "-c", step, "{workdir}", "{lr}", "{until}"
        pbt = "method.name=pbt", "method.population=4", "params.lr=uniform(0, 1)", "train.steps=4", "code.folder=/"
        tune = "tune", "--metric", "loss", *sets(*pbt)
        assert history(there(*tune, *sets(*on_cluster), *script)) == history(there(*tune, *script))

        # A worker that Ray loses costs nothing but time.
        command = [*inside, PROGRAM, "run", trainer, "--name", "hit", *sets(*on_cluster, "data.pause=0.02")]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as runner:
            run = until(lambda: runs.named("hit"))
            until(lambda: len(run.read().view.history) > 50)
            relays = [one for one in leftovers() if "".join(one.cmdline()[:1]).startswith("ray::Relay")]
            assert len(relays) == 2
            relays[0].kill()
            assert runner.wait(120) == 0
        assert sum("worker was lost" in note for note in summary(run)["notes"]) == 1
        assert exported(run, "history") == exported(finish(loading.load(Path(trainer))), "history")
        until(lambda: not any("backend.launcher" in " ".join(one.cmdline()) for one in leftovers()), 10)

        failing = "method.start=[{rate = 0.987}]", "train.steps=8", "method.name=random"
        run = there("run", trainer, *sets(*on_cluster, *failing))
        assert "too fast" in str(summary(run)["notes"]) and "too fast" in run.member_log(0).read_text()

        for method, more in (("pbt", []), ("halving", ["method.population=8"]), ("compare", [])):
            Path("small.toml").write_text(tomlkit.dumps(table(method)))
            spread, local = there("run", "small.toml", *sets(*on_cluster, *more)), finish(small(method, *more))
            assert events(spread, "add") == events(local, "add")
            assert numbers(spread) == pytest.approx(numbers(local), rel=1e-3)
            assert summary(spread)["best"]["test"] == pytest.approx(summary(local)["best"]["test"], rel=1e-3)


@pytest.mark.slow
def test_sigterm_leaves_time_to_save(inside, trainer):
    """Ray's own handler would abort the runner three seconds after the signal."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        subprocess.run([*inside, *HEAD, f"--temp-dir={folder}"], check=True, stdout=subprocess.DEVNULL)
        command = [*inside, PROGRAM, "run", trainer, *sets("compute.address=10.9.9.1:6379", "data.pause=6")]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as runner:
            until(Path("pausing").exists)
            runner.terminate()
            assert runner.wait(120) == 3
    assert summary(runs.find("latest"))["status"] == "stopped"


@pytest.mark.parametrize(
    ("assignments", "reason"),
    [
        (["compute.workers=2", "device=cuda:1"], "compute.devices chooses"),
        (["compute.gpus_per_worker=1.5"], "whole number"),
        (["compute.gpus_per_worker=1", "device=cpu"], "would be ignored"),
        (["compute.address=ray://head:10001"], "host:port"),
        (["compute.address=auto", "compute.devices=[0]"], "its own cards"),
    ],
)
def test_settings_that_cannot_work(assignments, reason):
    with pytest.raises(InputError, match=reason):
        small("pbt", *assignments)
