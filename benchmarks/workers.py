"""Two Ray workers against one process, and what their coordination costs."""

import json
import statistics
from itertools import pairwise

from benchmarks.harness import in_turn, ours
from benchmarks.peers import PRESETS
from tui_hpt.journal import runs

BUSY = PRESETS / "busy.toml"


def two_workers():
    """PBT of eight one-thread trainers. Starting Ray is left out."""
    in_turn({"two workers": ours(BUSY, "compute.workers=2", offline=True), "one process": ours(BUSY)})


def coordination():
    """The time for a round in which nothing is trained: scores, decisions, copies and the best member's snapshot."""
    for members, megabytes, rounds in ((8, 1, 200), (64, 1, 100), (512, 1, 20), (8, 4, 200), (8, 100, 20)):
        sets = f"method.population={members}", f"data.megabytes={megabytes}", f"train.steps={rounds}"
        ours(BUSY, "compute.workers=2", "train.eval_every=1", *sets, offline=True)()
        scores = [line for line in runs.find("latest").journal.read_text().splitlines() if '"type":"scores"' in line]
        gaps = [after - before for before, after in pairwise(json.loads(line)["seconds"] for line in scores)]
        print(
            f"  {members} members of {megabytes} MB, {members // 4} copies: {1000 * statistics.median(gaps):.1f} ms a "
            f"round; {len(scores[-1]) / members:.0f} bytes of scores a member"
        )


BENCHES = [two_workers, coordination]
