"""Priors, parsed as data and never evaluated.

Each value has a raw form, in which it is moved and plotted: log10 for `loguniform`, the index for `choices`.
"""

from __future__ import annotations

import ast
import difflib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any

from tui_hpt.errors import suggest

if TYPE_CHECKING:
    from statistics import NormalDist

MAX_LENGTH = 20_000
MAX_ELEMENTS = 1024
NONE = "choices([None])"
"""How a preset writes the constant None, for which TOML has no word."""
NORMAL_REACH = 4
"""A normal prior is cut off this many deviations from its mean, so that every prior has bounds."""

_USAGE = {
    "uniform": "uniform(low, high)",
    "loguniform": "loguniform(low, high)",
    "normal": "normal(mean, std)",
    "lognormal": "lognormal(mean, std)",
    "beta": "beta(a, b)",
    "choices": "choices([a, b, …])",
}
_LOG_KINDS = ("loguniform", "lognormal")
_MOST_MULTIPLES = 1e12


@dataclass(frozen=True)
class Prior:
    kind: str
    low: float
    high: float
    options: tuple[Any, ...] = ()
    mean: float = 0.0
    std: float = 0.0
    """With `mean`, of the natural logarithm for `lognormal`."""
    discrete: bool = False
    shape: tuple[int, ...] = ()
    exponents: tuple[float, ...] = ()
    """`a` and `b` of `beta`."""
    weights: tuple[float, ...] = ()
    """Of the options, if they are not equally likely."""
    q: float = 0
    """Draws are rounded to a multiple of this. `low` and `high` are then the first and the last multiple."""
    unrounded: tuple[float, ...] = ()
    """With `q`, the bounds of a draw before it is rounded."""

    def __str__(self) -> str:
        first, second = (self.mean, self.std) if self.std else self.exponents or self.unrounded or (self.low, self.high)
        parts = [repr(list(self.options))] if self.options else [f"{first:.12g}", f"{second:.12g}"]
        if self.discrete and not self.options:
            parts.append("discrete=True")
        if self.q:
            parts.append(f"q={self.q!r}")
        if self.weights:
            parts.append(f"weights={list(self.weights)}")
        if self.shape:
            parts.append(f"shape={self.shape[0] if len(self.shape) == 1 else self.shape}")
        return f"{self.kind}({', '.join(parts)})"

    @property
    def log(self) -> bool:
        """Its values belong on a logarithmic axis, which those that `q` can round to 0 do not."""
        return self.kind in _LOG_KINDS and self.low > 0

    @property
    def spacing(self) -> float:
        """The distance between neighbouring values, or 0 if any number can be drawn."""
        return 1 if self.discrete else self.q

    @property
    def is_whole(self) -> bool:
        return self.discrete or (bool(self.q) and isinstance(self.q, int))

    @property
    def element(self) -> Prior:
        """The prior of each element of a shaped value."""
        return replace(self, shape=())

    @property
    def raw_bounds(self) -> tuple[float, float]:
        return (math.log10(self.low), math.log10(self.high)) if self.log else (self.low, self.high)

    @property
    def size(self) -> float:
        """How many different values there are."""
        if not self.spacing:
            return math.inf
        return (round((self.high - self.low) / self.spacing) + 1) ** math.prod(self.shape)

    def ends_by_nature(self, side: str) -> bool:
        """Whether no prior of this kind reaches beyond its `low` or `high` bound."""
        return self.kind == "beta" or (self.kind in _LOG_KINDS and side == "low" and self.low == 0)

    def numbers(self) -> list[float]:
        """All that an element can be, for a prior with a spacing. Options go by their indices."""
        return [self.rounded(self.low + index * self.spacing) for index in range(int(self.element.size))]

    def rounded(self, number: float) -> float:
        """The nearest number on the prior's spacing."""
        if self.q:
            return _multiple(round(number / self.q), self.q)
        return round(number) if self.discrete else float(number)

    @property
    def flat_bounds(self) -> tuple[float, float]:
        """The ends of `flatten`. Each whole number owns the stretch that rounds to it, the two ends included."""
        margin = 0.5 if self.discrete else 0
        low, high = self.unrounded or (self.low - margin, self.high + margin)
        return self.flatten(low), self.flatten(high)

    def flatten(self, number: float) -> float:
        """Its place on a scale on which draws fall evenly."""
        if self.unrounded:
            number = min(max(number, self.unrounded[0]), self.unrounded[1])
        if self.exponents:
            from scipy.special import betainc

            return float(betainc(*self.exponents, number))
        if self.std:
            return self._normal.cdf(math.log(number) if self.kind == "lognormal" else number)
        return math.log10(number) if self.kind == "loguniform" else number

    def from_flat(self, flat: float) -> Any:
        """The element at a place on that scale."""
        if self.exponents:
            from scipy.special import betaincinv

            return self._nearest(float(betaincinv(*self.exponents, min(max(flat, 0), 1))))
        if self.std:
            number = self._normal.inv_cdf(min(max(flat, 1e-12), 1 - 1e-12))
            return self._nearest(math.exp(number) if self.kind == "lognormal" else number)
        return self._nearest(10**flat) if self.kind == "loguniform" and not self.log else self.from_raw(flat)

    def to_raw(self, element: Any) -> float:
        if self.options:
            return self.options.index(element)
        return math.log10(element) if self.log else element

    def from_raw(self, raw: float) -> Any:
        """The element at a raw position, clipped to the prior."""
        low, high = self.raw_bounds
        raw = min(max(raw, low), high)
        return self._nearest(10**raw if self.log else raw)

    def sample(self, rng: Random) -> Any:
        return self.fill(lambda: self._draw(rng))

    def fill(self, make: Callable[[], Any], depth: int = 0) -> Any:
        """A value of this prior's shape, with each element from `make`."""
        if depth == len(self.shape):
            return make()
        return [self.fill(make, depth + 1) for _ in range(self.shape[depth])]

    def elements(self, value: Any) -> list[Any]:
        """The elements of a value of this prior's shape, in order."""
        level = [value]
        for length in self.shape:
            if not all(isinstance(part, list) and len(part) == length for part in level):
                raise ValueError(f"should have the shape {list(self.shape)}")
            level = [item for part in level for item in part]
        return level

    def contains(self, value: Any) -> bool:
        try:
            elements = self.elements(value)
        except ValueError:
            return False
        if self.options:
            return all(element in self.options for element in elements)
        return all(
            _is_number(element) and self.low <= element <= self.high and self.rounded(element) == element
            for element in elements
        )

    def within(self, low: float, high: float) -> Prior:
        return replace(self, low=max(self.low, low), high=min(self.high, high))

    def _draw(self, rng: Random) -> Any:
        if self.weights:
            return rng.choices(self.options, self.weights)[0]
        return self.from_flat(rng.uniform(*self.flat_bounds))

    def _nearest(self, number: float) -> Any:
        number = min(max(number, self.low), self.high)
        return self.options[round(number)] if self.options else self.rounded(number)

    @cached_property
    def _normal(self) -> NormalDist:
        from statistics import NormalDist

        return NormalDist(self.mean, self.std)


