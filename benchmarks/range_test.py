"""How well a net trains at the rate that the range test suggests, against a grid of rates."""

import math
import statistics

from benchmarks.harness import options, side

DATA = ("digits", "wine", "breast-cancer", "diabetes", "mnist")
OPTIMIZERS = {
    "sgd": {"optimizer": "sgd"},
    "momentum": {"optimizer": "sgd", "momentum": 0.9},
    **{name: {"optimizer": name} for name in ("adagrad", "rmsprop", "adadelta", "adam")},
}
GRID = [10 ** (third / 3) for third in range(-13, 5)]
SEED = 1
"""The rule was chosen on seed 0."""


def finished(table):
    from tui_hpt.config.loading import build
    from tui_hpt.hosting.host import Host

    job = Host().start(build(table | {"seed": SEED, "device": "cpu", "compute": {"threads": 1}}, "range"), "range")
    job.ended.result()
    return job.run.read().view


def excess(data, optimizer):
    """The loss at the suggestion, and at half and a tenth of the minimum, each over the loss at the grid's best."""
    import numpy as np

    from tui_hpt.views import lr_find

    params = {"hidden": [64, 64], "batch_size": 32} | OPTIMIZERS[optimizer]
    ends = {"lr_start": 1e-3, "lr_end": 1e3} if optimizer == "adadelta" else {}
    marks = lr_find.result(finished({"data": data, "params": params, "method": {"name": "lr-find"} | ends}))
    if marks["problem"]:
        raise SystemExit(f"{optimizer} on {data['source']}: {marks['problem']}")
    picks = {"suggested": marks["suggested"], "half": marks["lr_min_loss"] / 2, "tenth": marks["tenth"]}
    rates = sorted({*GRID, *picks.values()})
    train = {"steps": 1000, "eval_every": 100}
    method = {"name": "compare", "seeds": 3}
    view = finished({"data": data, "params": params | {"lr": f"choices({rates})"}, "train": train, "method": method})
    lowest = np.full(len(view.members), math.inf)
    np.fmin.at(lowest, view.history["member"].astype(int), view.history["valid_loss"])
    losses = dict(zip(rates, lowest.reshape(len(rates), -1).mean(axis=1).tolist(), strict=True))
    return {name: losses[rate] / min(losses[one] for one in GRID) for name, rate in picks.items()}


def every_case(mnist):
    sources = [{"source": name, "path": mnist} if name == "mnist" else {"source": name} for name in DATA]
    return {optimizer: [excess(data, optimizer) for data in sources] for optimizer in OPTIMIZERS}


def suggestion():
    """Validation loss at the suggested rate over that at the grid's best; then the median and worst of each rule."""
    print(f"  | Optimizer | {' | '.join(DATA)} | Half | A tenth |")
    for optimizer, cases in side("range_test:every_case", mnist=options.mnist)().items():
        cells = [f"{case['suggested']:.2f}" for case in cases]
        for rule in ("half", "tenth"):
            ratios = [case[rule] for case in cases]
            cells.append(f"{statistics.median(ratios):.2f}, {max(ratios):.2f}")
        print(f"  | {optimizer} | {' | '.join(cells)} |")


BENCHES = [suggestion]
