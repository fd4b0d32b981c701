"""A Slurm cluster on this machine, in namespaces that have no route out and that end with the test."""

import contextlib
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NODES = ["node1", "node2", "node3"]
ENDED = ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED"]
PROGRAMS = ["slurmctld", "slurmd", "sbatch", "munged", "unshare", "nsenter", "ip", "openssl"]
CONFIGURATION = """
ClusterName=test
SlurmctldHost=login
SlurmUser=root
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
# A requeued job waits for cred_expire seconds, which are 120 by default.
AuthInfo=socket={folder}/munge.socket,cred_expire=10
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MessageTimeout=60
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
# The nodes lock what the scripts ask for. Their GPUs are files that nothing opens.
SlurmdParameters=config_overrides
NodeName=node[1-3] Port=[7001-7003] CPUs=32 RealMemory=100000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES PriorityTier=1 GraceTime=10
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""
# Each node has its own name and address, so a job can come back on another host.
BOOT = """
set -e
cd "$1"
hostname login
mount --bind hosts /etc/hosts
ip link set lo up
for last in 1 2 3 4; do ip addr add 10.9.9.$last/32 dev lo; done
munged --foreground --force --key-file="$1/munge.key" --socket="$1/munge.socket" \
    --pid-file="$1/munge.pid" --seed-file="$1/munge.seed" 2>munged.log &
until munge --no-input --socket="$1/munge.socket" >/dev/null 2>&1; do kill -0 $!; sleep 0.1; done
slurmctld -D 2>slurmctld.log &
for node in node1 node2 node3; do
    unshare --uts sh -c "hostname $node && exec slurmd -D -N $node" 2>$node.log &
done
echo ready
read -r until_the_test_ends
"""


class Slurm:
    def __init__(self, holder, environment):
        self._holder, self._environment = holder, environment

    def run(self, *command):
        """Run a command on the login node, and return what it prints."""
        spaces = f"/proc/{self._holder}/ns"
        enter = ["nsenter", f"--target={self._holder}", "--net", "--uts", "--mount", f"--wd={Path.cwd()}"]
        enter.append(f"--pid={spaces}/pid_for_children")
        done = subprocess.run([*enter, *command], env=self._environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def submit(self, *arguments):
        return self.run("sbatch", "--parsable", *arguments).strip()

    def update(self, *settings):
        self.run("scontrol", "update", *settings)

    def job(self, number):
        return dict(re.findall(r"(\S+?)=(\S*)", self.run("scontrol", "show", "job", number)))

    def wait_for(self, number, *states):
        """Returns the job's fields once it is in one of the states. It is an error if it ends in another."""
        deadline = time.monotonic() + 400
        while (job := self.job(number))["JobState"] not in states:
            assert job["JobState"] not in ENDED, job
            assert time.monotonic() < deadline, job
            time.sleep(0.5)
        return job


@contextlib.contextmanager
def cluster():
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"
    missing = [name for name in PROGRAMS if not shutil.which(name, path=path)]
    assert not missing, f"{missing}: install slurmctld, slurmd, slurm-client, munge, iproute2 and openssl"
    assert os.getuid() == 0, "Slurm's daemons need root"
    # Not under pytest's folder, where the paths of sockets would be too long.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        _configure(folder)
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("SLURM", "SBATCH"))}
        environment |= {"SLURM_CONF": f"{folder}/slurm.conf", "RAY_TMPDIR": name, "PATH": path}
        # When the shell's input closes, it ends, and the kernel kills all else in its process namespace.
        command = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "bash", "-c", BOOT, "boot", name]
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            try:
                assert holder.stdout.readline() == b"ready\n", "the cluster did not start"
                yield Slurm(holder.pid, environment)
            finally:
                for log in (*folder.glob("*.log"), *Path.cwd().glob("slurm-*.out")):  # pytest shows them on a failure.
                    print(f"--- {log.name}\n{log.read_text(errors='replace')[-6000:]}")


def _configure(folder):
    hosts = [f"10.9.9.{number} {host}" for number, host in enumerate([*NODES, "login"], 1)]
    (folder / "hosts").write_text("\n".join(["127.0.0.1 localhost", *hosts, ""]))
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n")
    (folder / "munge.key").touch(mode=0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
