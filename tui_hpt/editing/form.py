"""A preset as a form, generated from the models: the fields that matter with its method, optimizer and data.

The table has not been checked, so it may hold anything. A key that is present is always shown, to be mended or removed.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from tui_hpt.config import hyperparameters as known
from tui_hpt.config.base import DEFAULT_STEPS, Refusal, Section
from tui_hpt.config.code import COMMAND_KEYS, Code
from tui_hpt.config.data import BUILT_IN_METRICS, IDX_SETS, KEYS, SMALL_SETS, Data, form_of
from tui_hpt.config.loading import Table, as_typed, read_value
from tui_hpt.config.methods import METHODS
from tui_hpt.config.methods.compare import Variant
from tui_hpt.config.methods.search import SAMPLERS
from tui_hpt.config.preset import Preset
from tui_hpt.config.priors import Prior, choices, is_prior, parse_prior, unquote
from tui_hpt.config.sections import Checkpoint, Compute, Train
from tui_hpt.config.space import Space
from tui_hpt.errors import InputError

Place = tuple[str, ...]
_TABLES = ("data", "params", "when", "train", "method", "code", "checkpoint", "compute")
_OFFERS: dict[str, Iterable[Any]] = {
    "device": ("auto", "cpu", "cuda", "mps"),
    "source": (*SMALL_SETS, *IDX_SETS),
    "optimizer": known.OPTIMIZERS,
    "sampler": SAMPLERS,
    "metric": BUILT_IN_METRICS,
    "name": METHODS,
}
"""Values to step through, for fields that take other text too."""
_PATHS = {f"data.{key}" for key in ("source", "path", "valid_file", "test_file")}
_PATHS |= {f"code.{key}" for key in ("model", "trainer", "objective", "loss", "metric", "config", "folder")}
_ESSENTIAL = {"data.source", "data.target", "params.lr", "train.steps", "train.metric", "train.max_time"}
_ESSENTIAL |= {"method.name", "method.trials", "method.population", "compute.workers"}
_OF_TORCH = {f"compute.{key}" for key in ("resident", "precision", "graphs", "deterministic")}
_NO_USE = {
    "mlp": {"code.mutable", "compute.deterministic"},
    "trainer": {"compute.graphs"},
    "command": _OF_TORCH,
    "objective": {*_OF_TORCH, "code.mutable"},
}
"""By kind of member."""
_WHEN = "Use a hyperparameter only when a condition holds. Press a to add one: momentum = optimizer == 'sgd'"
_USUAL_PRIORS = {
    "momentum": "uniform(0.1, 0.99)",
    "dropout": "uniform(0, 0.5)",
    "weight_decay": "loguniform(1e-6, 0.1)",
    "lr_min": "loguniform(1e-7, 1e-4)",
    "warmup": "uniform(0, 500, discrete=True)",
    "depth": "uniform(1, 4, discrete=True)",
} | dict.fromkeys(("alpha", "rho", "beta1", "beta2", "gamma"), "uniform(0.8, 0.999)")


@dataclass
class Field:
    place: Place
    value: Any = None
    """None where the preset leaves it out."""
    default: Any = None
    help: str = ""
    options: tuple[Any, ...] = ()
    heading: bool = False
    textual: bool = False
    """What is typed is text, even if it looks like a number."""

    @property
    def key(self) -> str:
        return ".".join(self.place)

    @property
    def is_hyperparameter(self) -> bool:
        return not self.heading and self.place[-2:-1] == ("params",)

    @property
    def prior(self) -> Prior | None:
        try:
            return parse_prior(self.value) if self.is_hyperparameter and is_prior(self.value) else None
        except ValueError:
            return None

    @property
    def effective(self) -> Any:
        return self.default if self.value is None else self.value

    @property
    def typed(self) -> str:
        """The text that `read` turns into the value."""
        value = self.effective
        return "" if value is None else value if self.textual and isinstance(value, str) else as_typed(value)

    def read(self, text: str) -> Any:
        return None if not text.strip() else text if self.textual else read_value(text)

    @property
    def is_path(self) -> bool:
        return self.key in _PATHS

    def following(self) -> Any:
        """The option after the present one."""
        at = self.options.index(self.effective) if self.effective in self.options else -1
        return self.options[(at + 1) % len(self.options)]

    def switched(self) -> Any:
        """A prior's middle as a constant, or a prior around a constant."""
        if prior := self.prior:
            middle = prior.options[0] if prior.options else prior.from_raw(sum(prior.raw_bounds) / 2)
            return prior.fill(lambda: float(f"{middle:.2g}") if isinstance(middle, float) else middle)
        value = unquote(self.effective)
        if is_prior(value) or isinstance(value, dict):
            raise InputError(f"{self.key}: mend its value first")
        if usual := _USUAL_PRIORS.get(self.place[-1]):
            return usual
        if type(value) is int and value > 1:
            return str(choices([value // 2, value, value * 2]))
        if type(value) in (int, float):
            return (
                f"loguniform({value / 30:.1g}, {min(value * 30, 1 if value < 1 else math.inf):.1g})"
                if value > 0
                else "uniform(0, 1)"
            )
        if isinstance(value, list) and value and all(type(width) is int for width in value):
            return str(choices([value, [2 * width for width in value]]))
        return str(choices(self.options or [value]))


def fields(table: Table) -> list[Field]:
    parts = {name: _table(table.get(name)) for name in _TABLES}
    code, method = parts["code"], parts["method"]
    kind: known.Kind = next((kind for kind in (*known.OWN_LOOPS, "model") if code.get(kind)), "mlp")
    config = METHODS.get(str(method.get("name")), METHODS["train"])
    form = form_of(str(parts["data"].get("source")))
    hidden = {*config.unused(method), *_TABLES, "method.variants"}
    hidden |= {f"data.{key}" for keys in KEYS.values() for key in keys if key not in KEYS.get(form or "", ())}
    if kind != "command":
        hidden |= {f"code.{key}" for key in COMMAND_KEYS}
    if kind in known.OWN_LOOPS:
        hidden |= {f"code.{other}" for other in known.OWN_LOOPS if other != kind}
        hidden |= {"code.model", "code.loss", "code.metric", "train.loss", "train.eval_train", "train.epochs"}
        hidden |= {f"data.{key}" for key in Data.model_fields}
    elif not code.get("metric"):
        hidden.add("train.direction")
    if not config.takes_requirements:
        hidden.add("train.require")
    if not code and form != "function":
        hidden.add("train.timeout")
    hidden |= _NO_USE.get(kind, set())
    if parts["compute"].get("workers", 1) == 1 and not parts["compute"].get("address"):
        hidden.add("compute.gpus_per_worker")
    params = parts["params"]
    hidden |= {f"params.{name}" for name in _idle(params, kind)}
    models: dict[str, Any] = dict(
        zip(_TABLES, (Data, known.Hyperparameters, Section, Train, config, Code, Checkpoint, Compute), strict=True)
    )
    if kind in ("command", "objective") and not parts["data"]:  # The script stands where the data would.
        models = {"code": Code} | {name: model for name, model in models.items() if name != "data"}
    found = list(_section((), {key: table[key] for key in table if not _opens(table, key)}, Preset, hidden))
    for name, model in models.items():
        own = {key: value for key, value in parts[name].items() if (name, key) != ("method", "variants")}
        about = {"method": config.__doc__ or "", "when": _WHEN}.get(name, "")
        found += [Field((name,), help=about, heading=True), *_section((name,), own, model, hidden)]
        if name == "method":
            found += _variants(method.get("variants"), "variants" in config.model_fields)
    optimizer = known.OPTIMIZERS.get(str(params.get("optimizer", known.DEFAULTS["optimizer"])), {})
    for field in found:
        if field.key == "method.name":
            field.default, field.help = "train", config.__doc__
        if field.place[0] == "when" and not field.heading:
            field.help, field.textual = _WHEN, isinstance(field.value, str)
        if field.is_hyperparameter and field.place[-1] not in known.known_names(kind):
            field.default, field.options, field.help = None, (), "Passed to your own code."
        elif field.is_hyperparameter:
            field.default = optimizer.get(field.place[-1], field.default)
    return found


def essentials(every: list[Field], also: Collection[str]) -> list[Field]:
    """Those that are set, that nearly everyone wants, or whose keys are in `also`, under their headings."""
    keys = [
        field.key
        for field in every
        if not field.heading and (field.value is not None or field.key in _ESSENTIAL or field.key in also)
    ]
    used = {key.partition(".")[0] for key in keys} | {"params"}
    return [field for field in every if field.key in keys or (field.heading and field.place[0] in used)]


def show_effective(every: list[Field], preset: Preset) -> None:
    """Give the fields whose default depends on the rest of the preset the value that a run would use."""
    effective: dict[str, Any] = {"train.eval_every": preset.interval}
    if not preset.train.budget and not preset.is_script:
        effective["train.steps"] = DEFAULT_STEPS
    data = preset.data
    if not preset.has_own_loop and data.form in ("small", "table"):
        given = [name for name, file in (("valid", data.valid_file), ("test", data.test_file)) if file]
        valid, test = data.shares_beside(given)
        effective |= {"data.valid": valid or None, "data.test": test or None}
    if not preset.has_own_code and data.metrics != BUILT_IN_METRICS:
        effective["train.metric"] = data.metrics[0]
    for field in every:
        if field.default is None and field.value is None:
            field.default = effective.get(field.key)


def _table(value: Any) -> Table:
    return value if isinstance(value, dict) else {}


def _opens(table: Table, key: str) -> bool:
    return key in _TABLES and isinstance(table[key], dict)


def _idle(params: Table, kind: known.Kind) -> set[str]:
    ours = known.known_names(kind)
    idle = known.DEFAULTS.keys() - ours | ({"hidden"} if params.keys() & {"width", "depth"} else {"width", "depth"})
    try:
        space = Space({name: params[name] for name in known.SWITCHES if name in params}, kind)
    except Refusal:
        space = Space({}, kind)
    return idle | {name for name in ours if space.idle(name)}


def _section(where: Place, table: Table, model: type[BaseModel], hidden: set[str]) -> Iterator[Field]:
    """Hyperparameters that are set come first, in the file's order. Other tables keep the model's order."""
    names = [*table, *model.model_fields] if model is known.Hyperparameters else [*model.model_fields, *table]
    for name in dict.fromkeys(names):
        field = Field((*where, name), table.get(name))
        if info := model.model_fields.get(name):
            field.default = None if info.is_required() or info.default_factory else info.default
            field.help = " ".join((info.description or "").replace("`", "").split())
            offers = _OFFERS.get(name, ()) if model is not Code else ()
            field.options = tuple(offers or options_of(info.annotation))
            field.textual = info.annotation in (str, str | None) and model is not known.Hyperparameters
        if name in table or field.key not in hidden:
            yield field


def options_of(annotation: Any) -> Iterator[Any]:
    if annotation is bool:
        yield from (False, True)
    elif get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif get_origin(annotation) is not list:
        for inner in get_args(annotation):
            yield from options_of(inner)


def _variants(variants: Any, offered: bool) -> Iterator[Field]:
    where = ("method", "variants")
    if variants is not None and not (offered and isinstance(variants, list)):
        yield Field(where, variants)
    elif offered:
        yield Field(where, help=METHODS["compare"].model_fields["variants"].description, heading=True)
        every = {f"{'.'.join(where)}.{at}.params" for at in range(len(variants or ()))}
        for at, variant in enumerate(map(_table, variants or ())):
            place, params = (*where, str(at)), _table(variant.get("params"))
            own = {key: value for key, value in variant.items() if value is not params}
            yield from _section(place, own, Variant, every)
            given = _section((*place, "params"), params, known.Hyperparameters, set())
            yield from (field for field in given if field.value is not None)
