"""Time the sides of a benchmark in turn, each in a fresh process, and print ratios with their spread."""

import argparse
import importlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

options = argparse.Namespace()
PROGRAM = str(Path(sys.executable).with_name("hpt-tui"))
CORES = len(os.sched_getaffinity(0))
OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
"""Ray calls on cloud metadata addresses when it starts, so it runs where there is no route out."""


def process(*command):
    """Its standard output, its time, and its peak memory in bytes."""
    start = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed:\n{output[-4000:]}")
    return output, time.perf_counter() - start, usage.ru_maxrss * 1024


def side(function, *, whole=False, offline=False, **arguments):
    """A call of `module:function` in a process of its own. It returns `seconds` and whatever else it has to tell."""

    def run():
        command = [*OFFLINE * offline, sys.executable, "-m", "benchmarks.harness", function, json.dumps(arguments)]
        output, seconds, _ = process(*command)
        result = json.loads(output.rpartition("RESULT ")[2].partition("\n")[0])
        return result | {"seconds": seconds} if whole else result

    return run


def ours(preset, *assignments, whole=False, checkout=None):
    """The installed program, or that of another `checkout`.

    Unless `whole`, the time is the summary's, which leaves out imports and reading data.
    """
    program = ["env", f"PYTHONPATH={checkout}", PROGRAM] if checkout else [PROGRAM]

    def run():
        sets = [word for assignment in ("device=cpu", *assignments) for word in ("--set", assignment)]
        output, seconds, memory = process(*program, "run", preset, *sets, "--json")
        summary = json.JSONDecoder().raw_decode(output[output.index("{\n") :])[0]
        score = summary["best"]["valid"][summary["metric"]] if summary["best"] else summary["result"]["lr_min_loss"]
        found = {"work": summary["member_steps"], "score": score, "memory": memory}
        return found | {"seconds": seconds if whole else summary["seconds"]}

    return run


def spread(values, form=".2f"):
    values = list(values)
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def in_turn(sides, *, by_work=False, repeats=None):
    """The first side is ours. A ratio is of times in one round or, `by_work`, of member-steps a second."""
    orders = itertools.cycle([list(sides), list(reversed(sides))])  # So that a drift in speed favours no side.
    rounds = [{name: sides[name]() for name in next(orders)} for _ in range(repeats or options.repeats)]

    def cost(result):
        return result["seconds"] / (result["work"] if by_work else 1)

    first = next(iter(sides))
    for name in sides:
        results = [one[name] for one in rounds]
        line = f"  {name:<34} {spread(result['seconds'] for result in results)} s"
        if "work" in results[0]:
            line += f", {statistics.median(one['work'] / one['seconds'] for one in results):,.0f} member-steps/s"
        if "score" in results[0]:
            line += f", score {statistics.median(one['score'] for one in results):.4g}"
        if "memory" in results[0]:
            line += f", {max(one['memory'] for one in results) / 1e6:.0f} MB"
        if name != first:
            line += f"; ratio {spread(cost(one[name]) / cost(one[first]) for one in rounds)}"
        print(line, flush=True)
    return rounds


if __name__ == "__main__":
    module, _, name = sys.argv[1].partition(":")
    outcome = getattr(importlib.import_module(f"benchmarks.{module}"), name)(**json.loads(sys.argv[2]))
    print("RESULT", json.dumps(outcome), flush=True)
    os._exit(0)  # As our own program does, so that no side pays for taking torch apart.
