"""Whole runs on a GPU against the plain loop, as a table for docs/gpus.md. Without a card, a quick turn on the CPU."""

import argparse
import os
import statistics
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import torch

from benchmarks.harness import in_turn, spread
from benchmarks.others import plain
from tui_hpt import usercode
from tui_hpt.config import loading
from tui_hpt.hosting.host import Host
from tui_hpt.views.summary import summarize

EXAMPLES = Path(__file__).parent.parent / "examples"
CNN = f"{EXAMPLES}/cnn/net.py:build"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EVERY, BATCH = 100 if DEVICE == "cuda" else 1, 128
MLP_PARAMS = {"hidden": [128, 128], "optimizer": "sgd"}
CNN_PARAMS = {"channels": 16, "dropout": 0.1, "optimizer": "adam"}
STACKED = [
    ("16 MLPs", 16, MLP_PARAMS, 30_000),
    ("256 MLPs", 256, MLP_PARAMS, 10_000),
    ("16 CNNs", 16, CNN_PARAMS, 3000),
]
"""With their members, values and steps."""


def timed_run(preset):
    """The run's own clock starts when its worker is ready, and covers scores, the journal and checkpoints."""
    job = Host().start(preset, "benchmark")
    job.ended.result()
    summary = summarize(job.run, job.run.read().view, live=False)
    return {"seconds": summary["seconds"], "work": summary["member_steps"], "notes": summary["notes"]}


def stacked(members, params, steps, graphs):
    table = {
        "device": DEVICE,
        "data": {"source": "digits"},
        "code": {"model": CNN} if params is CNN_PARAMS else {},
        "params": params | {"batch_size": BATCH, "lr": "loguniform(1e-4, 1e-2)"},
        "train": {"steps": steps, "eval_every": EVERY},
        "method": {"name": "random", "population": members},
        "compute": {"graphs": graphs},
    }
    return timed_run(loading.build(table, "benchmark"))


@cache
def digits():
    train, valid, _ = ([part.to(DEVICE) for part in split] for split in plain.splits_of("digits-pbt"))
    return [part[: len(part) // BATCH * BATCH] for part in train], valid  # Whole minibatches only, as ours are.


def plain_loop(params, steps):
    """One member after another, with a fused optimizer and the data on the device, once it has warmed up."""
    net = usercode.load(CNN, "model")(params) if params is CNN_PARAMS else plain.mlp([64, *params["hidden"], 10])
    member = plain.Member(digits(), net, BATCH, params["optimizer"], lr=1e-3)
    member.train(10)
    member.evaluate()
    start = time.perf_counter()
    for _ in range(steps // EVERY):
        net.train()
        member.train(EVERY)
        net.eval()
        member.evaluate()
    return {"seconds": time.perf_counter() - start, "work": steps}


def transformers(steps, *assignments):
    settings = (
        f"device={DEVICE}",
        "method.population=16",
        f"train.steps={steps}",
        f"train.eval_every={EVERY}",
        *assignments,
    )
    return timed_run(loading.load(EXAMPLES / "transformer" / "preset.toml", settings))


def row(work, ours, peer_name, peer, repeats):
    print(work, flush=True)
    rounds = in_turn({"ours": ours, peer_name: peer}, by_work=True, repeats=repeats)
    speeds = [[one[name]["work"] / one[name]["seconds"] for name in ("ours", peer_name)] for one in rounds]
    print(*(f"  {note}" for note in rounds[-1]["ours"]["notes"] if "GPU" in note or "graph" in note), sep="\n")
    speed, ratio = statistics.median(mine for mine, _ in speeds), spread((a / b for a, b in speeds), ".1f")
    return f"| {work} | {speed:,.0f} | {peer_name} | {ratio} |"


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3 if DEVICE == "cuda" else 1)
    repeats = parser.parse_args().repeats

    def steps(on_card):
        return on_card if DEVICE == "cuda" else 2

    rows = []
    for work, members, params, on_card in STACKED:
        peer = partial(plain_loop, params, steps(1500))
        for name, graphs, length in ((f"{work}, with graphs", True, on_card), (work, False, on_card // 3)):
            ours = partial(stacked, members, params, steps(length), graphs)
            rows.append(row(name, ours, "The plain loop", peer, repeats))
    packed, alone = partial(transformers, steps(600)), partial(transformers, steps(600), "compute.workers=1")
    rows.append(row("PBT of 16 transformers in their own loop", packed, "One worker", alone, repeats))
    print(f"\nOn {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'the CPU'}, with torch {torch.__version__}:\n")
    print("| Work | Member-steps a second | Against | Times as fast |", "|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HPT_TUI_HOME"] = folder
        main()
