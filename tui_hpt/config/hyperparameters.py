"""The hyperparameters that we act on ourselves: their types, limits and defaults, and when each applies."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from tui_hpt.config.base import LengthOrZero, Section
from tui_hpt.errors import suggest

Params = dict[str, Any]
Kind = Literal["mlp", "model", "trainer", "command", "objective"]
"""What the members are: the built-in MLP, or what the key of that name under `[code]` gives."""
OWN_LOOPS: tuple[Kind, ...] = ("trainer", "command", "objective")
"""The kinds that read their own data and count their own steps."""

MAX_WIDTH = 65_536
MAX_DEPTH = 256

OPTIMIZERS: dict[str, Params] = {
    "sgd": {"lr": 1e-3, "momentum": 0.0, "nesterov": False, "weight_decay": 0.0},
    "adagrad": {"lr": 1e-2, "eps": 1e-10, "weight_decay": 0.0},
    "rmsprop": {"lr": 1e-2, "alpha": 0.99, "eps": 1e-8, "weight_decay": 0.0},
    "adadelta": {"lr": 1.0, "rho": 0.9, "eps": 1e-6, "weight_decay": 0.0},
    "adam": {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0},
    "adamw": {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 1e-2},
}
"""Each optimizer's settings, with torch's defaults."""

SLOTS = {"sgd": 0, "momentum": 1, "nesterov": 1, "adagrad": 1, "rmsprop": 1, "adadelta": 2, "adam": 2, "adamw": 2}
"""How many numbers of state each update rule keeps for a weight."""

SCHEDULES = {
    "constant": (),
    "exponential": ("gamma",),
    "cosine": ("lr_min",),
    "warmup": ("warmup",),
    "warmup-cosine": ("warmup", "lr_min"),
}
ARCHITECTURE = ("hidden", "width", "depth", "activation", "dropout", "init", "init_std")
SWITCHES = ("optimizer", "schedule", "init", "momentum", "nesterov")
"""The hyperparameters whose value can make another idle."""
OPTIMIZER_SETTINGS = frozenset(name for settings in OPTIMIZERS.values() for name in settings)
TUNABLE = OPTIMIZER_SETTINGS - {"nesterov"} | {"gamma", "lr_min"}
"""What can change while a member trains, beside the built-in MLP's `dropout`."""


def _optimizer(value: Any) -> str:
    if isinstance(value, str) and ".py:" in value:
        return value
    if str(value).lower() not in OPTIMIZERS:
        raise ValueError(f"unknown optimizer '{value}'. {suggest(str(value), OPTIMIZERS)}")
    return str(value).lower()


def _batch_size(value: Any) -> int | str:
    if value == "full" or (type(value) is int and 0 < value < 2**31):
        return value
    raise ValueError('should be a whole number above 0, or "full"')


class Hyperparameters(Section):
    hidden: list[Annotated[int, Field(gt=0, le=MAX_WIDTH)]] = Field([128, 128], max_length=MAX_DEPTH)
    """Widths of the hidden layers; `[]` is a linear model."""
    width: int = Field(128, gt=0, le=MAX_WIDTH)
    """With `depth`, another way to give `hidden`."""
    depth: int = Field(2, ge=0, le=MAX_DEPTH)
    """Hidden layers of `width` units each."""
    activation: Literal["relu", "tanh", "gelu"] = "relu"
    """What follows each hidden layer."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Share of hidden units dropped at each step."""
    init: Literal["he", "xavier", "torch", "normal"] = "he"
    """How the first weights are drawn."""
    init_std: float = Field(0.05, gt=0)
    """Standard deviation of the `normal` init."""
    batch_size: Annotated[int | str, PlainValidator(_batch_size)] = 128
    """Rows in a minibatch, or `"full"`."""
    optimizer: Annotated[str, PlainValidator(_optimizer)] = "adam"
    """sgd, adagrad, rmsprop, adadelta, adam, adamw, or `"file.py:Class"`."""
    lr: float = Field(1e-3, ge=0)
    """Learning rate."""
    momentum: float = Field(0.0, ge=0, le=1)
    """SGD's momentum."""
    nesterov: bool = False
    """Nesterov's form of momentum."""
    alpha: float = Field(0.99, ge=0, le=1)
    """RMSProp's decay of squared gradients."""
    rho: float = Field(0.9, ge=0, le=1)
    """AdaDelta's decay of both its averages."""
    beta1: float = Field(0.9, ge=0, lt=1)
    """Adam's decay of gradients."""
    beta2: float = Field(0.999, ge=0, lt=1)
    """Adam's decay of squared gradients."""
    eps: float = Field(1e-8, gt=0)
    """Added to the denominator of an adaptive step."""
    weight_decay: float = Field(0.0, ge=0)
    """L2 penalty; AdamW applies it to the weights directly."""
    schedule: Literal["constant", "exponential", "cosine", "warmup", "warmup-cosine"] = "constant"
    """How the learning rate moves over the run."""
    gamma: float = Field(0.95, gt=0, le=1)
    """The exponential schedule's factor for each epoch."""
    warmup: LengthOrZero = "1 epoch"
    """Length of the linear rise to `lr`."""
    lr_min: float = Field(0.0, ge=0)
    """Where the cosine schedule ends."""


DEFAULTS: Params = {name: field.default for name, field in Hyperparameters.model_fields.items()}


def known_names(kind: Kind) -> list[str]:
    """The names whose meaning is ours. With a user's code, all others pass through to it."""
    return [name for name in DEFAULTS if kind == "mlp" or (kind == "model" and name not in ARCHITECTURE)]


def ignored_by(name: str, params: Mapping[str, Any], kind: Kind) -> str | None:
    """The setting that makes a hyperparameter idle, such as `optimizer = "sgd"` for `beta1`."""
    if kind in OWN_LOOPS:
        return None
    optimizer, schedule, init = (params.get(key, DEFAULTS[key]) for key in ("optimizer", "schedule", "init"))
    if name in OPTIMIZER_SETTINGS and name not in OPTIMIZERS.get(optimizer, OPTIMIZER_SETTINGS):
        return f'optimizer = "{optimizer}"'
    if name == "nesterov" and params.get(name) and optimizer == "sgd" and not params.get("momentum"):
        return "momentum = 0"
    if name in ("gamma", "warmup", "lr_min") and name not in SCHEDULES[schedule]:
        return f'schedule = "{schedule}"' if kind == "mlp" or "schedule" in params else None
    if name == "init_std" and kind == "mlp" and init != "normal":
        return f'init = "{init}"'
    return None


def with_defaults(params: Mapping[str, Any]) -> Params:
    return DEFAULTS | OPTIMIZERS.get(params.get("optimizer", DEFAULTS["optimizer"]), {}) | dict(params)


def rule_name(settings: Mapping[str, Any]) -> str:
    """The optimizer's update rule, a key of `SLOTS` unless it is the user's own class."""
    if settings["optimizer"] == "sgd" and settings["momentum"]:
        return "nesterov" if settings["nesterov"] else "momentum"
    return str(settings["optimizer"])


def layer_widths(params: Mapping[str, Any], inputs: int, outputs: int) -> list[int]:
    return [inputs, *params.get("hidden", DEFAULTS["hidden"]), outputs]


def batch_rows(params: Mapping[str, Any], rows: int) -> int:
    batch_size = params.get("batch_size", DEFAULTS["batch_size"])
    return rows if batch_size == "full" else min(batch_size, rows)


def epoch_steps(params: Mapping[str, Any], rows: int) -> int:
    return -(-rows // batch_rows(params, rows))
