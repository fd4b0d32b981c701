"""Priors, parsed as data and never evaluated.

Each value has a raw form in which its prior is flat: log10 for `loguniform`, the index for `choices`.
"""

from __future__ import annotations

import ast
import difflib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from tui_hpt.errors import suggest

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
    "choices": "choices([a, b, …])",
}


@dataclass(frozen=True)
class Prior:
    kind: str
    low: float
    high: float
    options: tuple[Any, ...] = ()
    mean: float = 0.0
    std: float = 0.0
    discrete: bool = False
    shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        first, second = (self.mean, self.std) if self.kind == "normal" else (self.low, self.high)
        parts = [repr(list(self.options))] if self.options else [f"{first:.12g}", f"{second:.12g}"]
        if self.discrete and not self.options:
            parts.append("discrete=True")
        if self.shape:
            parts.append(f"shape={self.shape[0] if len(self.shape) == 1 else self.shape}")
        return f"{self.kind}({', '.join(parts)})"

    @property
    def log(self) -> bool:
        return self.kind == "loguniform"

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
        if not self.discrete:
            return math.inf
        return int(self.high - self.low + 1) ** math.prod(self.shape)

    def to_raw(self, element: Any) -> float:
        if self.options:
            return self.options.index(element)
        return math.log10(element) if self.log else element

    def from_raw(self, raw: float) -> Any:
        """The element at a raw position, clipped to the prior."""
        low, high = self.raw_bounds
        raw = min(max(raw, low), high)
        value = min(max(10**raw if self.log else raw, self.low), self.high)
        if self.options:
            return self.options[round(value)]
        return round(value) if self.discrete else float(value)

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
            _is_number(element) and self.low <= element <= self.high and not (self.discrete and element % 1)
            for element in elements
        )

    def within(self, low: float, high: float) -> Prior:
        return replace(self, low=max(self.low, low), high=min(self.high, high))

    def _draw(self, rng: Random) -> Any:
        # Each whole number owns the stretch that rounds to it, the two ends included.
        margin = 0.5 if self.discrete else 0
        low, high = self.low - margin, self.high + margin
        if self.kind == "normal":
            from statistics import NormalDist

            normal = NormalDist(self.mean, self.std)
            share = rng.uniform(normal.cdf(low), normal.cdf(high))
            return self.from_raw(normal.inv_cdf(min(max(share, 1e-12), 1 - 1e-12)))
        return self.from_raw(rng.uniform(*(map(math.log10, (low, high)) if self.log else (low, high))))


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
    for name in keywords.keys() - {"discrete", "shape"}:
        raise ValueError(f"{_USAGE[kind]} has no option '{name}'. {suggest(name, ['discrete', 'shape'])}")
    discrete = keywords.get("discrete", False)
    if not isinstance(discrete, bool):
        raise ValueError("discrete should be True or False")
    prior = _choices(arguments) if kind == "choices" else _range(kind, arguments, discrete)
    return replace(prior, shape=_shape(keywords.get("shape", [])))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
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
    if kind == "normal":
        mean, std = arguments
        if std <= 0:
            raise ValueError("the deviation should be greater than 0")
        low, high = mean - NORMAL_REACH * std, mean + NORMAL_REACH * std
    if low >= high:
        raise ValueError(f"the low bound {low:g} should be below the high bound {high:g}")
    if kind == "loguniform" and low <= 0:
        raise ValueError("loguniform needs bounds above 0")
    if discrete:
        low, high = math.ceil(low), math.floor(high)
        if low >= high:
            raise ValueError("a discrete prior needs at least two whole numbers between its bounds")
    return Prior(kind, low, high, mean=mean, std=std, discrete=discrete)


def _shape(shape: Any) -> tuple[int, ...]:
    lengths = shape if isinstance(shape, list) else [shape]
    whole = all(type(length) is int and length > 0 for length in lengths)
    if not whole or len(lengths) > 8 or math.prod(lengths) > MAX_ELEMENTS:
        raise ValueError(f"shape should be whole numbers above 0, for up to {MAX_ELEMENTS:,} elements")
    return tuple(lengths)
