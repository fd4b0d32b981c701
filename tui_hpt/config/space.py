"""A search space: the `[params]` table, checked, and the configurations that can be drawn from it."""

import itertools
import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from random import Random
from typing import Any

from pydantic import ValidationError

from tui_hpt.config.activity import Activity
from tui_hpt.config.base import Refusal, require_plain
from tui_hpt.config.explain import explain
from tui_hpt.config.hyperparameters import DEFAULTS, SWITCHES, Hyperparameters, Kind, Params, ignored_by, known_names
from tui_hpt.config.nesting import Place, items_within, leaves
from tui_hpt.config.priors import NONE, Prior, is_inner_prior, is_prior, parse_prior, unquote
from tui_hpt.errors import suggest

_LISTED = 20_000
"""A finite space up to this size is listed whole; in a larger one, repeats are drawn again."""


class Space:
    """A table that holds a prior or a `mutable` name is opened: its values go by dotted names, such as `optim.lr`."""

    def __init__(
        self,
        table: Mapping[str, Any],
        kind: Kind,
        where: str = "params",
        mutable: Collection[str] = (),
        activity: Activity | None = None,
    ) -> None:
        self.kind, self.activity = kind, activity or Activity()
        self.places: dict[str, Place] = {}
        """Where each dotted name lies in its opened table."""
        for name, value in table.items():
            inner = dict(leaves(value, (name,))) if isinstance(value, dict) else {}
            if any(is_inner_prior(item) or ".".join(place) in mutable for place, item in inner.items()):
                self.places |= {".".join(place): place for place in inner if len(place) > 1}
        if twice := self.places.keys() & table.keys():
            raise Refusal(f"{where}.{min(twice)}", "is given twice, in its table and as a quoted name")
        self.table = table = self.flat(table)
        self.constants: Params = {}
        self.priors: dict[str, Prior] = {}
        self._known = known_names(kind)
        for name, value in table.items():
            try:
                # A user's optimizer class may take names of its own.
                if kind == "mlp" and name not in self._known and ".py:" not in str(table.get("optimizer")):
                    alias = {"learning_rate": "lr", "wd": "weight_decay"}.get(name, name)
                    raise ValueError(f"unknown hyperparameter. {suggest(alias, self._known)}")
                if value == NONE:
                    self.constants[name] = self.checked(name, None)
                elif is_inner_prior(value) if name in self.places else is_prior(value):
                    self.priors[name] = self._checked_prior(name, parse_prior(value))
                elif any(is_inner_prior(item) for item in items_within(value)):
                    raise ValueError("a prior inside a list is not searched. Give it a name of its own, or a shape")
                else:
                    self.constants[name] = self.checked(name, value)
            except ValueError as error:
                raise Refusal(f"{where}.{name}", str(error)) from None
        self.names = list(table)
        if kind == "mlp" and "hidden" in table and table.keys() & {"width", "depth"}:
            raise Refusal(f"{where}.hidden", "give either hidden, or width and depth")

    def flat(self, values: Mapping[str, Any]) -> Params:
        """The values, with those inside the opened tables under their dotted names."""
        opened = {place[0] for place in self.places.values()}
        found: Params = {}
        for name, value in values.items():
            if name in opened and isinstance(value, dict):
                found |= {".".join(place): item for place, item in leaves(value, (name,))}
            else:
                found[name] = value
        return found

    def checked(self, name: str, value: Any) -> Any:
        """A constant, with the type that its name calls for."""
        if name not in self.places:  # Text inside a table reaches the user's code as it was written.
            value = unquote(value)
        if name not in self._known:
            return require_plain(value)
        if isinstance(value, list) and name != "hidden":
            raise ValueError(f'takes one value. To try several, write "choices({value})"')
        try:
            return getattr(Hyperparameters.model_validate({name: value}), name)
        except ValidationError as error:
            raise ValueError(explain(error.errors()[0])) from None

    def _checked_prior(self, name: str, prior: Prior) -> Prior:
        if name not in self._known:
            return prior
        if prior.shape and name != "hidden":
            raise ValueError("takes one value, so its prior cannot have a shape")
        if prior.options and not prior.shape:
            options = [self.checked(name, option) for option in prior.options]
            return replace(parse_prior(f"choices({options})"), weights=prior.weights)
        if name in ("hidden", "width", "depth", "batch_size", "warmup") and not prior.is_whole:
            raise ValueError("takes whole numbers: add discrete=True to its prior")
        if prior.kind == "normal" and not prior.q:
            self.checked(name, prior.fill(lambda: prior.from_raw(prior.mean)))
            prior = prior.within(*_limits(name, prior))
        ends = prior.options or (prior.low, prior.high)
        for end in ends:
            try:
                self.checked(name, prior.fill(lambda: end))  # noqa: B023
            except ValueError as error:
                raise ValueError(f"its prior reaches {end}, but it {error}") from None
        return prior

    def complete(self, values: Mapping[str, Any]) -> Params:
        """A member's hyperparameters: the constants and `values`, less those that are inactive or idle."""
        given = self.activity.active(self.constants | dict(values))
        params = {
            name: given[name]
            for name in dict.fromkeys([*self.names, *given])
            if name in given and not ignored_by(name, given, self.kind)
        }
        if self.kind == "mlp" and params.keys() & {"width", "depth"}:
            sizes = DEFAULTS | params
            params["hidden"] = [sizes["width"]] * sizes["depth"]
        return params

    def can_be_active(self, name: str, fixed: Params | None = None) -> bool:
        """Whether its condition holds in some configuration, or in some with these `fixed` values."""
        free = {other: prior for other, prior in self.priors.items() if other not in (fixed or ())}
        return self.activity.can_hold(name, free, self.constants | (fixed or {}))

    def idle(self, name: str) -> str | None:
        """The setting that makes a hyperparameter idle in every configuration, if there is one."""
        if not self.can_be_active(name):
            return f'[when] {name} = "{self.activity.texts[name]}"'
        switches = {
            switch: self.priors[switch].options or [self.priors[switch].high]
            for switch in SWITCHES
            if switch in self.priors and switch in self._known
        }
        for values in itertools.product(*switches.values()):
            reason = ignored_by(name, self.constants | dict(zip(switches, values, strict=True)), self.kind)
            if not reason:
                return None
        return reason

    def size(self) -> float:
        """How many different configurations there are."""
        sizes = [prior.size for prior in self.priors.values()]
        if any(size > 1e15 for size in sizes):
            return math.inf
        return len(self.grid()) if math.prod(sizes) <= _LISTED else math.prod(sizes)

    def grid(self) -> list[Params]:
        """Every configuration of a finite space, the last prior varying fastest."""
        axes = [list(_values(prior)) for prior in self.priors.values()]
        found = (self.complete(dict(zip(self.priors, point, strict=True))) for point in itertools.product(*axes))
        return list({identity(params): params for params in found}.values())

    def sample(
        self, rng: Random, count: int, start: Iterable[Params] = (), tried: Iterable[Params] = ()
    ) -> list[Params]:
        """Draw without replacement. `start` fixes the first values; `tried` ones come only when no other is left."""
        drawn = [self.draw(rng, fixed) for fixed in start]
        if not self.priors:
            return drawn + [self.complete({}) for _ in range(count - len(drawn))]
        seen = {identity(params) for params in (*drawn, *tried)}
        misses = 0
        while len(drawn) < count and misses < 200:
            params = self.draw(rng)
            misses = misses + 1 if identity(params) in seen else 0
            if not misses:
                seen.add(identity(params))
                drawn.append(params)
        if len(drawn) < count:  # The likely configurations are used up.
            taken = {identity(params) for params in drawn}
            pool = self.grid() if self.size() <= _LISTED else [self.draw(rng) for _ in range(count)]
            rng.shuffle(pool)
            pool.sort(key=lambda params: (identity(params) in taken, identity(params) in seen))
            drawn += itertools.islice(itertools.cycle(pool), count - len(drawn))
        return drawn

    def draw(self, rng: Random, fixed: Params | None = None) -> Params:
        """A configuration from the priors, or one in which the `fixed` values hold and are active."""
        fixed = self.all_typed(fixed or {})
        for _ in range(_LISTED):
            values = {name: prior.sample(rng) for name, prior in self.priors.items()} | fixed
            if not (fixed and self.activity) or fixed.keys() <= self.activity.active(self.constants | values).keys():
                break
        return self.complete(values)

    def all_typed(self, values: Mapping[str, Any]) -> Params:
        return {name: self.typed(name, value) for name, value in self.flat(values).items()}

    def typed(self, name: str, value: Any) -> Any:
        """A value that is valid for its name and, if that is searched, inside its prior and of its prior's type."""
        value, prior = self.checked(name, value), self.priors.get(name)
        if not prior:
            return value
        if not prior.contains(value):
            raise ValueError(f"{value} lies outside {prior}")
        elements = iter(prior.elements(value))
        if prior.options:
            return prior.fill(lambda: prior.from_raw(prior.to_raw(next(elements))))
        return prior.fill(lambda: (int if prior.is_whole else float)(next(elements)))


def identity(params: Mapping[str, Any]) -> str:
    """Equal for equal configurations, and hashable."""
    return json.dumps(params, sort_keys=True)


def _values(prior: Prior) -> Iterator[Any]:
    elements = prior.options or prior.numbers()
    for combination in itertools.product(elements, repeat=math.prod(prior.shape)):
        yield prior.fill(iter(combination).__next__)


def _limits(name: str, prior: Prior) -> tuple[float, float]:
    """The closed range of values that a known hyperparameter may take."""
    gap = 1 if prior.discrete else prior.std * 1e-6
    low, high = (1 if name in ("hidden", "batch_size") else 0), math.inf
    for rule in Hyperparameters.model_fields[name].metadata:
        low = rule.gt + gap if hasattr(rule, "gt") else low
        high = rule.lt - gap if hasattr(rule, "lt") else getattr(rule, "le", high)
    return low, high
