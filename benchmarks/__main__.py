"""Run benchmarks by name, or all of them."""

import argparse
import importlib
import os
import tempfile

from benchmarks.harness import options

GROUPS = (
    "peers",
    "scripts",
    "sharing",
    "sweep",
    "startup",
    "scale",
    "growth",
    "console",
    "workers",
    "against",
    "quality",
    "pbt_quality",
    "range_test",
    "search",
)


def main():
    found = {
        f"{group}.{bench.__name__}": bench
        for group in GROUPS
        for bench in importlib.import_module(f"benchmarks.{group}").BENCHES
    }
    parser = argparse.ArgumentParser("python -m benchmarks", epilog="Names: " + ", ".join(found))
    parser.add_argument("names", nargs="*", help="a name, or its beginning")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="cuda runs the sweep on a GPU")
    parser.add_argument("--mnist", help="the folder with the IDX files; without it they are downloaded")
    parser.add_argument("--checkout", help="another version's folder, for `against`")
    parser.add_argument("--curves", help="the folder with lcbench, taskset and xgboost, for `search`")
    parser.add_argument("--cache", help="a folder that keeps the results of the search's rivals")
    parser.add_argument("--syne-python", help="an interpreter with Syne Tune, for `search.against_cqr`")
    parser.parse_args(namespace=options)
    if not (chosen := [name for name in found if name.startswith(tuple(options.names) or "")]):
        parser.error("no benchmark has such a name")
    if not options.mnist and not all(name.startswith("search.") for name in chosen):
        from tui_hpt.files import home

        options.mnist = home() / "data" / "mnist"
        if not options.mnist.exists():
            from tui_hpt.data import idx

            idx.read("mnist", None, print)
    options.mnist = options.mnist and os.path.abspath(options.mnist)  # noqa: PTH100
    options.curves = options.curves and os.path.abspath(options.curves)  # noqa: PTH100
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["HPT_TUI_HOME"] = folder
            print(f"\n{name}: {found[name].__doc__}", flush=True)
            found[name]()


main()
