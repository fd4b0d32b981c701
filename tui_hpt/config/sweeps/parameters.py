"""A sweep's `parameters` as a preset's `[params]`."""

import math
from typing import Any

from tui_hpt.config.base import Refusal, require_plain
from tui_hpt.config.nesting import items_within, mapped
from tui_hpt.config.priors import parse_prior
from tui_hpt.config.sweeps.keys import Keys
from tui_hpt.config.sweeps.literals import protected

_RANGE, _BELL, _BETA = ("min", "max"), ("mu", "sigma"), ("a", "b")
DISTRIBUTIONS = {
    "constant": ("value",),
    "categorical": ("values",),
    "categorical_w_probabilities": ("values", "probabilities"),
    "int_uniform": _RANGE,
    "uniform": _RANGE,
    "q_uniform": (*_RANGE, "q"),
    "log_uniform": _RANGE,
    "log_uniform_values": _RANGE,
    "q_log_uniform": (*_RANGE, "q"),
    "q_log_uniform_values": (*_RANGE, "q"),
    "inv_log_uniform": _RANGE,
    "inv_log_uniform_values": _RANGE,
    "normal": _BELL,
    "q_normal": (*_BELL, "q"),
    "log_normal": _BELL,
    "q_log_normal": (*_BELL, "q"),
    "beta": _BETA,
    "q_beta": (*_BETA, "q"),
}
"""Each with the keys that it takes."""
_IN_GRIDS = ("constant", "categorical", "int_uniform", "q_uniform")
_MOST_GRID_POINTS = 1000
_LARGEST_EXPONENT = 230


def params_of(parameters: Keys, *, is_grid: bool) -> dict[str, Any]:
    params = {}
    for name in parameters.table:
        keys = parameters.inner(name)
        if "parameters" in keys:
            keys.allow(["parameters"], " beside nested parameters")
            params[name] = params_of(keys.inner("parameters"), is_grid=is_grid)
            continue
        try:
            params[name] = _param(keys, is_grid=is_grid)
        except Refusal:
            raise
        except ValueError as error:
            raise Refusal(keys.where, str(error)) from None
    return params


def _param(keys: Keys, *, is_grid: bool) -> Any:
    """A constant, or the text of a prior."""
    distribution = _distribution(keys)
    keys.allow(["distribution", *DISTRIBUTIONS[distribution]], f" for the distribution {distribution}")
    if is_grid and distribution not in _IN_GRIDS:
        raise ValueError(f"a grid cannot list {distribution}. Give values, or use the method random or bayes")
    if distribution == "constant":
        if "value" not in keys.table:
            raise keys.refusal("value", "is missing")
        return _constant(keys.table["value"])
    if distribution == "categorical":
        values = keys.items("values")
        return _choices(values, [1] * len(values))
    if distribution == "categorical_w_probabilities":
        return _choices(keys.items("values"), _probabilities(keys))
    if distribution == "q_uniform" and is_grid:
        points = _grid_points(keys)
        return _choices(points, [1] * len(points))
    parse_prior(prior := _range(distribution, keys))
    return prior


def _distribution(keys: Keys) -> str:
    """Where none is named, the other keys tell."""
    if "distribution" in keys:
        named = keys.choice("distribution", list(DISTRIBUTIONS))
        return "categorical_w_probabilities" if named == "categorical" and "probabilities" in keys else named
    if "value" in keys.table:
        return "constant"
    if "values" in keys.table:
        return "categorical_w_probabilities" if "probabilities" in keys else "categorical"
    if "min" in keys or "max" in keys:
        return "int_uniform" if all(isinstance(keys.number(key), int) for key in _RANGE) else "uniform"
    keys.allow(["value", "values", "min", "max", "distribution", "parameters"], " without a distribution")
    raise ValueError("needs a value, values, min and max, or a distribution")


def _range(distribution: str, keys: Keys) -> str:
    plain = distribution.removeprefix("q_")
    option = f", q={_whole_if_possible(keys.number('q', 1, above=0))}" if plain != distribution else ""
    if plain == "beta":
        return f"beta({keys.number('a', 1, above=0)}, {keys.number('b', 1, above=0)}{option})"
    if plain in ("normal", "log_normal"):
        return f"{plain.replace('_', '')}({keys.number('mu', 0)}, {keys.number('sigma', 1, above=0)}{option})"
    low, high = _bounds(keys, above=0 if plain.endswith("_values") else None)
    if plain == "int_uniform":
        return f"uniform({keys.whole('min')}, {keys.whole('max')}, discrete=True)"
    if plain == "uniform":
        return f"uniform({low}, {high}{option})"
    if not plain.endswith("_values"):
        if max(-low, high) > _LARGEST_EXPONENT:
            raise ValueError(f"{distribution} takes exponents of e as min and max. Use {distribution}_values")
        low, high = (math.exp(-high), math.exp(-low)) if plain == "inv_log_uniform" else (math.exp(low), math.exp(high))
    # A number whose inverse is even in the logarithm is so itself.
    return f"loguniform({low}, {high}{option})"


def _bounds(keys: Keys, above: float | None = None) -> tuple[float, float]:
    low = keys.number("min", above=above)
    return low, keys.number("max", above=low)


def _grid_points(keys: Keys) -> list[float]:
    """In a grid, W&B steps from `min` and stops short of `max`."""
    (low, high), q = _bounds(keys), _whole_if_possible(keys.number("q", 1, above=0))
    if high - low > q * _MOST_GRID_POINTS:
        raise keys.refusal("q", f"gives this axis of the grid more than {_MOST_GRID_POINTS:,} points")
    points = [low + index * q for index in range(max(1, math.ceil(round((high - low) / q, 9))))]
    return [point if isinstance(point, int) else float(f"{point:.12g}") for point in points]


def _probabilities(keys: Keys) -> list[float]:
    shares = keys.items("probabilities")
    if len(shares) != len(keys.items("values")) or not all(
        type(one) in (int, float) and 0 <= one <= 1 for one in shares
    ):
        raise keys.refusal("probabilities", "should list a number from 0 to 1 for each of the values")
    if not math.isclose(sum(shares), 1, abs_tol=1e-5):
        raise keys.refusal("probabilities", f"should add up to 1, not {sum(shares):g}")
    return shares


def _choices(values: list[Any], shares: list[float]) -> Any:
    """A value that is listed twice is twice as likely."""
    options, weights = {}, dict[str, float]()
    for value, share in zip(values, shares, strict=True):
        if share:
            options[repr(value)] = value
            weights[repr(value)] = weights.get(repr(value), 0) + share
    if len(options) == 1:
        return _constant(*options.values())
    option = f", weights={list(weights.values())}" if len({*weights.values()}) > 1 else ""
    parse_prior(prior := f"choices({[_literal(value) for value in options.values()]}{option})")
    return prior


def _constant(value: Any) -> Any:
    """TOML has no null, so what holds one is written as the only choice."""
    literal = _literal(value)
    return f"choices({[literal]})" if value is None or None in items_within(value) else literal


def _literal(value: Any) -> Any:
    def convert(_: str, item: Any) -> Any:
        # W&B hands `1e6` on as a whole number, and scripts count on that. `1.0` stays what it looks like.
        return _whole_if_possible(item) if isinstance(item, float) and abs(item) >= 1000 else protected(item)

    return mapped(require_plain(value), convert)


def _whole_if_possible(number: float) -> float:
    return int(number) if not number % 1 and abs(number) < 2**53 else number
