"""What it costs to watch a run, and how quickly the console answers meanwhile."""

import statistics

import psutil

from benchmarks.harness import in_turn, options, ours
from benchmarks.terminal import Terminal
from tui_hpt.config import library, loading
from tui_hpt.files import home
from tui_hpt.outputs.listing import list_runs


def _preset(name, *assignments):
    path = home() / f"{name}.toml"
    path.write_text(loading.to_toml(loading.load(library.find(name).path, ["device=cpu", *assignments])))
    return path


def _start(terminal):
    terminal.see("mnist-pbt")
    terminal.type("r")
    terminal.see("#")


def watching():
    """The same run headless and in the console, at 120 × 40."""

    def watched(path):
        with Terminal(path) as terminal:
            _start(terminal)
            terminal.see("Next:")
        return {"seconds": list_runs()[0]["seconds"]}

    mnist = _preset("mnist-pbt", f"data.path={options.mnist}", "train.steps=1000", "train.patience=0")
    for path in (mnist, _preset("digits-pbt", "train.steps=4000")):
        # The difference is smaller than the machine's noise, so it takes many rounds to show.
        sides = {f"{path.stem}, headless": ours(path), "watched": lambda path=path: watched(path)}
        in_turn(sides, repeats=3 * options.repeats)


def keys():
    """From a key that reorders the population to its answer on the terminal, and the bytes written, at 120 × 40."""
    for members, hidden in ((16, [128, 128]), (1024, [16]), (10_000, [4])):
        sets = f"method.population={members}", f"params.hidden={hidden}", "train.steps=1000000"
        with Terminal(_preset("digits-pbt", *sets)) as terminal:
            _start(terminal)
            terminal.rate(5)
            live = terminal.rate(10)
            terminal.type("o")
            terminal.see("▲")
            waits = []
            for arrow in "▼▲" * 50:
                terminal.rate(0.23)
                terminal.type("O")
                waits.append(1000 * terminal.see(arrow))
            terminal.type("s")
            terminal.see("Press r")
            terminal.rate(2)
            idle = terminal.rate(5)
        print(
            f"  {members} members: median {statistics.median(waits):.0f} ms, "
            f"95th percentile {sorted(waits)[94]:.0f} ms; "
            f"{live / 1000:.1f} kB/s live, {idle:.0f} B/s idle"
        )


def memory():
    """The console's resident memory over two minutes of digits-pbt."""
    with Terminal(_preset("digits-pbt", "train.steps=10000000")) as terminal:
        _start(terminal)
        readings = []
        for _ in range(4):
            terminal.rate(30)
            readings.append(f"{psutil.Process(terminal.process.pid).memory_info().rss / 1e6:.0f}")
    print(f"  each half minute: {', '.join(readings)} MB, after {list_runs()[0]['step']:,} steps")


BENCHES = [watching, keys, memory]
