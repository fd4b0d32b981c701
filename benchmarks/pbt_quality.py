"""Which settings of PBT give the best test scores, against random search of the same members and steps."""

import math
import shutil
import statistics
import tomllib

from benchmarks import pbt_tasks
from benchmarks.harness import options, side
from benchmarks.peers import PRESETS
from tui_hpt.config import library
from tui_hpt.files import home

SEEDS = range(100, 110)
"""The settings and the first run were chosen on seeds 0 to 5."""
RECOMMENDED = {"exploit": "truncation", "fraction": 0.4, "spacing": 0.2, "restart_after": 10}
CONTROLS = {"Random search": {"name": "random"}, "Welch, no grace": {"grace": 0}}
SETTINGS = CONTROLS | {"Welch, the default": {}, "Recommended": RECOMMENDED}


def outcomes(table, split_by_seed):
    """What a run finds under each seed. Its test score is that of the weights that it chose on validation."""
    from tui_hpt.backend import links
    from tui_hpt.config.loading import build
    from tui_hpt.hosting.host import Host

    links.launcher_for(scripts=False).close = lambda: None  # One import of torch serves all these runs.
    found = {"valid": [], "test": [], "best_step": [], "last_rate": [], "seconds": []}
    for seed in SEEDS:
        assignments = ["device=cpu", "compute.threads=1", f"seed={seed}"]
        if split_by_seed:
            assignments.append(f"data.seed={seed}")
        job = Host().start(build(table, "the task", assignments), "quality")
        job.ended.result()
        view = job.run.read().view
        found["valid"].append(view.best.valid[view.metric])
        found["test"].append(view.ended.test[view.metric])
        found["best_step"].append(int(view.history["step"][view.best_row]))
        found["last_rate"].append(statistics.median(member.params["lr"] for member in view.members.values()))
        found["seconds"].append(view.seconds)
        shutil.rmtree(job.run.folder)
    return found


def _run(table, method, population, *, split_by_seed=False):
    """Under one seed, every method has the same members, first weights and order of the data."""
    table = table | {"method": {"name": "pbt", "population": population} | method}
    return side("pbt_quality:outcomes", table=table, split_by_seed=split_by_seed)()


def _ratio(scores, control):
    """The geometric mean of the ratios under each seed, and its standard error."""
    logs = [math.log(own / theirs) for own, theirs in zip(scores, control, strict=True)]
    ratio = math.exp(statistics.mean(logs))
    return f"{ratio:.2f} ± {ratio * statistics.stdev(logs) / math.sqrt(len(logs)):.2f}"


def _print_row(*cells):
    print(f"  | {' | '.join(cells)} |", flush=True)


def settings():
    """Test error in percent, RMSE or loss, and ratios to the two controls over all tasks but the transformer."""
    pbt_tasks.write_data(home(), options.mnist)
    tasks, overall = pbt_tasks.tasks(home()), {}
    _print_row("Settings", *tasks, *(f"To {name}" for name in CONTROLS))
    for name, method in SETTINGS.items():
        scores, cells = {}, []
        for task, table in tasks.items():
            scores[task] = _run(table, method, 8, split_by_seed=task == "digits")["test"]
            unit = 100 if table["train"]["metric"] == "error" else 1
            cells.append(f"{unit * statistics.geometric_mean(scores[task]):.3g}")
        del scores["transformer"]  # Its loss spans orders of magnitude, and would drown the others.
        overall[name] = list(map(statistics.geometric_mean, zip(*scores.values(), strict=True)))
        ratios = [_ratio(overall[name], overall[control]) for control in CONTROLS if control in overall]
        _print_row(name, *cells, *ratios)


def first_run():
    """digits-pbt: mean accuracy ± its standard error, and the medians of the rest."""
    table = tomllib.loads(library.find("digits-pbt").path.read_text("utf-8"))
    _print_row("Settings", "Validation", "Test", "Worst test", "Step of the best", "Last rate", "Seconds")
    for name, method in (CONTROLS | {"As shipped": table["method"]}).items():
        found = _run(table, method, table["method"]["population"])
        cells = [
            f"{100 * statistics.mean(scores):.1f} ± {100 * statistics.stdev(scores) / math.sqrt(len(scores)):.1f}"
            for scores in (found["valid"], found["test"])
        ]
        step, rate, seconds = (statistics.median(found[key]) for key in ("best_step", "last_rate", "seconds"))
        _print_row(name, *cells, f"{100 * min(found['test']):.1f}", f"{step:,.0f}", f"{rate:.1e}", f"{seconds:.1f}")


def uneven_workers():
    """A noisy quadratic on eight workers that take 10 to 100 ms an interval: its true loss, and the seconds."""
    slowness = [10 ** (number / 7) for number in range(8)]
    table = {
        "code": {"trainer": f"{PRESETS / 'quadratic.py'}:Trainer", "mutable": ["lr"]},
        "data": {"seconds": 0.01, "slowness": slowness, "folder": str(home())},
        "params": {"lr": "loguniform(1e-4, 1)"},
        "train": {"steps": 2000, "eval_every": 50, "metric": "loss"},
        "compute": {"workers": 8},
    }
    rows = {
        "Random search": {"name": "random"},
        "Default, in rounds": {},
        "Default, asynchronous": {"asynchronous": True},
        "Recommended, in rounds": RECOMMENDED,
        "Recommended, asynchronous": RECOMMENDED | {"asynchronous": True},
    }
    _print_row("Settings", "Seconds", "Loss", "To random search")
    losses = {}
    for name, method in rows.items():
        found = _run(table, method, 8)
        losses[name] = found["test"]
        seconds, loss = statistics.median(found["seconds"]), statistics.geometric_mean(losses[name])
        _print_row(name, f"{seconds:.1f}", f"{loss:.3g}", _ratio(losses[name], losses["Random search"]))


BENCHES = [settings, first_run, uneven_workers]