def choices(options: Sequence[Any]) -> Prior:
    return Prior("choices", 0, len(options) - 1, options=tuple(options), discrete=True)


def is_prior(value: Any) -> bool:
    """Whether a value is meant as a prior, rightly spelled or not."""
    return isinstance(value, str) and re.match(r"\s*[A-Za-z_][\w.]*\s*\(", value) is not None


def is_inner_prior(value: Any) -> bool:
    """The same inside a table or a list, where text such as `Resize(224)` is at home: the name must be near ours."""
    return is_prior(value) and bool(difflib.get_close_matches(value.partition("(")[0].strip(), _USAGE, cutoff=0.85))


def escaped(value: Any) -> Any:
    """Inside a table or a list, a backslash keeps text from being read as a prior."""
    return f"\\{value}" if is_inner_prior(value) else value


def unescaped(value: Any) -> Any:
    return value[1:] if isinstance(value, str) and value.startswith("\\") and is_inner_prior(value[1:]) else value


def unquote(value: Any) -> Any:
    """`"1e-3"` is a number. Text that would not survive as one, such as `"007"`, stays text."""
    if isinstance(value, list):
        return [unquote(item) for item in value]
    if isinstance(value, str) and len(value) < 19:
        if re.fullmatch(r"-?[1-9]\d*|0", value):
            return int(value)
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,2}|-?\d*\.(\d*[1-9]|0)", value):
            return float(value)
    return value


