"""Large inputs: long journals, many runs, many trials, and a big table."""

import os
import shutil
import sys

import numpy as np

from benchmarks import inside
from benchmarks.harness import PROGRAM, in_turn, process, side
from benchmarks.terminal import Terminal
from tui_hpt.files import home


def attach():
    """From the command until the console shows the population of a run with 256 members."""

    def shown(run):
        with Terminal("attach", run.id) as terminal:
            return {"seconds": terminal.see("last donor")}

    stored = {f"{count:,} evaluations": inside.write_run(256, count) for count in (2000, 20_000)}
    in_turn({name: lambda run=run: shown(run) for name, run in stored.items()})


def listing():
    """`hpt-tui runs`."""
    process(PROGRAM, "run", "digits-pbt", "--set", "train.steps=1500")
    [folder] = (home() / "runs").iterdir()
    shutil.rmtree(folder / "checkpoints")
    (folder / "best.pt").unlink()
    for count in (1000, 10_000):
        for number in range(len(list(folder.parent.iterdir())), count):
            shutil.copytree(folder, folder.with_name(f"copy-{number}"), copy_function=os.link)
        in_turn({f"{count:,} runs": lambda: {"seconds": process(PROGRAM, "runs")[1]}})


def importance():
    """Made-up trials with a smooth objective."""

    def trials(rows, columns):
        x = np.random.default_rng(0).random((rows, columns))
        y = (np.sin(3 * x) / np.arange(1, columns + 1)).sum(1)
        path, names = home() / f"{rows}.csv", ",".join([*(f"x{column}" for column in range(columns)), "loss"])
        np.savetxt(path, np.column_stack([x, y]), delimiter=",", header=names, comments="")
        return str(path)

    small, large = trials(240, 5), trials(10_000, 20)
    forests = side("others.scikit:ten_forests", file=small)
    in_turn({"240 trials": side("inside:importance", file=small), "ten default forests": forests})
    command = PROGRAM, "importance", large, "--metric", "loss", "--minimize"
    in_turn({"10,000 × 20, whole process": lambda: {"seconds": process(*command)[1]}})


def table():
    """A whole run of one step on 1,000,000 rows × 50 columns, which are 200 MB as float32."""
    columns = ", ".join(f"round(random() * 100, 4) AS x{column}" for column in range(49))
    preset = home() / "table.toml"
    preset.write_text("[train]\nsteps = 1\n")

    def run(path):
        sets = "--set", f"data.source={path}", "--set", "data.target=y", "--set", "device=cpu"
        _, seconds, memory = process(PROGRAM, "run", preset, *sets)
        return {"seconds": seconds, "memory": memory}

    sides = {}
    for rows, suffix in ((1000, "csv"), (1_000_000, "csv"), (1_000_000, "parquet")):
        path = home() / f"{rows}.{suffix}"
        # In a process of its own, since a child's peak memory starts from its parent's.
        query = f"COPY (SELECT {columns}, 'c' || (range % 3) AS y FROM range({rows})) TO '{path}'"
        process(sys.executable, "-c", f"import duckdb; duckdb.sql({query!r})")
        sides[f"{rows:,} rows, {suffix}"] = lambda path=path: run(path)
    in_turn(sides)


def predict():
    """A million rows get their predictions, against a run of one step on them. Both are whole processes."""
    preset, out = home() / "predict.toml", home() / "predictions.csv"
    preset.write_text('device = "cpu"\ntrain.steps = 1\n')
    numbers = [f"round(random() * 100, 4) AS x{column}" for column in range(49)]
    words = [f"'kind ' || (hash(range, {column}) % 12) AS w{column}" for column in range(5)]
    for name, columns in {"49 numbers": numbers, "10 numbers and 5 categories": numbers[:10] + words}.items():
        path = home() / "rows.csv"
        query = f"COPY (SELECT {', '.join(columns)}, 'c' || (range % 3) AS y FROM range(1000000)) TO '{path}'"
        process(sys.executable, "-c", f"import duckdb; duckdb.sql({query!r})")
        train = PROGRAM, "run", preset, "--set", f"data.source={path}", "--set", "data.target=y"
        process(*train)
        commands = {"predict": (PROGRAM, "predict", "latest", path, "--out", out), "one step of training": train}
        print(f" {name}")
        in_turn({side: lambda words=words: {"seconds": process(*words)[1]} for side, words in commands.items()})


BENCHES = [attach, listing, importance, table, predict]
