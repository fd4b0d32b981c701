"""An offline stand-in for the `wandb` package, which hpt-tui puts first on a script's path.

It runs in the script's own Python, 3.8 or later, with none of our packages. It never opens a connection.
"""

from __future__ import annotations

import atexit
import sys
import types
from typing import Any

from . import errors, util, wandb_run
from ._config import Config
from ._inert import LOCAL_FILES, Artifact, Inert, Settings, Table, nothing
from .errors import STAND_IN, Error, UsageError, refused
from .wandb_run import Run

__all__ = ["Artifact", "Config", "Error", "Run", "Settings", "Table", "finish", "init", "log", "login", "util"]
__version__ = "0.22.0"


class _BeforeInit:
    """Any use raises, so that a script never trains on its defaults in the belief that they are the sweep's."""

    def __init__(self, name: str) -> None:
        vars(self)["_name"] = name

    def _refuse(self, *arguments: Any) -> Any:
        raise UsageError(f"Call wandb.init() before you use wandb.{self._name}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._refuse()

    __getitem__ = __setitem__ = __setattr__ = _refuse


run: Run | None = None
config: Any = _BeforeInit("config")
summary: Any = _BeforeInit("summary")


def init(*arguments: Any, **options: Any) -> Run:
    global run, config, summary
    if options.get("sync_tensorboard"):
        termwarn(f"{STAND_IN} reports what is passed to wandb.log, and nothing of TensorBoard's")
    if run and options.get("reinit") in (None, False, "default", "return_previous"):
        run.config.update(options.get("config"))
        return run
    finish()
    run = Run(options.get("config"), options, _forget)
    config, summary = run.config, run.summary
    atexit.register(run.finish)
    return run


def log(*arguments: Any, **options: Any) -> None:
    if not run:
        raise UsageError("Call wandb.init() before wandb.log()")
    run.log(*arguments, **options)


def finish(exit_code: int | None = None, quiet: bool | None = None) -> None:
    if run:
        run.finish()


def login(*arguments: Any, **options: Any) -> bool:
    return True


def termwarn(string: str = "", *arguments: Any, **options: Any) -> None:
    print(f"wandb: {string}", file=sys.stderr)


def _forget(finished: Run) -> None:
    global run
    if run is finished:
        run = None


join, termlog, termerror = finish, termwarn, termwarn
Image = Video = Audio = Html = Histogram = Object3D = Molecule = Plotly = Graph = Inert
plot = sklearn = tensorboard = AlertLevel = Inert()
require = setup = teardown = plot_table = nothing
Api = refused("Api", "Read this sweep's results with hpt-tui export")
sweep = agent = controller = refused(
    "sweep, like wandb.agent,", "Put the sweep in a YAML file, and have the script call its training function itself"
)


def __getattr__(name: str) -> Any:
    if name in wandb_run.HARMLESS:
        return nothing
    if name in wandb_run.NEEDS_SERVERS:
        return refused(name, LOCAL_FILES)
    raise AttributeError(f"{STAND_IN} has no wandb.{name}")


def _offer(path: str, **names: Any) -> None:
    """Make a module of wandb's from which other libraries import these names."""
    parent, _, last = f"{__name__}.{path}".rpartition(".")
    module = sys.modules[f"{parent}.{last}"] = types.ModuleType(f"{parent}.{last}")
    vars(module).update(names, __path__=[])
    setattr(sys.modules[parent], last, module)


_offer("data_types", Image=Inert, Video=Inert, Audio=Inert, Html=Inert, Histogram=Inert, Table=Table)
_offer("sdk")
_offer("sdk.wandb_run", Run=Run)
_offer("sdk.wandb_config", Config=Config)
_offer("sdk.lib", RunDisabled=Run)
_offer("sdk.lib.config_util", ConfigError=errors.ConfigError)
_offer("sdk.lib.runid", generate_id=util.generate_id)