def parse_prior(text: str) -> Prior:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a prior may be up to {MAX_LENGTH:,} characters long")
    kind = text.partition("(")[0].strip()
    if kind not in _USAGE:
        raise ValueError(f"unknown prior '{kind}'. {suggest(kind, _USAGE)}")
    try:
        call = ast.parse(" ".join(text.splitlines()).strip(), mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError
        arguments = [_literal(node) for node in call.args]
        keywords = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"cannot read this prior. Write {_USAGE[kind]} with plain values") from None
    offered = ["discrete", "shape", "weights" if kind == "choices" else "q"]
    if unknown := keywords.keys() - {*offered}:
        name = next(iter(unknown))
        raise ValueError(f"{_USAGE[kind]} has no option '{name}'. {suggest(name, offered)}")
    discrete = keywords.get("discrete", False)
    if not isinstance(discrete, bool):
        raise ValueError("discrete should be True or False")
    prior = _choices(arguments) if kind == "choices" else _range(kind, arguments, discrete)
    if "q" in keywords:
        prior = _quantised(prior, keywords["q"])
    if "weights" in keywords:
        prior = _weighted(prior, keywords["weights"])
    return replace(prior, shape=_shape(keywords.get("shape", [])))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        keys = [key.value if isinstance(key, ast.Constant) else None for key in node.keys]
        if not all(isinstance(key, str) for key in keys):
            raise ValueError
        return dict(zip(keys, map(_literal, node.values), strict=True))
    if isinstance(node, ast.Name):
        return {"true": True, "false": False, "null": None}.get(node.id, node.id)
    value = unquote(ast.literal_eval(node))
    if not (_is_number(value) or isinstance(value, str | bool | None)):
        raise ValueError
    return value


def _choices(arguments: list[Any]) -> Prior:
    options = arguments[0] if len(arguments) == 1 and isinstance(arguments[0], list) else arguments
    if not options:
        raise ValueError("choices([]) is empty: list at least one value")
    for index, option in enumerate(options):
        if options.index(option) < index:
            raise ValueError(f"{option!r} is listed twice")
    return choices(options)


def _range(kind: str, arguments: list[Any], discrete: bool) -> Prior:
    if len(arguments) != 2 or not all(map(_is_number, arguments)):
        raise ValueError(f"{_USAGE[kind]} takes two numbers")
    low, high = arguments
    mean = std = 0.0
    if kind == "beta":
        if min(arguments) <= 0 or discrete:
            raise ValueError("beta(a, b) takes two numbers above 0, and draws fractions between 0 and 1")
        return Prior(kind, 0.0, 1.0, exponents=tuple(arguments))
    if kind in ("normal", "lognormal"):
        mean, std = arguments
        if std <= 0:
            raise ValueError("the deviation should be greater than 0")
        low, high = mean - NORMAL_REACH * std, mean + NORMAL_REACH * std
    if kind == "lognormal":
        if max(-low, high) > 230:
            raise ValueError("lognormal takes the mean and the deviation of the logarithm, and these are too large")
        low, high = math.exp(low), math.exp(high)
    if low >= high:
        raise ValueError(f"the low bound {low:g} should be below the high bound {high:g}")
    if kind == "loguniform" and low <= 0:
        raise ValueError("loguniform needs bounds above 0")
    if discrete:
        low, high = math.ceil(low), math.floor(high)
        if low >= high:
            raise ValueError("a discrete prior needs at least two whole numbers between its bounds")
    return Prior(kind, low, high, mean=mean, std=std, discrete=discrete)


def _quantised(prior: Prior, q: Any) -> Prior:
    if prior.discrete:
        raise ValueError("give either q or discrete=True")
    if not _is_number(q) or q <= 0:
        raise ValueError("q should be a number above 0")
    if max(-prior.low, prior.high) > q * _MOST_MULTIPLES:
        raise ValueError(f"q={q:g} is too fine for draws of up to {max(-prior.low, prior.high):g}")
    # A bound that lies halfway between two multiples reaches only the inner one.
    first, last = math.floor(round(prior.low / q, 9) + 0.5), math.ceil(round(prior.high / q, 9) - 0.5)
    if first >= last:
        raise ValueError(f"with q={q:g}, every draw is rounded to {_multiple(first, q):g}. Give a smaller q")
    return replace(prior, low=_multiple(first, q), high=_multiple(last, q), q=q, unrounded=(prior.low, prior.high))


def _multiple(count: int, q: float) -> float:
    """Three times 0.1 is 0.3."""
    return count * q if isinstance(q, int) else float(f"{count * q:.15g}")


def _weighted(prior: Prior, weights: Any) -> Prior:
    is_one_each = isinstance(weights, list) and len(weights) == len(prior.options)
    if not is_one_each or not all(_is_number(weight) and weight > 0 for weight in weights):
        raise ValueError("weights should list a number above 0 for each choice")
    return replace(prior, weights=tuple(weights))


def _shape(shape: Any) -> tuple[int, ...]:
    lengths = shape if isinstance(shape, list) else [shape]
    whole = all(type(length) is int and length > 0 for length in lengths)
    if not whole or len(lengths) > 8 or math.prod(lengths) > MAX_ELEMENTS:
        raise ValueError(f"shape should be whole numbers above 0, for up to {MAX_ELEMENTS:,} elements")
    return tuple(lengths)
