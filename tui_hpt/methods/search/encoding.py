"""Configurations as points of the unit cube, in which a uniform draw is a draw from the priors."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.config.hyperparameters import OWN_LOOPS, SWITCHES, Params
from tui_hpt.config.priors import Prior
from tui_hpt.config.space import Space

Array = NDArray[np.float64]

_MOST_CELLS = 64
"""A whole number with more values than this is modelled as continuous."""


class Axis:
    """One element of one hyperparameter. A coordinate is the share of the prior that lies below the value."""

    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        self.options = sorted(prior.options) if _are_numbers(prior.options) else list(prior.options)
        self.is_unordered = len(self.options) > 2 and not _are_numbers(prior.options)
        self._low, self._high = prior.flat_bounds
        self.is_coarse = bool(self.options) or prior.size <= _MOST_CELLS
        if self.is_coarse:
            numbers = prior.numbers()
            self._centres = np.array([self._share(number) for number in numbers])
            self._edges = np.array([self._share(number + prior.spacing / 2) for number in numbers[:-1]])

    def encode(self, element: Any) -> float:
        return self._share(self.options.index(element) if self.options else element)

    def decode(self, share: float) -> Any:
        if self.options:
            return self.options[min(int(share * len(self.options)), len(self.options) - 1)]
        return self._prior.from_flat(self._low + share * (self._high - self._low))

    def snap(self, shares: Array) -> Array:
        """The coordinates of the values that these decode to, on a coarse axis."""
        return self._centres[np.searchsorted(self._edges, shares, side="right")]

    def _share(self, number: float) -> float:
        return (self._prior.flatten(number) - self._low) / (self._high - self._low)


class Cube:
    """A point has a coordinate for each axis, which is NaN where the hyperparameter is inactive."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.axes: list[Axis] = []
        self._spans: dict[str, slice] = {}
        for name, prior in space.priors.items():
            start = len(self.axes)
            self.axes += [Axis(prior.element)] * math.prod(prior.shape)
            self._spans[name] = slice(start, len(self.axes))
        self.unordered = np.array([axis.is_unordered for axis in self.axes])
        self._switches = [index for name in _switches(space) for index in range(len(self.axes))[self._spans[name]]]

    def encode(self, params: Mapping[str, Any]) -> Array:
        point = np.full(len(self.axes), np.nan)
        for name, prior in self._space.priors.items():
            if name in params:
                span = self._spans[name]
                point[span] = [self.axes[span.start].encode(element) for element in prior.elements(params[name])]
        return point

    def decode(self, point: Array) -> Params:
        shares = np.where(np.isnan(point), 0.5, point).tolist()
        elements = (axis.decode(share) for axis, share in zip(self.axes, shares, strict=True))
        return self._space.complete({name: prior.fill(elements.__next__) for name, prior in self._space.priors.items()})

    def snap(self, points: Array) -> Array:
        """The points of the configurations that these stand for."""
        points = points.clip(0, 1)
        for index, axis in enumerate(self.axes):
            if axis.is_coarse:
                points[:, index] = axis.snap(points[:, index])
        if self._switches:
            _, examples, cases = np.unique(points[:, self._switches], axis=0, return_index=True, return_inverse=True)
            inactive = np.array([self._inactive(points[example]) for example in examples])
            points[inactive[cases.ravel()]] = np.nan
        return points

    def features(self, points: Array) -> Array:
        """A model's inputs. Unordered choices are all as far apart as the ends of a range."""
        ordered = points[:, ~self.unordered]
        columns = [np.where(np.isnan(ordered), 0.5, ordered)]
        for index in np.flatnonzero(self.unordered):
            count = len(self.axes[index].options)
            columns.append((np.floor(points[:, [index]] * count) == np.arange(count)) * math.sqrt(0.5))
        return np.hstack(columns)

    def _inactive(self, point: Array) -> NDArray[np.bool_]:
        params, inactive = self.decode(point), np.zeros(len(self.axes), bool)
        for name in self._spans.keys() - params.keys():
            inactive[self._spans[name]] = True
        return inactive


def _switches(space: Space) -> list[str]:
    """The searched names whose value can make another inactive."""
    names = {parent for name in space.activity.texts for parent in space.activity.parents(name)}
    if space.kind not in OWN_LOOPS:
        names.update(name for name in SWITCHES if name != "momentum" or "nesterov" in space.priors)
    return [name for name in space.priors if name in names]


def _are_numbers(options: tuple[Any, ...]) -> bool:
    return all(isinstance(option, int | float) for option in options)
