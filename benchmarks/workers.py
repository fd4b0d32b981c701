"""What workers gain, and what their coordination costs."""

import json
import statistics
from itertools import pairwise

from benchmarks.harness import in_turn, options, ours, spread
from benchmarks.peers import PRESETS
from tui_hpt.files import home
from tui_hpt.journal import runs

BUSY = PRESETS / "busy.toml"
IDLE = f"code.trainer={PRESETS / 'idle.py'}:Trainer", "train.eval_every=1"


def two_workers():
    """PBT of eight one-thread trainers."""
    in_turn({"two workers": ours(BUSY, "compute.workers=2"), "one worker": ours(BUSY)})


def empty_step():
    """A trainer that does nothing and is scored after every step, each time with a new best score, on one worker."""
    for method, members in (("random", 1), ("random", 8), ("random", 200), ("pbt", 8)):
        sets = f"method.name={method}", f"method.population={members}", f"train.steps={8000 // members}"
        results = [ours(BUSY, *IDLE, *sets)() for _ in range(options.repeats)]
        print(f"  {method}, {members}: {spread(1000 * one['seconds'] / one['work'] for one in results)} ms a step")


def busy_share():
    """The share of the run's time that 64 workers spend inside `train`, at a second a step."""
    for method, members, steps in (("random", 64, 40), ("random", 256, 10), ("pbt", 64, 40)):
        sets = f"method.name={method}", f"method.population={members}", f"train.steps={steps}", "compute.workers=64"
        shares = []
        for _ in range(options.repeats):
            seconds = ours(BUSY, *IDLE, *sets, "data.seconds=1", f"data.folder={home()}")()["seconds"]
            calls = [tuple(map(float, line.split())) for line in (home() / "calls").read_text().splitlines()]
            (home() / "calls").unlink()
            shares.append(sum(end - start for start, end in calls) / 64 / seconds)
        print(f"  {method}, {members} members, {steps} steps each: {spread(shares, '.1%')}")


def coordination():
    """The time for a round of PBT on two workers in which nothing is trained: scores, decisions and copies."""
    for members, megabytes, rounds in ((8, 1, 200), (64, 1, 100), (512, 1, 20), (8, 4, 200), (8, 100, 20)):
        sets = f"method.population={members}", f"data.megabytes={megabytes}", f"train.steps={rounds}"
        ours(BUSY, "compute.workers=2", "train.eval_every=1", *sets)()
        lines = [line for line in runs.find("latest").journal.read_text().splitlines() if '"type":"scores"' in line]
        ends = {event["steps"][0]: event["seconds"] for event in map(json.loads, lines)}
        median = statistics.median(after - before for before, after in pairwise(ends.values()))
        print(f"  {members} members of {megabytes} MB, {members // 4} copies: {1000 * median:.1f} ms a round")


BENCHES = [two_workers, empty_step, busy_share, coordination]
