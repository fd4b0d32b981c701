"""Which hyperparameters of a space are active in a configuration, going by `[when]`."""

import graphlib
import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any

from tui_hpt.config.base import Refusal
from tui_hpt.config.conditions import ORDERINGS, Comparison, Condition, parse_condition
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.priors import Prior
from tui_hpt.errors import suggest

_MOST_CASES = 20_000
"""A condition over more combinations than this is taken to hold in some."""


class Activity:
    """A condition on a table holds for all the dotted names in it."""

    def __init__(self, when: Mapping[str, str] | None = None, names: Collection[str] = ()) -> None:
        """`names` are all of the preset's hyperparameters."""
        self.texts: dict[str, str] = {}
        self._conditions: dict[str, list[Condition]] = {}
        for key, text in (when or {}).items():
            if not (governed := [name for name in names if name == key or name.startswith(f"{key}.")]):
                raise Refusal(f"when.{key}", f"is not under [params]. {suggest(key, names)}".strip())
            try:
                condition = parse_condition(text, names)
            except ValueError as error:
                raise Refusal(f"when.{key}", str(error)) from None
            for name in governed:
                self._conditions.setdefault(name, []).append(condition)
                self.texts[name] = f"({self.texts[name]}) and ({text})" if name in self.texts else text
        try:
            order = graphlib.TopologicalSorter({name: self.parents(name) for name in self._conditions}).static_order()
            self._order = [name for name in order if name in self._conditions]
        except graphlib.CycleError as error:
            circle = error.args[1]
            raise Refusal(f"when.{circle[0]}", f"goes in a circle: {' needs '.join(reversed(circle))}") from None

    def __bool__(self) -> bool:
        return bool(self._conditions)

    def comparisons(self, name: str) -> list[Comparison]:
        return [one for condition in self._conditions.get(name, ()) for one in condition.comparisons()]

    def parents(self, name: str) -> list[str]:
        return list(dict.fromkeys(comparison.name for comparison in self.comparisons(name)))

    def ancestors(self, name: str) -> list[str]:
        """All that it depends on, however indirectly."""
        found = self.parents(name)
        for ancestor in found:
            found += [parent for parent in self.parents(ancestor) if parent not in found]
        return found

    def active(self, values: Params) -> Params:
        """The values, less those whose conditions do not hold."""
        values = dict(values) if self._order else values
        for name in self._order:
            if not all(condition.truth(values) for condition in self._conditions[name]):
                values.pop(name, None)
        return values

    def can_hold(self, name: str, priors: Mapping[str, Prior], constants: Params) -> bool:
        """Whether the name is active in some configuration of a space."""
        ancestors = self.ancestors(name)
        comparisons = [one for child in (name, *ancestors) for one in self.comparisons(child)]
        cases = {parent: _cases(priors[parent], parent, comparisons) for parent in ancestors if parent in priors}
        if math.prod(map(len, cases.values())) > _MOST_CASES:
            return True
        known = {parent: constants[parent] for parent in ancestors if parent in constants} | {name: None}
        points = (dict(zip(cases, point, strict=True)) for point in itertools.product(*cases.values()))
        return any(name in self.active(known | point) for point in points)


def _cases(prior: Prior, name: str, comparisons: list[Comparison]) -> list[Any]:
    """A value from each stretch of a prior that the comparisons tell apart."""
    named = [value for one in comparisons if one.name == name for value in one.values]
    if prior.shape:
        ends = [prior.fill(lambda raw=raw: prior.from_raw(raw)) for raw in prior.raw_bounds]  # type: ignore[misc]
        return [*ends, *filter(prior.contains, named)]
    if prior.options:
        return list(prior.options)
    marks = [value for value in named if isinstance(value, int | float) and prior.low <= value <= prior.high]
    marks = sorted({prior.low, prior.high, *marks})
    if prior.spacing:
        near = {prior.rounded(mark + offset * prior.spacing) for mark in marks for offset in (-1, 0, 1)}
        return [value for value in sorted(near) if prior.contains(value)]
    # A draw from a range never hits one given number.
    return [(low + high) / 2 for low, high in itertools.pairwise(marks)]


def misspelt(comparison: Comparison, priors: Collection[Prior]) -> str | None:
    """Why a comparison with one of these priors' choices is surely a mistake, if it is."""
    options = [option for prior in priors for option in prior.options]
    if not priors or not all(prior.options and not prior.shape for prior in priors):
        return None
    if comparison.operator in ORDERINGS:
        has_numbers = any(isinstance(option, int | float) for option in options)
        return None if has_numbers else f"{comparison.name} is no number, so it has no order"
    for value in comparison.values:
        if value not in options:
            return f"{comparison.name} is never {value!r}. {suggest(str(value), map(str, options))}"
    return None
